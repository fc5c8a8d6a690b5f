#include "service/e2b/connect.hpp"

#include <boost/endian/conversion.hpp>
#include <boost/json/serialize.hpp>

#include "base/text.hpp"
#include "service/api/api.hpp"
#include "service/e2b/requests.hpp"

namespace postern::e2b {
namespace {

constexpr std::string_view streaming_type = "application/connect+json";
constexpr size_t prefix_bytes = 5;
constexpr char last_message = 2;

std::pair<const char*, int> code_for(ErrorCode code) {
  if (code == ErrorCode::already_exists) return {"already_exists", 409};
  switch (status_for(code)) {
    case 400: return {"invalid_argument", 400};
    case 401: return {"unauthenticated", 401};
    case 403: return {"permission_denied", 403};
    case 404: return {"not_found", 404};
    case 409:
    case 413: return {"failed_precondition", 400};
    case 429: return {"resource_exhausted", 429};
    case 405:
    case 501: return {"unimplemented", 501};
    case 503: return {"unavailable", 503};
    default: return {"internal", 500};
  }
}

}  // namespace

bool Rpc::is_streaming() const {
  return lower(call.exchange.request().find("content-type").value_or("")).starts_with(streaming_type);
}

std::optional<std::chrono::milliseconds> Rpc::timeout() const {
  const auto time = parse_number<int64_t>(call.exchange.request().find("connect-timeout-ms").value_or(""));
  return time > 0 ? std::optional{std::min(std::chrono::milliseconds{*time}, Job::max_time)} : std::nullopt;
}

Awaitable<json::value> Rpc::read_message() {
  if (!is_streaming())
    throw Refusal(ErrorCode::bad_request, "Content-Type: must be " + std::string(streaming_type));
  for (;;) {
    if (unread_.size() >= prefix_bytes) {
      const size_t size = boost::endian::load_big_u32(reinterpret_cast<const unsigned char*>(unread_.data() + 1));
      if (unread_[0] != 0) refuse_unsupported("compressed messages", "send them plain");
      if (size > max_request_bytes) throw Refusal(ErrorCode::too_large, "a message is larger than 16 MiB");
      if (unread_.size() >= prefix_bytes + size) {
        json::value message = parse_json(std::string_view{unread_}.substr(prefix_bytes, size));
        unread_.erase(0, prefix_bytes + size);
        co_return message;
      }
    }
    const std::optional<std::string> piece = co_await call.exchange.read_body();
    if (!piece && !unread_.empty()) throw Refusal(ErrorCode::bad_request, "the last message is cut off");
    if (!piece) co_return json::value{};
    unread_ += *piece;
  }
}

Awaitable<json::value> Rpc::read_request() {
  if (lower(call.exchange.request().find("content-type").value_or("")).find("proto") != std::string::npos)
    refuse_unsupported("binary Protocol Buffers", "send JSON");
  Awaitable<json::value> reading = is_streaming() ? read_message() : call.read_json();
  json::value request = co_await std::move(reading);
  if (!is_streaming()) co_return request;
  const json::value further = co_await read_message();
  if (!further.is_null()) throw Refusal(ErrorCode::bad_request, "this method takes one message");
  co_return request;
}

Awaitable<void> Rpc::write(char flags, std::string text) {
  if (!is_streaming())
    throw Refusal(ErrorCode::bad_request, "Content-Type: must be " + std::string(streaming_type));
  if (call.exchange.status() == 0) co_await call.begin_stream(streaming_type);
  const auto size = static_cast<uint32_t>(text.size());
  text.insert(0, prefix_bytes, flags);
  boost::endian::store_big_u32(reinterpret_cast<unsigned char*>(text.data() + 1), size);
  co_await call.exchange.write_body(text);
}

Awaitable<void> Rpc::send(const json::value& message) { return write(0, json::serialize(message)); }

Awaitable<void> Rpc::end(json::value last) {
  std::string text = json::serialize(last);
  co_await write(last_message, std::move(text));
  co_await call.exchange.end_response();
}

Awaitable<void> Rpc::answer(json::value message) {
  Awaitable<void> sending = is_streaming() ? send(message) : call.respond(200, message);
  co_await std::move(sending);
  if (is_streaming()) co_await finish();
}

Awaitable<void> Rpc::fail(const Refusal& refusal) {
  const auto [code, status] = code_for(refusal.code());
  return fail(code, refusal.what(), status);
}

Awaitable<void> Rpc::fail(const char* code, const std::string& message, int status) {
  const json::object error{{"code", code}, {"message", printable(message, 4096)}};
  return is_streaming() ? end(json::object{{"error", error}}) : call.respond(status, error);
}

}  // namespace postern::e2b
