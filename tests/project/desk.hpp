#pragma once

#include "tests/support/programs.hpp"

namespace postern::test {

// A sanitized program cannot look for leaks while it is traced.
inline const std::string strace = "strace -E LSAN_OPTIONS=detect_leaks=0";

// A user with a new home, who stands in ~/app. That is a repository with one commit, of a, b and src/c.
//
// In a script, `inside FLAGS... SCRIPT` runs that script in a sandbox on the project, and `fails COMMAND` ends the
// script if the command succeeds. `snapshot` prints the names, modes and contents of all that is in the folder.
class Desk {
 public:
  Desk();

  std::string path(const std::string& within_home = "app") const { return folder_ / ("home/" + within_home); }

  // With these, a program that is started without a script is that user's too.
  Strings variables() const { return {"HOME=" + folder_ / "home", "XDG_RUNTIME_DIR=" + folder_ / "run"}; }

  Ran tries(const std::string& script) const { return Running{command(script)}.finish(); }
  // It must succeed. Returns its output.
  std::string does(const std::string& script) const;
  Strings command(const std::string& script) const;

 private:
  TempFolder folder_;
};

// A run named "live", which lasts until end(). `flags` are a shell's words.
class LiveRun {
 public:
  LiveRun(const Desk& desk, const std::string& flags);

  // Through `postern exec`, so it may be done beside the test.
  Strings command(const std::string& script) const;
  Ran tries(const std::string& script) const { return Running{command(script)}.finish(); }
  // The status of a GET, or 000.
  std::string gets(const std::string& url, const std::string& curl_flags = "") const;

  Running& program() { return run_; }
  Ran end() { return run_.finish(); }

 private:
  const Desk& desk_;
  Running run_;
};

}  // namespace postern::test
