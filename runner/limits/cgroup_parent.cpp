#include "runner/limits/cgroup_parent.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <optional>
#include <set>
#include <thread>

#include "base/claim.hpp"
#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_listing_bytes = size_t{64} << 20;
constexpr const char* mount_point = "/sys/fs/cgroup";
constexpr const char* own_leaf = "postern-main";

bool lists(std::string_view list, std::string_view word) {
  const auto words = split(list, ", \n");
  return std::ranges::find(words, word) != words.end();
}

bool is_v2(const std::string& path) {
  struct statfs status {};
  return ::statfs(path.c_str(), &status) == 0 && status.f_type == CGROUP2_SUPER_MAGIC;
}

// The folder of our own cgroup for a v1 controller, or for "" in v2. Empty if it is not mounted.
std::string own_folder(const std::string& controller) {
  const std::string memberships = read_file("/proc/self/cgroup", max_listing_bytes);
  for (std::string_view line : split(memberships, "\n")) {
    take_until(line, ':');
    const std::string_view controllers = take_until(line, ':');
    if (controller.empty() ? !controllers.empty() : !lists(controllers, controller)) continue;
    const std::string top = controller.empty() ? mount_point : mount_point + ('/' + controller);
    const std::string nested = top + std::string(line == "/" ? "" : line);
    if (exists(nested + "/cgroup.procs")) return nested;
    // A container without a cgroup namespace has its own cgroup mounted as the top.
    const std::string members = top + "/cgroup.procs";
    if (exists(members) && lists(read_file(members, max_listing_bytes), std::to_string(::getpid()))) return top;
  }
  return {};
}

CgroupParent use_v2(const std::string& folder) {
  if (!is_v2(folder)) throw Error(folder + " is not a cgroup v2 folder");
  checked(::access((folder + "/cgroup.procs").c_str(), W_OK), "manage the cgroup", folder);
  CgroupParent home{2, {}, {}};
  const std::string offered = read_file(folder + "/cgroup.controllers", 4096);
  const std::string enabled = read_file(folder + "/cgroup.subtree_control", 4096);
  for (const std::string controller : {"memory", "pids", "cpu", "io"}) {
    if (lists(offered, controller)) {
      if (!lists(enabled, controller)) write_setting(folder + "/cgroup.subtree_control", '+' + controller);
      home.folders[controller] = folder;
    } else if (controller != "io") {
      home.problem = fmt::format("the {} controller is not delegated to {}", controller, folder);
    }
  }
  if (home.folders.empty()) throw Error("no controller is delegated to " + folder);
  return home;
}

// A cgroup that holds processes cannot give controllers to its children, except for the root.
std::optional<CgroupParent> use_own_v2() {
  const std::string own = own_folder("");
  if (own.empty() || ::access((own + "/cgroup.subtree_control").c_str(), W_OK) != 0) return std::nullopt;
  if (name_of(own) == own_leaf) return use_v2(parent_of(own));
  if (!exists(own + "/cgroup.type")) return use_v2(own);
  if (read_file(own + "/cgroup.procs", max_listing_bytes) != std::to_string(::getpid()) + '\n') return std::nullopt;
  make_folder(own + '/' + own_leaf, 0755);
  write_setting(own + '/' + own_leaf + "/cgroup.procs", "0");
  return use_v2(own);
}

// Asks systemd, the user's own unless we are root, to move this process into a delegated scope.
bool enter_systemd_scope() {
  const bool as_root = ::geteuid() == 0;
  const std::string runtime = fmt::format("/run/user/{}", ::geteuid());
  if (!exists("/usr/bin/busctl") || !exists(as_root ? "/run/systemd/system" : runtime + "/systemd")) return false;
  const std::string pid = std::to_string(::getpid());
  const std::string unit = "postern-" + pid + ".scope";
  const Fd null = open_file("/dev/null", O_RDWR);
  Child call = spawn({{"/usr/bin/busctl",
                       as_root ? "--system" : "--user",
                       "call",
                       "org.freedesktop.systemd1",
                       "/org/freedesktop/systemd1",
                       "org.freedesktop.systemd1.Manager",
                       "StartTransientUnit",
                       "ssa(sv)a(sa(sv))",
                       unit,
                       "fail",
                       "3",
                       "PIDs",
                       "au",
                       "1",
                       pid,
                       "Delegate",
                       "b",
                       "true",
                       "CollectMode",
                       "s",
                       "inactive-or-failed",
                       "0"},
                      {"XDG_RUNTIME_DIR=" + runtime},
                      {null.get(), null.get(), null.get()}});
  const Deadline deadline = Clock::now() + 5s;
  if (call.wait(deadline) != 0) return false;
  while (name_of(own_folder("")) != unit && Clock::now() < deadline) std::this_thread::sleep_for(1ms);
  return name_of(own_folder("")) == unit;
}

CgroupParent find_v2() {
  std::optional<CgroupParent> home = use_own_v2();
  if (!home && enter_systemd_scope()) home = use_own_v2();
  if (!home) throw Error("no cgroup v2 subtree is delegated to this process");
  return *home;
}

CgroupParent find_v1() {
  CgroupParent home{1, {}, "this host has cgroup v1"};
  for (const std::string controller : {"memory", "pids", "cpu", "cpuacct"}) {
    const std::string own = own_folder(controller);
    if (!own.empty() && ::access(own.c_str(), W_OK) == 0) home.folders[controller] = real_path(own);
  }
  if (home.folders.empty()) return {0, {}, "this host has no cgroup v2, and this user may not make v1 cgroups"};
  return home;
}

// If bubblewrap dies just after it has forked, its child waits for it for ever.
void kill_members(const std::string& cgroup) {
  const auto members = [&] { return read_file(cgroup + "/cgroup.procs", max_listing_bytes); };
  try {
    const std::string found = members();
    std::map<std::string_view, Fd> processes;
    for (const std::string_view id : split(found, "\n")) {
      try {
        processes[id] = open_process(parse_number<pid_t>(id).value_or(0));
      } catch (const Error&) {
        // It has ended, or the next try has a descriptor for it.
      }
    }
    const std::string still = members();  // So no id was reused before it was opened.
    for (const std::string_view id : split(still, "\n")) {
      if (processes.contains(id)) signal_process(processes[id], SIGKILL);
    }
  } catch (const Error&) {
    // The next try may do better.
  }
}

}  // namespace

CgroupParent find_cgroup_parent(const std::string& given) {
  CgroupParent home;
  try {
    if (!given.empty()) {
      home = use_v2(real_path(given));
    } else {
      home = is_v2(mount_point) ? find_v2() : find_v1();
    }
  } catch (const Error& error) {
    if (!given.empty()) throw Refusal(ErrorCode::limit_unavailable, std::string("--cgroup: ") + error.what());
    return {0, {}, error.what()};
  }
  std::set<std::string> folders;
  for (const auto& entry : home.folders) folders.insert(entry.second);
  for (const std::string& folder : folders) {
    sweep_leftovers(folder, run_prefix, [](const ClaimedFolder& leftover) {
      remove_cgroup(leftover.path, std::chrono::milliseconds{50});
    });
  }
  return home;
}

void remove_cgroup(const std::string& path, std::chrono::milliseconds timeout) {
  const Deadline deadline = Clock::now() + timeout;
  for (int tries = 1; ::rmdir(path.c_str()) != 0 && errno == EBUSY && Clock::now() < deadline; ++tries) {
    if (tries % 10 == 0) kill_members(path);
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
}

}  // namespace postern
