#include <boost/json.hpp>

#include "base/text.hpp"
#include "service/api/file_transfer.hpp"
#include "service/api/routes.hpp"

namespace postern {
namespace {

namespace json = boost::json;

Job job_on_workspace(const Call& call, Capability capability, std::vector<std::string> arguments) {
  Job job{random_id(), false, capability, std::move(arguments), call.name};
  const bool is_upload = capability == Capability::put || capability == Capability::unpack;
  job.delivery = is_upload ? Job::Delivery::streamed_input : Job::Delivery::streamed_output;
  return job;
}

bool has_media_type(const Call& call, std::string_view field, std::string_view type) {
  return lower(call.exchange.request().find(field).value_or("")).find(type) != std::string::npos;
}

Capability kind_of_upload(const Call& call, const std::string& path) {
  const bool names_folder = path.empty() || call.path.ends_with('/');
  const bool is_archive =
      call.query.contains("format") || (names_folder && (has_media_type(call, "content-type", "tar") ||
                                                         has_media_type(call, "content-type", "gzip")));
  if (names_folder && !is_archive)
    throw Refusal(ErrorCode::bad_request, "path: names a folder; send a tar archive with ?format=tar");
  if (call.exchange.request().find("content-range"))
    throw Refusal(ErrorCode::bad_request, "Content-Range: an upload cannot be resumed; send the whole of it");
  return is_archive ? Capability::unpack : Capability::put;
}

}  // namespace

Awaitable<void> put_file(const Call& call) {
  const std::string path = workspace_path(call.path, "path");
  FileTransfer transfer{call, job_on_workspace(call, kind_of_upload(call, path), {path})};
  const FileTransfer::Source body = std::bind_front(&Exchange::read_body, &call.exchange);
  const uint64_t size = co_await transfer.upload(body);
  Awaitable<void> responding =
      call.respond(200, json::object{{"workspace", call.name}, {"path", path}, {"bytes", size}});
  co_await std::move(responding);
}

Awaitable<void> get_file(const Call& call) {
  const bool as_tar = call.query.contains("format") || has_media_type(call, "accept", "application/x-tar");
  FileTransfer transfer{
      call, job_on_workspace(call, Capability::get, {workspace_path(call.path, "path"), as_tar ? "tar" : "list"})};
  co_await transfer.download();
}

Awaitable<void> delete_file(const Call& call) {
  const std::string path = workspace_path(call.path, "path");
  if (path.empty())
    throw Refusal(ErrorCode::bad_request, "path: is empty; DELETE /v1/workspaces/NAME removes the whole workspace");
  FileTransfer transfer{call, job_on_workspace(call, Capability::remove, {path})};
  co_await transfer.read_all();
  Awaitable<void> responding =
      call.respond(200, json::object{{"workspace", call.name}, {"path", path}, {"deleted", true}});
  co_await std::move(responding);
}

Awaitable<void> delete_workspace(const Call& call) {
  Order::Request request = RemoveWorkspace{call.name};
  co_await ask_supervisor(call.worker.supervisor, std::move(request), disk_work_timeout);
  Awaitable<void> responding = call.respond(200, json::object{{"workspace", call.name}, {"deleted", true}});
  co_await std::move(responding);
}

}  // namespace postern
