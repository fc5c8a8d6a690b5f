#include "proxy/server/confinement.hpp"

#include <fcntl.h>
#include <openssl/x509.h>
#include <sys/socket.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "base/embed.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/landlock.hpp"
#include "base/privilege.hpp"
#include "proxy/proxy_seccomp_path.inc"
#include "proxy/server/processors.hpp"

POSTERN_EMBED(proxy_seccomp_program, SECCOMP_PATH)

namespace postern {
namespace {

namespace fs = std::filesystem;

// Where the links in `path` lead now, as far as they lead anywhere.
fs::path resolved(const fs::path& path) {
  std::error_code ignored;
  return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
}

// A rule holds an inode, and a list may be replaced along with any folder above it, or by a link to a new release.
// So this is the folder at the top, such as /etc or /srv, of each step on the way to it.
void add_top_folders(const std::string& list, std::set<std::string>& folders) {
  for (fs::path step = fs::absolute(list); step.has_relative_path(); step = step.parent_path()) {
    const fs::path real = resolved(step).relative_path();
    if (!real.empty()) folders.insert("/" / *real.begin());
  }
}

void add_list(const std::string& list, std::set<std::string>& folders) {
  add_top_folders(list, folders);
  std::error_code is_no_folder;
  for (const fs::directory_entry& entry : fs::directory_iterator{list, is_no_folder}) {
    if (entry.is_symlink()) add_top_folders(entry.path(), folders);
  }
}

bool can_open(const char* path, int flags) { return static_cast<bool>(Fd{::open(path, flags | O_CLOEXEC)}); }
int count_open_canaries() { return int{can_open("/", O_RDONLY)} + int{can_open("/dev/zero", O_WRONLY)}; }

void restrict_files(const ProxyFiles& files, uint64_t abi) {
  if (abi == 0) throw Error("this kernel has none");
  const Landlock rules{abi};

  // The managers of resolv.conf keep it under /run, and may take it over from each other.
  std::set<std::string> readable{"/etc", "/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf"};
  for (const char* name : {"/etc/resolv.conf", "/etc/hosts"}) readable.insert(resolved(name).parent_path());
  // OpenSSL reads the system's settings for TLS when a run first needs it.
  readable.insert({X509_get_default_cert_area(), "/usr/share/crypto-policies"});
  if (const char* file = std::getenv("OPENSSL_CONF")) readable.insert(resolved(file));
  for (const std::string& list : files.lists) add_list(list, readable);
  if (!files.presets.empty()) readable.insert(resolved(files.presets));
  for (const std::string& path : readable) {
    if (exists(path)) rules.grant(path, Landlock::reading);
  }

  if (const auto log = files.log.empty() ? std::nullopt : stamp_of(files.log); log && log->regular) {
    for (const fs::path& folder :
         {resolved(files.log).parent_path(), resolved(fs::absolute(files.log).parent_path())}) {
      if (exists(folder)) rules.grant(folder, LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_ACCESS_FS_MAKE_REG);
    }
  } else if (log && exists(resolved(files.log))) {
    rules.grant(resolved(files.log), LANDLOCK_ACCESS_FS_WRITE_FILE);
  }

  const int open_before = count_open_canaries();
  rules.enforce();
  if (count_open_canaries() >= open_before) throw Error("it was applied, but no effect could be seen");
}

void restrict_calls() {
  install_seccomp_program(proxy_seccomp_program());
  if (Fd{::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)}) throw Error("it was applied, but has no effect");
}

}  // namespace

Confinement confine_proxy(ProxySettings& settings, const ProxyFiles& files) {
  if (settings.threads == 0) settings.threads = usable_processors();
  Confinement confinement;
  confinement.without_landlock = try_to_confine([&] {
    const uint64_t abi = Landlock::kernels_abi();
    confinement.may_lack_landlock = abi == 0;
    restrict_files(files, abi);
  });
  confinement.without_seccomp = try_to_confine(restrict_calls);
  return confinement;
}

}  // namespace postern
