#include "selftest/smoke/worker_client.hpp"

#include <fmt/format.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>

#include "base/error.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "net/http/client.hpp"
#include "net/sockets/connect.hpp"
#include "selftest/smoke/harness.hpp"

namespace postern::smoke {
namespace {

using namespace std::chrono_literals;

Target target_of(const std::string& url) {
  const ParsedTarget parsed = parse_target(url);
  if (!split_url(url) || !std::holds_alternative<Target>(parsed))
    throw Error("SANDBOX_WORKER_URL is not an http or https URL");
  return std::get<Target>(parsed);
}

}  // namespace

WorkerClient::WorkerClient(const std::string& url, std::string token)
    : target_(target_of(url)), prefix_(split_url(url)->path), token_(std::move(token)) {
  if (split_url(url)->scheme == "https") tls_ = TlsIdentity{.server_name = target_.host.text()};
  if (prefix_.ends_with('/')) prefix_.pop_back();
}

WorkerClient::Response WorkerClient::request(const std::string& method, const std::string& path,
                                             const std::string& body, bool with_token) const {
  const std::string fields =
      (with_token ? "Authorization: Bearer " + token_ + "\r\n" : "") + "Connection: close\r\n";
  Fd socket = connect_to_host(target_.host.text(), target_.port, Clock::now() + 10s);
  try {
    HttpCall call{std::move(socket), tls_, target_.text(), {method, prefix_ + path, body, fields}, 5min};
    return {call.status(), call.read_all(size_t{1} << 30)};
  } catch (const SystemError&) {
    throw Error(fmt::format("{} {} got no whole answer", method, path));
  }
}

boost::json::value WorkerClient::expect(int status, const std::string& method, const std::string& path,
                                        const boost::json::value& body) const {
  const Response response = request(method, path, body.is_null() ? "" : boost::json::serialize(body));
  if (response.status != status)
    throw Error(fmt::format("{} {} gave {}, not {}: {}", method, path, response.status, status,
                            printable(trim(response.body), 600)));
  return boost::json::parse(response.body);
}

boost::json::object probing(const std::string& orders, boost::json::object request) {
  request["capability"] = "exec_argv";
  request["argv"] = boost::json::array{"/sandbox/bin/postern", "probe"};
  request["stdin"] = orders;
  return request;
}

std::string shown_at(const boost::json::value& value, std::string_view pointer) {
  const boost::json::value& found = value_at(value, pointer);
  return found.is_string() ? text_at(found, "") : boost::json::serialize(found);
}

void require_at(const boost::json::value& value, std::string_view pointer, const std::string& expected) {
  const std::string found = shown_at(value, pointer);
  require(found == expected, fmt::format("{} is {}, not {}; the error is {}", pointer, printable(found),
                                         printable(expected), printable(shown_at(value, "/error"), 600)));
}

}  // namespace postern::smoke
