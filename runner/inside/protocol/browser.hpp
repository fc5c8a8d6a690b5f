#pragma once

namespace postern::browser {

inline constexpr const char* adapter_path = "/sandbox/browser-action-adapter";
inline constexpr const char* own_loopback_argument = "--own-loopback";  // The sandbox may have servers there.
inline constexpr const char* chromium_path = "/sandbox/bin/chromium";
inline constexpr const char* chromium_folder = "/sandbox/chromium";  // What that link leads into.

}  // namespace postern::browser
