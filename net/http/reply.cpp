#include "net/http/reply.hpp"

#include <fmt/format.h>

#include <boost/beast/http/status.hpp>

namespace postern {

std::string Reply::to_bytes(bool keep_alive, bool head_only) const {
  namespace http = boost::beast::http;
  const std::string_view phrase = http::obsolete_reason(http::int_to_status(static_cast<unsigned>(status)));
  const std::string length = status == 204 ? "" : fmt::format("Content-Length: {}\r\n", body.size());
  return fmt::format("HTTP/1.1 {} {}\r\n{}{}Connection: {}\r\n\r\n{}", status, phrase, fields, length,
                     keep_alive ? "keep-alive" : "close", head_only ? std::string_view{} : body);
}

}  // namespace postern
