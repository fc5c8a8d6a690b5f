#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "allowlist/target.hpp"
#include "deny/reason.hpp"

namespace postern {

// A response of the proxy's own making.
struct Reply {
  int status = 200;
  std::string body{};
  std::string fields = "Content-Type: text/plain; charset=utf-8\r\n";

  std::string to_bytes(bool keep_alive, bool head_only = false) const;
};

// The status for `reason`, an RFC 9209 Proxy-Status field, and one line on what would allow the target.
Reply explain(Reason reason, const std::optional<Target>& target, std::string_view detail);

inline constexpr std::string_view tunnel_established = "HTTP/1.1 200 Connection established\r\n\r\n";

}  // namespace postern
