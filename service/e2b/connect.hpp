#pragma once

#include "service/api/call.hpp"

namespace postern::e2b {

namespace json = boost::json;

// One call of the Connect protocol, in JSON. A unary call has plain bodies. In a streaming one, each message is a
// byte of flags, a length and its text, and the response's last message says how the call ended.
class Rpc {
 public:
  static constexpr std::chrono::seconds keep_alive_interval{30};

  explicit Rpc(const Call& its_call) : call(its_call) {}

  bool is_streaming() const;
  std::optional<std::chrono::milliseconds> timeout() const;  // The caller's, for the whole call.

  // The only message of the request.
  Awaitable<json::value> read_request();
  // The next of several. Null at their end.
  Awaitable<json::value> read_message();

  // Sends the only message of the response.
  Awaitable<void> answer(json::value message);
  // Sends one of several, and ends them.
  Awaitable<void> send(const json::value& message);
  Awaitable<void> finish() { return end(json::object{}); }

  Awaitable<void> fail(const Refusal& refusal);
  Awaitable<void> fail(const char* code, const std::string& message, int status = 500);

  const Call& call;

 private:
  Awaitable<void> write(char flags, std::string text);
  Awaitable<void> end(json::value last);

  std::string unread_;
};

}  // namespace postern::e2b
