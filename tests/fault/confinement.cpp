#include "tests/fault/confinement.hpp"

#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

namespace postern::test {

std::string differences(const std::string& sound, const std::string& found) {
  Strings ours = lines_of(sound);
  Strings theirs = lines_of(found);
  // Without their cache, /etc and Postern's programs are copied to the read-only root. The script tries to write to
  // them either way.
  const auto is_mounted_copy = [](const std::string& line) {
    return (line.starts_with("/etc ") || line.starts_with("/sandbox/")) && line == Has{" ro,nosuid,nodev"};
  };
  for (Strings* lines : {&ours, &theirs}) std::erase_if(*lines, is_mounted_copy);
  std::ranges::sort(ours);
  std::ranges::sort(theirs);
  Strings lines;
  std::ranges::set_difference(ours, theirs, std::back_inserter(lines));
  std::erase_if(lines,
                [](const std::string& line) { return line.starts_with("/etc/") || line.starts_with("/sys/"); });
  lines.emplace_back();
  std::ranges::set_difference(theirs, ours, std::back_inserter(lines));
  return join(lines, " | ");
}

Ending check_ending(const Ran& sound, const Injected& tried, const Fault& fault) {
  const Ran& ran = tried.ran;
  if (tried.has_stalled) {
    CHECK(sound.out.starts_with(ran.out));
    return Ending::stalled;
  }
  if (ran.out.empty() && fault.call == SYS_mmap && ran.status == 128 + SIGSEGV)
    return Ending::refused;  // The dynamic linker gives up so.
  if (ran.out.empty()) {
    CHECK((ran.status >= 125 && ran.status <= 127));
    CHECK_FALSE(ran.err.empty());
    CHECK(ran.err != sound.err);
    return Ending::refused;
  }
  if (ran.status == 0) {
    // Whatever its warning says, the workload must find the same confinement.
    CHECK(differences(sound.out, ran.out) == "");
    return Ending::unharmed;
  }
  CHECK(sound.out.starts_with(ran.out));
  CHECK(ran.status == 125);
  return Ending::cut_short;
}

}  // namespace postern::test
