#include "service/api/call.hpp"

#include <fmt/format.h>

#include <boost/json/serialize.hpp>

namespace postern {
namespace {

constexpr size_t max_bytes_parsed_at_once = 65536;
constexpr unsigned parser_threads = 2;

std::string fields_for(std::string_view content_type) {
  return fmt::format("Content-Type: {}\r\nCache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n",
                     content_type);
}

template <typename Result>
Awaitable<Result> parse_somewhere(WorkerContext& worker, size_t bytes, std::function<Result()> parse) {
  if (bytes <= max_bytes_parsed_at_once) co_return parse();
  std::string thread = std::to_string(worker.jobs_parsed++ % parser_threads);
  Result result = co_await await_result(worker.parsers, std::move(thread), std::move(parse));
  co_return result;
}

template <typename Result>
Awaitable<Result> read_and_parse(const Call& call, Result (*parse)(std::string_view)) {
  std::string body;
  for (;;) {
    if (call.exchange.framing().length.value_or(body.size()) > max_request_bytes) {
      throw Refusal(ErrorCode::too_large,
                    fmt::format("the body is larger than {} MiB; send files through the workspace routes",
                                max_request_bytes >> 20));
    }
    const std::optional<std::string> piece = co_await call.exchange.read_body();
    if (!piece) break;
    body += *piece;
  }
  const size_t size = body.size();
  std::function<Result()> parse_body = [parse, body = std::move(body)] { return parse(body); };
  Result result = co_await parse_somewhere(call.worker, size, std::move(parse_body));
  co_return result;
}

}  // namespace

Reply json_reply(int status, const std::string& json, const std::string& fields) {
  return {status, json + '\n', fields_for("application/json") + fields};
}

Awaitable<Job> Call::read_job(Job (*parse)(std::string_view)) const { return read_and_parse(*this, parse); }

Awaitable<boost::json::value> Call::read_json() const { return read_and_parse(*this, parse_json); }

Awaitable<boost::json::object> Call::check(std::shared_ptr<const Record> record, Expectation expected) const {
  const size_t size =
      record->result.size() + (record->capability == Capability::browser_action ? record->output.size() : 0);
  return parse_somewhere<boost::json::object>(
      worker, size,
      [record = std::move(record), expected = std::move(expected)] { return checked_result(*record, expected); });
}

Awaitable<void> Call::respond(int status, const boost::json::value& body, const std::string& fields) const {
  return exchange.respond(json_reply(status, boost::json::serialize(body), fields));
}

Awaitable<void> Call::respond(JsonPieces json) const {
  JsonPieces counted = json;
  const std::string first = counted.take_piece();
  size_t length = first.size();
  for (size_t size = 0; (size = counted.take_piece().size()) > 0; length += size) co_await yield();
  if (length == first.size()) {
    Reply whole = json_reply(200, first);
    co_await exchange.respond(std::move(whole));
    co_return;
  }
  json.add("\n");
  std::string fields = fields_for("application/json");
  co_await exchange.begin_response(std::move(fields), length + 1);
  for (std::string piece; !(piece = json.take_piece()).empty();) co_await exchange.write_body(piece);
  co_await exchange.end_response();
}

Awaitable<void> Call::begin_stream(std::string_view content_type) const {
  return exchange.begin_response(fields_for(content_type), std::nullopt);
}

}  // namespace postern
