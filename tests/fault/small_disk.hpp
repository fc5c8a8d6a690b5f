#pragma once

#include <sys/mount.h>
#include <unistd.h>

#include "tests/support/programs.hpp"

namespace postern::test {

// Mounted in the test network's own mount namespace.
class SmallDisk {
 public:
  explicit SmallDisk(std::string path) : path_(std::move(path)) {
    checked(::mount("small", path_.c_str(), "tmpfs", 0, "size=4m,nr_inodes=400,mode=700"), "mount", path_);
  }
  SmallDisk(const SmallDisk&) = delete;
  SmallDisk& operator=(const SmallDisk&) = delete;
  ~SmallDisk() { ::umount2(path_.c_str(), MNT_DETACH); }

  // Each leaves that many pages, or inodes.
  void fill(size_t left = 0) const {
    CHECK(in_ballast("cat /dev/zero >bytes").err == Has{"No space"});
    if (left > 0)
      CHECK(in_ballast("truncate -s -" + std::to_string(left * ::getpagesize()) + " bytes").status == 0);
  }
  void use_up_inodes(size_t left = 0) const {
    CHECK(in_ballast("touch {1..400}").err == Has{"No space"});
    if (left > 0) CHECK(in_ballast("rm {1.." + std::to_string(left) + '}').status == 0);
  }
  void free() const { remove_tree(path_ + "/ballast"); }

 private:
  Ran in_ballast(const std::string& script) const {
    return shell("mkdir -p ballast; cd ballast; " + script, path_);
  }

  std::string path_;
};

}  // namespace postern::test
