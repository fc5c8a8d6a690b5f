#pragma once

#include <boost/json/value.hpp>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

// The messages of JSON-RPC 2.0, as MCP narrows them. A line has one, or a batch. There is no I/O here.

namespace postern::mcp {

enum class Fault {
  parse_error = -32700,
  invalid_request = -32600,
  method_not_found = -32601,
  invalid_params = -32602,
  unsupported_version = -32022
};

struct Failure {
  Fault fault;
  std::string message;
  std::string data{};  // JSON, if there is any.
};

struct Message {
  boost::json::value id{};  // Null if it has none, or is a response.
  std::string method{};
  boost::json::value parameters{};
  std::optional<Failure> failure{};  // If it is malformed.
};

struct Line {
  static constexpr size_t max_messages = 256;

  std::vector<Message> messages;  // At least one.
  bool is_batch = false;
};

Line parse_line(std::string_view text);

// `result` is JSON.
std::string result_response(const boost::json::value& id, std::string_view result);
std::string error_response(const boost::json::value& id, const Failure& failure);

// Gathers the responses to one line, from any threads.
class Responses {
 public:
  explicit Responses(const Line& line) : awaited_(line.messages.size()), is_batch_(line.is_batch) {}

  // Call it once for each message, with "" if that gets no response. The last call gives what is to be sent, if
  // anything is.
  std::string add(std::string response);

 private:
  std::mutex mutex_;
  std::vector<std::string> gathered_;
  size_t awaited_;
  bool is_batch_;
};

}  // namespace postern::mcp
