#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace postern {

// Each throws an Error that shows a valid example. Zero is never valid.

// "4096", "512K", "1.5G", "2 GiB". K, M, G and T are powers of 1024.
uint64_t parse_size(std::string_view text);

// "250ms", "30s", "1.5m", "2h", "7d", up to ten years. A bare number is seconds.
std::chrono::milliseconds parse_duration(std::string_view text);

// A whole number from 1 to `most`.
uint64_t parse_count(std::string_view text, uint64_t most);

// As in RFC 3339, to the millisecond.
std::string utc_time(std::chrono::system_clock::time_point time);

}  // namespace postern
