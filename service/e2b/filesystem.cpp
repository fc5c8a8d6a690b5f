#include <boost/json/parse.hpp>

#include "base/json.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "service/api/file_transfer.hpp"
#include "service/e2b/requests.hpp"
#include "service/e2b/routes.hpp"

namespace postern::e2b {
namespace {

constexpr size_t max_line_bytes = 65536;

// A line of capability-shell's. It comes from within the sandbox, so only its known fields are passed on.
json::value parse_line(std::string_view line) {
  boost::system::error_code is_no_json;
  return json::parse(line, is_no_json);
}

json::object describe_entry(const json::value& entry) {
  const std::string type = text_at(entry, "/type");
  const uint64_t mode = number_at(entry, "/mode") & 0777;
  std::string permissions = type == "folder" ? "d" : (type == "link" ? "L" : "-");
  for (int bit = 0; bit < 9; ++bit) permissions += (mode & (0400 >> bit)) != 0 ? "rwx"[bit % 3] : '-';
  const char* owner = value_at(entry, "/isOwn") == true ? "user" : "root";
  const std::chrono::seconds modified{std::min<uint64_t>(number_at(entry, "/modified"), UINT32_MAX)};
  json::object info{{"name", text_at(entry, "/name")},
                    {"path", text_at(entry, "/path")},
                    {"type", type == "folder" ? "FILE_TYPE_DIRECTORY"
                                              : (type == "link" ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_FILE")},
                    {"size", std::to_string(number_at(entry, "/size"))},
                    {"mode", mode},
                    {"permissions", permissions},
                    {"owner", owner},
                    {"group", owner},
                    {"modifiedTime", utc_time(std::chrono::system_clock::time_point{modified})}};
  if (type == "link") info["symlinkTarget"] = text_at(entry, "/target");
  return info;
}

std::vector<std::string> arguments_for(std::string_view method, const json::value& message) {
  const std::string path = text_at(message, "/path");
  if (method == "Stat") return {"stat", path};
  if (method == "MakeDir") return {"make-folder", path};
  if (method == "ListDir")
    return {"list", path, std::to_string(std::max<uint64_t>(number_at(message, "/depth"), 1))};
  if (method == "WatchDir") return {"watch", path, value_at(message, "/recursive") == true ? "1" : "0"};
  if (method == "Move") return {"move", text_at(message, "/destination"), text_at(message, "/source")};
  if (method != "Remove") refuse_unsupported("the method " + quote(method), "to watch a folder, use WatchDir");
  if (path.empty()) throw Refusal(ErrorCode::bad_request, "path: is empty");
  return {"remove", path};
}

json::value answer_for(std::string_view method, const std::string& lines) {
  if (method == "Remove") return json::object{};
  if (method != "ListDir") return json::object{{"entry", describe_entry(parse_line(lines))}};
  json::array entries;
  for (const std::string_view line : split(lines, "\n")) entries.push_back(describe_entry(parse_line(line)));
  return json::object{{"entries", std::move(entries)}};
}

json::value event_for(const json::value& line) {
  if (text_at(line, "/change").empty()) return json::object{{"start", json::object{}}};
  return json::object{{"filesystem", json::object{{"name", text_at(line, "/name")},
                                                  {"type", "EVENT_TYPE_" + upper(text_at(line, "/change"))}}}};
}

Awaitable<void> watch(Rpc& rpc, FileTransfer& transfer) {
  const json::value keep_alive = json::object{{"keepalive", json::object{}}};
  for (std::string unread;;) {
    const std::optional<std::string> piece = co_await transfer.read(Clock::now() + Rpc::keep_alive_interval);
    if (!piece) break;
    if (piece->empty()) co_await rpc.send(keep_alive);
    unread += *piece;
    for (size_t end = 0; (end = unread.find('\n')) != std::string::npos; unread.erase(0, end + 1)) {
      const json::value event = event_for(parse_line(std::string_view{unread}.substr(0, end)));
      co_await rpc.send(event);
    }
    if (unread.size() > max_line_bytes) throw Refusal(ErrorCode::capability_failed, "a change is malformed");
  }
  co_await rpc.finish();
}

}  // namespace

Awaitable<void> serve_filesystem(Rpc& rpc, std::string_view method) {
  const json::value message = co_await rpc.read_request();
  FileTransfer transfer{rpc.call, file_job(rpc.call.name, arguments_for(method, message))};
  if (method == "WatchDir") {
    co_await watch(rpc, transfer);
    co_return;
  }
  const std::string lines = co_await transfer.read_all();
  json::value answer = answer_for(method, lines);
  co_await rpc.answer(std::move(answer));
}

}  // namespace postern::e2b
