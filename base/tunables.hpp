#pragma once

// glibc keeps seven freed blocks of each size at hand. A proxy begins many requests before it ends any, so most of
// its blocks would take the slow way, which costs a twentieth of a request. This keeps at most 9 MB for each
// thread. glibc reads it only when a program starts.

namespace postern {

inline constexpr const char* tunables_setting = "GLIBC_TUNABLES=glibc.malloc.tcache_count=256";

}  // namespace postern
