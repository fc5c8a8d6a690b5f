// Preloaded in gVisor sandboxes. gVisor before 2023 refuses the AT_NO_AUTOMOUNT that ls and stat pass, and a
// sandbox has no automounts.

#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

extern "C" int statx(int folder, const char* path, int flags, unsigned mask, void* status) {
  return static_cast<int>(::syscall(SYS_statx, folder, path, flags & ~AT_NO_AUTOMOUNT, mask, status));
}
