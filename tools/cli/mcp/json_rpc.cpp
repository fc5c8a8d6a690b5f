#include "tools/cli/mcp/json_rpc.hpp"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/json.hpp"
#include "base/text.hpp"

namespace postern::mcp {
namespace {

namespace json = boost::json;

// JavaScript writes such an escape for a string that was cut within a character. Boost.JSON would refuse the whole
// line, and the client would wait in vain for a response with its id.
std::string without_lone_surrogates(std::string text) {
  constexpr unsigned first_half = 0xD800;
  constexpr unsigned second_half = 0xDC00;
  const auto half_at = [&](size_t at) {
    const std::string_view escape = std::string_view{text}.substr(at, 6);
    return escape.starts_with("\\u") ? parse_number<unsigned>(escape.substr(2), 16).value_or(0) & 0xFC00 : 0;
  };
  for (size_t at = 0; (at = text.find('\\', at)) != std::string::npos; at += 2) {
    const unsigned half = half_at(at);
    if (half == first_half && half_at(at + 6) == second_half) {
      at += 6;
    } else if (half == first_half || half == second_half) {
      text.replace(at + 2, 4, "fffd");
    }
  }
  return text;
}

Message malformed(Fault fault, std::string why, json::value id = {}) {
  return {.id = std::move(id), .failure = Failure{fault, std::move(why)}};
}

Message read_message(const json::value& given) {
  const auto has = [&](const char* name) { return given.is_object() && given.get_object().contains(name); };
  if (!has("method") && (has("result") || has("error"))) return {};
  const json::value& id = value_at(given, "/id");
  if (has("id") && !id.is_string() && !id.is_number())
    return malformed(Fault::invalid_request, "an id is a string or a number");
  const std::string method = text_at(given, "/method");
  if (method.empty()) return malformed(Fault::invalid_request, "a request is an object with a method", id);
  return {id, method, value_at(given, "/params")};
}

}  // namespace

Line parse_line(std::string_view text) {
  boost::system::error_code error;
  const json::value given = json::parse(without_lone_surrogates(std::string(text)), error);
  if (error) return {{malformed(Fault::parse_error, "that is not JSON: " + error.message())}};
  if (!given.is_array()) return {{read_message(given)}};
  if (given.get_array().empty() || given.get_array().size() > Line::max_messages)
    return {
        {malformed(Fault::invalid_request, fmt::format("a batch has from 1 to {} messages", Line::max_messages))}};
  Line line{{}, true};
  for (const json::value& each : given.get_array()) line.messages.push_back(read_message(each));
  return line;
}

std::string result_response(const json::value& id, std::string_view result) {
  return fmt::format(R"({{"jsonrpc":"2.0","id":{},"result":{}}})", json::serialize(id), result);
}

// Where JSON-RPC has a null id, MCP's schema has none.
std::string error_response(const json::value& id, const Failure& failure) {
  return fmt::format(R"({{"jsonrpc":"2.0",{}"error":{{"code":{},"message":{}{}}}}})",
                     id.is_null() ? "" : R"("id":)" + json::serialize(id) + ',', static_cast<int>(failure.fault),
                     json_string(failure.message), failure.data.empty() ? "" : R"(,"data":)" + failure.data);
}

std::string Responses::add(std::string response) {
  const std::lock_guard lock{mutex_};
  if (!response.empty()) gathered_.push_back(std::move(response));
  if (--awaited_ > 0 || gathered_.empty()) return {};
  return is_batch_ ? '[' + join(gathered_, ",") + ']' : gathered_[0];
}

}  // namespace postern::mcp
