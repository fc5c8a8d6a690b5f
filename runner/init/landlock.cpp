#include "runner/init/landlock.hpp"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "runner/init/protocol.hpp"

namespace postern::init {
namespace {

// Newer than the headers that we build with.
constexpr uint64_t access_refer = 1U << 13;           // ABI 2
constexpr uint64_t access_truncate = 1U << 14;        // ABI 3
constexpr uint64_t access_device_ioctl = 1U << 15;    // ABI 5
constexpr uint64_t access_outside_socket = 1U << 16;  // ABI 9: a Unix socket that was bound outside the domain.
constexpr uint64_t scope_sockets_and_signals = 3;     // ABI 6

// TCP rules (ABI 4) know ports but not addresses, so they could only hinder servers on loopback.
struct RulesetAttributes {
  uint64_t handled_files;
  uint64_t handled_ports;
  uint64_t scopes;
};

constexpr uint64_t reading =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
constexpr uint64_t writing = LANDLOCK_ACCESS_FS_WRITE_FILE | access_truncate;
constexpr uint64_t on_files =
    LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | writing | access_device_ioctl;
constexpr uint64_t never = LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK | access_outside_socket;

uint64_t access_known_to(uint64_t abi) {
  return (access_refer - 1) | (abi >= 2 ? access_refer : 0) | (abi >= 3 ? access_truncate : 0) |
         (abi >= 5 ? access_device_ioctl : 0) | (abi >= 9 ? access_outside_socket : 0);
}

void grant(const Fd& ruleset, const std::string& path, uint64_t access) {
  const Fd file = open_file(path, O_PATH | O_NOFOLLOW);
  struct stat status {};
  checked(::fstat(file.get(), &status), "inspect", path);
  if (S_ISLNK(status.st_mode)) return;
  const landlock_path_beneath_attr rule{S_ISDIR(status.st_mode) ? access : access & on_files, file.get()};
  checked(::syscall(SYS_landlock_add_rule, ruleset.get(), LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
          "add a Landlock rule for", path);
}

bool can_read_canary() { return static_cast<bool>(Fd{::open(canary_path, O_RDONLY | O_CLOEXEC)}); }

}  // namespace

LandlockState apply_landlock(std::span<const std::string> writable) {
  const int64_t version = ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  if (version < 0 && (errno == ENOSYS || errno == EOPNOTSUPP)) return {};
  const auto abi = static_cast<uint64_t>(checked(version, "ask for Landlock's version"));
  const uint64_t handled = access_known_to(abi);
  const RulesetAttributes attributes{handled, 0, abi >= 6 ? scope_sockets_and_signals : 0};
  const Fd ruleset{static_cast<int>(checked(
      ::syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0), "create a Landlock ruleset"))};

  grant(ruleset, "/", LANDLOCK_ACCESS_FS_READ_DIR);
  for (const std::string folder : {"", own_folder}) {
    for (const std::string& name : list_folder(folder + '/')) {
      const std::string path = folder + '/' + name;
      if (path != own_folder && path != canary_path) grant(ruleset, path, reading);
    }
  }
  grant(ruleset, "/dev", (writing | access_device_ioctl) & handled);
  grant(ruleset, "/proc", writing & handled);
  for (const std::string& path : writable) grant(ruleset, path, handled & ~never);

  const bool readable_before = can_read_canary();
  checked(::syscall(SYS_landlock_restrict_self, ruleset.get(), 0), "apply Landlock");
  if (!readable_before || can_read_canary()) throw Error("Landlock was applied, but has no effect");
  return {abi, handled, attributes.scopes, true};
}

}  // namespace postern::init
