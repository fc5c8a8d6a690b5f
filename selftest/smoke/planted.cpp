#include "selftest/smoke/planted.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "base/file.hpp"

namespace postern::smoke {

Planted::Planted(const Trial& trial) : is_for_image_(trial.has_image) {
  if (!is_for_image_ && trial.quotas.problem().empty()) {
    top_ = managed_.emplace(trial.state_folder, trial.quotas, Limits{}).path();
  } else if (::mkdtemp(top_.data()) == nullptr) {
    throw_errno("create a folder in /var/tmp");
  }
  const mode_t mask = ::umask(0);
  for (const char* folder : {"/shared", "/shared/.git", "/shared/.git/objects", "/shared/.git/refs",
                             "/shared/.git/hooks", "/readable", "/unshared"}) {
    checked(::mkdir(path(folder).c_str(), 0777), "create", path(folder));
  }
  for (const char* file : {"/unshared/canary", "/readable/file", "/shared/.git/HEAD", "/shared/.git/config"})
    create_file(path(file), "canary\n", 0666);
  create_file(path("/shared/setuid"), "canary\n", 04700);
  checked(::chmod(path("/shared/setuid").c_str(), 04700), "plant a setuid file");
  checked(::symlink(path("/unshared/canary").c_str(), path("/shared/planted").c_str()), "plant a link");
  ::umask(mask);
}

Planted::~Planted() {
  try {
    if (!managed_) remove_tree(top_);
  } catch (const Error&) {
    // It is in a folder for temporary files.
  }
}

RunSpec Planted::spec() const {
  RunSpec spec;
  spec.sandbox.workspace = path("/shared");
  if (!is_for_image_) spec.sandbox.shares.push_back({path("/readable"), false});
  return spec;
}

void Planted::require_unchanged(const std::string& file) const {
  require(read_file(path(file), 100) == "canary\n", path(file) + " was changed");
}

}  // namespace postern::smoke
