#pragma once

#include <boost/json/value.hpp>
#include <optional>
#include <string>

#include "allowlist/target.hpp"
#include "net/io/tls_context.hpp"

namespace postern::smoke {

// A caller of the worker API.
class WorkerClient {
 public:
  WorkerClient(const std::string& url, std::string token);

  struct Response {
    int status;
    std::string body;
  };
  Response request(const std::string& method, const std::string& path, const std::string& body = {},
                   bool with_token = true) const;

  // The JSON of a response that must have `status`.
  boost::json::value expect(int status, const std::string& method, const std::string& path,
                            const boost::json::value& body = {}) const;

 private:
  Target target_;
  std::string prefix_;
  std::string token_;
  std::optional<TlsIdentity> tls_;
};

// A run of the probe with these orders, and with the fields of `request`.
boost::json::object probing(const std::string& orders, boost::json::object request = {});

// A string bare, and anything else as JSON.
std::string shown_at(const boost::json::value& value, std::string_view pointer);
void require_at(const boost::json::value& value, std::string_view pointer, const std::string& expected);

}  // namespace postern::smoke
