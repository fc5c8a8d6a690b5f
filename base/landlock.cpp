#include "base/landlock.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"

namespace postern {
namespace {

constexpr uint64_t scope_sockets_and_signals = 3;  // ABI 6

constexpr uint64_t on_files =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | Landlock::writing | Landlock::device_ioctl;

struct RulesetAttributes {
  uint64_t handled_files;
  uint64_t handled_ports;
  uint64_t scopes;
};

uint64_t access_known_to(uint64_t abi) {
  return (Landlock::refer - 1) | (abi >= 2 ? Landlock::refer : 0) | (abi >= 3 ? Landlock::truncate : 0) |
         (abi >= 5 ? Landlock::device_ioctl : 0) | (abi >= 9 ? Landlock::outside_socket : 0);
}

}  // namespace

uint64_t Landlock::kernels_abi() {
  const int64_t version = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP)) return 0;
  return static_cast<uint64_t>(checked(version, "ask for Landlock's version"));
}

Landlock::Landlock(uint64_t abi)
    : handled_access_(access_known_to(abi)), scopes_(abi >= 6 ? scope_sockets_and_signals : 0) {
  const RulesetAttributes attributes{handled_access_, 0, scopes_};
  ruleset_.reset(static_cast<int>(checked(::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0),
                                          "create a Landlock ruleset")));
}

void Landlock::grant(const std::string& path, uint64_t access) const {
  const Fd file = open_file(path, O_PATH | O_NOFOLLOW);
  struct stat status {};
  checked(::fstat(file.get(), &status), "inspect", path);
  if (S_ISLNK(status.st_mode)) return;
  if (!S_ISDIR(status.st_mode)) access &= on_files;
  const landlock_path_beneath_attr rule{access & handled_access_, file.get()};
  checked(::syscall(SYS_landlock_add_rule, ruleset_.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
          "add a Landlock rule for", path);
}

void Landlock::enforce() const {
  checked(::syscall(SYS_landlock_restrict_self, ruleset_.get(), 0), "apply Landlock");
}

}  // namespace postern
