#include "runner/project/own_folders.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/file.hpp"
#include "base/process.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/project/hiding.hpp"

namespace postern {
namespace {

constexpr const char* cache_suffix = "-cache";

// Empty unless the variable holds an absolute path, as the XDG Base Directory Specification asks.
std::string beneath_variable(const char* name, const std::string& rest) {
  const std::string folder = variable(name);
  return folder.starts_with('/') ? folder + rest : "";
}

std::string default_state_folder() { return beneath_variable("HOME", "/.local/state/postern"); }

std::string named_state_folder() {
  const std::string named = beneath_variable("XDG_STATE_HOME", "/postern");
  return named.empty() ? default_state_folder() : named;
}

// As it was before any user namespace was entered.
uid_t caller() {
  static const uid_t user = ::geteuid();
  return user;
}

std::string default_control_folder() { return fmt::format("/tmp/postern-{}", caller()); }

// After sudo or su, the variable may still name another user's folder.
std::string named_control_folder() {
  const std::string named = beneath_variable("XDG_RUNTIME_DIR", "/postern");
  const auto parent = named.empty() ? std::nullopt : stat_at(parent_of(named), 0);
  const bool is_ours = parent && (parent->st_uid == ::geteuid() || (parent->st_mode & S_IWOTH) != 0);
  const std::string otherwise = default_control_folder();
  return is_ours ? named : otherwise;
}

}  // namespace

std::string state_folder() {
  std::string folder = named_state_folder();
  if (folder.empty()) throw Error("there is no place for projects and reviews; set HOME or XDG_STATE_HOME");
  return folder;
}

std::string cache_folder() {
  std::string folder = named_control_folder() + cache_suffix;
  static_cast<void>(::mkdir(folder.c_str(), 0700));
  return folder;
}

std::string control_folder() {
  std::string folder = named_control_folder();
  make_folder(folder, 0700);
  const std::optional<struct stat> status = stat_at(folder, AT_SYMLINK_NOFOLLOW);
  if (!status || !S_ISDIR(status->st_mode) || status->st_uid != ::geteuid() || (status->st_mode & 022) != 0)
    throw Error(quote(folder) + " is not a folder that only you can write to; remove it, or set XDG_RUNTIME_DIR");
  return folder;
}

void hide_own_folders(SandboxSpec& spec) {
  const std::vector<std::string> shared = shared_paths(spec);

  // Another shell of the caller's may have other variables, and so use the default ones.
  const std::array in_use{named_state_folder(), named_control_folder(), named_control_folder() + cache_suffix};
  const std::string of_login = fmt::format("/run/user/{}/postern", caller());
  for (const std::string& folder :
       {in_use[0], in_use[1], in_use[2], default_state_folder(), default_control_folder(),
        default_control_folder() + cache_suffix, of_login, of_login + cache_suffix}) {
    if (folder.empty() || shared.empty()) continue;
    try {
      // A cover needs something to be mounted on.
      if (std::ranges::count(in_use, folder) != 0 && is_within_any(steps_to(folder).back(), shared))
        make_folders(folder, 0700);
    } catch (const SystemError& error) {
      if (error.number() != EACCES && error.number() != EROFS) throw;  // Then no workload can make it either.
    }
    if (!exists(folder)) continue;
    spec.hidden.push_back({real_path(folder)});
    for (std::string& step : steps_to(folder)) {
      if (is_within_any(step, shared) && step != spec.hidden.back().path) spec.immovable.push_back(std::move(step));
    }
  }
}

}  // namespace postern
