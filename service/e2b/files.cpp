#include <boost/json/parse.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "service/api/file_transfer.hpp"
#include "service/e2b/multipart.hpp"
#include "service/e2b/requests.hpp"
#include "service/e2b/routes.hpp"

namespace postern::e2b {
namespace {

using Kind = MultipartReader::Step::Kind;

constexpr size_t max_files = 10'000;

std::string path_in(const Call& call) { return call.query.contains("path") ? call.query.at("path") : ""; }

Awaitable<MultipartReader::Step> next_step(const Call& call, MultipartReader& form) {
  for (;;) {
    MultipartReader::Step step = form.next();
    if (step.kind != Kind::needs_more) co_return step;
    const std::optional<std::string> piece = co_await call.exchange.read_body();
    if (!piece) throw Refusal(ErrorCode::bad_request, "the form ends early");
    form.add(*piece);
  }
}

Awaitable<std::optional<std::string>> read_part(const Call* call, MultipartReader* form) {
  MultipartReader::Step step = co_await next_step(*call, *form);
  if (step.kind != Kind::content) co_return std::nullopt;
  co_return std::move(step.text);
}

Awaitable<void> store(const Call& call, std::string path, bool is_gzipped, FileTransfer::Source source,
                      json::array& written) {
  if (path.empty()) throw Refusal(ErrorCode::bad_request, "path: is missing");
  if (written.size() == max_files) throw Refusal(ErrorCode::too_large, "the form has more than 10,000 files");
  FileTransfer transfer{call, file_job(call.name, {"write", path, is_gzipped ? "1" : "0"})};
  co_await transfer.upload(std::move(source));
  boost::system::error_code is_no_json;
  const json::value entry = json::parse(transfer.said(), is_no_json);
  written.push_back(
      json::object{{"name", text_at(entry, "/name")}, {"path", text_at(entry, "/path")}, {"type", "file"}});
}

Awaitable<void> store_form(const Call& call, MultipartReader form, json::array& written) {
  const FileTransfer::Source part = std::bind_front(read_part, &call, &form);
  for (;;) {
    const MultipartReader::Step step = co_await next_step(call, form);
    if (step.kind == Kind::done) break;
    std::string path = written.empty() && !path_in(call).empty() ? path_in(call) : step.text;
    co_await store(call, std::move(path), false, part, written);
  }
  for (std::optional<std::string> epilogue = ""; epilogue;) epilogue = co_await call.exchange.read_body();
}

}  // namespace

Awaitable<void> read_file(const Call& call) {
  FileTransfer transfer{call, file_job(call.name, {"get", path_in(call)})};
  co_await transfer.download();
}

Awaitable<void> write_files(const Call& call) {
  const Head& request = call.exchange.request();
  const std::string_view type = request.find("content-type").value_or("");
  const std::string coding = lower(request.find("content-encoding").value_or("identity"));
  const bool is_form = lower(type).starts_with("multipart/form-data");
  if (coding != "identity" && (is_form || coding != "gzip"))
    refuse_unsupported("the coding " + quote(coding) + " here",
                       "send the file as application/octet-stream, plain or gzipped");
  json::value written = json::array{};
  Awaitable<void> storing = is_form
                                ? store_form(call, MultipartReader{type}, written.get_array())
                                : store(call, path_in(call), coding == "gzip",
                                        std::bind_front(&Exchange::read_body, &call.exchange), written.get_array());
  co_await std::move(storing);
  Awaitable<void> responding = call.respond(200, written);
  co_await std::move(responding);
}

}  // namespace postern::e2b
