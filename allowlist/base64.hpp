#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace postern {

// RFC 4648. Decoding takes only the one spelling that encoding gives.

std::string to_base64(std::string_view bytes);
std::optional<std::string> from_base64(std::string_view text);

// With "-" and "_", and without padding.
std::string to_base64url(std::string_view bytes);
std::optional<std::string> from_base64url(std::string_view text);

}  // namespace postern
