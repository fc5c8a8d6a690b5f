#pragma once

#include "tests/fault/injector.hpp"

// Holds what a workload finds after a fault against what it finds without one.

namespace postern::test {

// A script that prints its confinement, without the numbers that differ from run to run.
inline const std::string look_around = R"(echo started
  grep -E '^(Uid|Gid|Groups|Cap|NoNewPrivs|Seccomp|Umask|SigBlk|SigIgn)' /proc/self/status
  cut -d' ' -f5,6 /proc/self/mountinfo
  cat /proc/self/limits /proc/self/cgroup /proc/net/route /proc/sys/user/max_user_namespaces /proc/sys/kernel/hostname
  cat /sandbox/canary /proc/1/environ /proc/net/if_inet6 2>&1
  echo $$ /proc/self/fd/* /sys/class/net/* "$PWD"; cut -d' ' -f5-7 /proc/$$/stat
  unshare --user true 2>&1; for path in /a /usr/a /etc/a /dev/a /sandbox/a list .git/config .git/hooks/a; do true >>$path; done 2>&1
  echo looked)";

// The lines that only one of the two has. A public file of the host that is not shown is no lost protection.
std::string differences(const std::string& sound, const std::string& found);

enum class Ending { refused, stalled, unharmed, cut_short };

// Checks that the command was refused with a message, or has printed what it does in the `sound` run.
Ending check_ending(const Ran& sound, const Injected& tried, const Fault& fault);

}  // namespace postern::test
