// The settings of jemalloc, which reads them when memory is first allocated, before main().
#include <malloc.h>

#include <cstdlib>
#include <string_view>

// A large buffer goes back to the system when it is freed, and huge pages do not make an idle process larger.
// Threads share one arena behind their caches, since jemalloc crashes if it has no memory for a further one.
#define POSTERN_ALLOCATOR_SETTINGS "oversize_threshold:262144,narenas:1,thp:never"

extern "C" {
const char* malloc_conf = POSTERN_ALLOCATOR_SETTINGS;
// This one overrides MALLOC_CONF and /etc/malloc.conf. A thread from before main() would stay unconfined, and
// would keep the process from making a user namespace.
const char* malloc_conf_2_conf_harder = "background_thread:false";

// conda-forge's jemalloc lacks this one. Asio would then take blocks from the C library, and give them to jemalloc.
[[gnu::weak]] void* aligned_alloc(size_t alignment, size_t size) noexcept { return ::memalign(alignment, size); }
}

namespace {

// The caches of `postern proxy` hold enough for all the requests of one turn of a busy loop. Filling such caches
// would make a short run 6% slower.
void choose_settings(int count, char** arguments, char** /*environment*/) {
  if (count > 1 && std::string_view{arguments[1]} == "proxy")
    malloc_conf = POSTERN_ALLOCATOR_SETTINGS ",tcache_nslots_small_min:200";
}

// The loader calls this before it initialises any library.
[[gnu::used, gnu::section(".preinit_array")]] const auto before_libraries = &choose_settings;

}  // namespace
