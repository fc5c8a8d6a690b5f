#include "runner/view/view.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/programs/embedded.hpp"
#include "runner/view/etc.hpp"
#include "runner/view/git_settings.hpp"
#include "runner/view/shared_copies.hpp"
#include "runner/view/shares.hpp"
#include "runner/view/trust.hpp"

namespace postern {
namespace {

void add_system_folders(View& view) {
  for (const std::string path : {"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}) {
    if (!exists(path)) continue;
    const std::string real = real_path(path);
    if (path != "/usr" && is_within(real, "/usr")) {
      view.links.push_back({path, real});
    } else {
      view.mounts.push_back({real, path});
    }
  }
  const std::string processors = "/sys/devices/system/cpu";
  if (exists(processors)) view.mounts.push_back({processors, processors});
}

View plan_own_parts(const SandboxSpec& spec, const std::string& workspace) {
  View view;
  view.scratch = scratch_folders();
  view.workspace_is_tmpfs = workspace.empty();
  view.files.push_back({init::program_path, {}, 0555, sandbox_init_program()});
  view.files.push_back({init::canary_path, init::canary_text});
  add_trust_files(view, spec);
  for (const Tool& tool : spec.tools) {
    if (tool.kind == Tool::Kind::carried) view.files.push_back({tool.path, {}, 0555, tool.program()});
    if (tool.kind == Tool::Kind::host_path) view.mounts.push_back({tool.source, tool.path, false, true});
    if (tool.kind == Tool::Kind::link) view.links.push_back({tool.path, tool.source});
  }
  return view;
}

}  // namespace

std::vector<std::string> View::writable_paths() const {
  std::vector<std::string> paths = scratch;
  if (workspace_is_tmpfs) paths.emplace_back(sandbox_workspace);
  for (const Mount& mount : mounts) {
    if (mount.writable) paths.push_back(mount.path);
  }
  return paths;
}

bool View::shows(const std::string& host_path) const {
  return (!workspace_alias.empty() && is_within(host_path, workspace_alias)) ||
         std::ranges::any_of(mounts, [&](const Mount& mount) {
           return mount.path == mount.source && is_within(host_path, mount.path);
         });
}

bool View::is_free(const std::string& path) const {
  const auto is_covered = [&](const std::string& other) { return is_within(other, path); };
  const auto is_taken = [&](const auto& entry) { return is_within(path, entry.path) || is_covered(entry.path); };
  for (const char* own : {"/proc", "/sys", "/dev", init::own_folder, sandbox_workspace}) {
    if (is_covered(own) || (is_within(path, own) && !path.starts_with("/dev/shm/"))) return false;
  }
  return path.starts_with('/') && path != "/run" && std::ranges::none_of(scratch, is_covered) &&
         std::ranges::none_of(mounts, is_taken) && std::ranges::none_of(links, is_taken) &&
         std::ranges::none_of(files, is_taken);
}

std::vector<std::string> scratch_folders() { return {"/tmp", "/var/tmp", "/dev/shm", sandbox_home}; }

View plan_view_over_image(const SandboxSpec& spec) {
  View view = plan_own_parts(spec, spec.workspace);
  refusing_as(ErrorCode::bad_request, [&] { add_shares_over_image(view, spec); });
  return view;
}

View plan_view(const SandboxSpec& spec, const std::string& workspace, const NetworkEvidence& network,
               std::shared_ptr<const ClaimedFolder> cached_etc) {
  View view = plan_own_parts(spec, workspace);
  view.beneath_etc = std::move(cached_etc);
  add_system_folders(view);
  add_etc(view, network);
  add_trust_to_etc(view, spec);
  // It is Postern's own, and nothing on the host runs what is in it, so it needs no guards.
  if (!spec.home.empty()) view.mounts.push_back({real_path(spec.home), sandbox_home, true});
  refusing_as(ErrorCode::bad_request, [&] { add_shares(view, spec, workspace); });
  add_git_settings(view, spec);
  if (view.is_free(spec.workspace_link)) view.links.push_back({spec.workspace_link, view.workspace_path});
  if (view.beneath_etc) mount_cached_init(view, view.beneath_etc->path);
  if (!spec.shared_copies.empty()) mount_shared_copies(view, spec.shared_copies);
  std::ranges::stable_sort(view.mounts, {}, [](const View::Mount& mount) { return mount.path.size(); });
  return view;
}

}  // namespace postern
