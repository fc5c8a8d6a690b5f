#include "runner/view/shares.hpp"

#include <sys/stat.h>

#include <algorithm>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/view/named_guards.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {
namespace {

using Mounts = std::vector<View::Mount>;

bool is_kernel_path(std::string_view path) {
  return is_within(path, "/proc") || is_within(path, "/sys") || is_within(path, "/dev");
}

// `path` is where the sandbox has it, if it is the workspace.
View::Mount plan_share(const std::string& given, bool writable, std::string path = {}) {
  const std::string source = real_path(given);
  const bool as_workspace = !path.empty();
  if (!as_workspace) path = source;
  const bool is_shared_memory = as_workspace && source.starts_with("/dev/shm/");
  if (source == "/" || (is_kernel_path(source) && !is_shared_memory) || is_within(path, init::own_folder)) {
    throw Error(quote(source) + " cannot be shared: /, /proc, /sys, /dev and /sandbox are the sandbox's own");
  }
  if (!as_workspace && path == sandbox_workspace) throw Error("share /workspace with --workspace");
  if (path == "/etc" || is_within(sandbox_home, path))
    throw Error(quote(path) + " would cover the sandbox's own; share something within it");
  struct stat status {};
  checked(::stat(source.c_str(), &status), "inspect", source);
  if (as_workspace && !S_ISDIR(status.st_mode)) throw Error("the workspace " + quote(given) + " is not a folder");
  if (!S_ISDIR(status.st_mode) && !S_ISREG(status.st_mode)) {
    throw Error(quote(given) + " is a socket, pipe or device, which would be a way out of the sandbox");
  }
  return {source, path, writable, true};
}

// The workspace comes first, if there is one.
Mounts plan_shares(const View& view, const SandboxSpec& spec, const std::string& workspace) {
  Mounts shares;
  if (!workspace.empty()) shares.push_back(plan_share(workspace, true, view.workspace_path));
  for (const Share& share : spec.shares) {
    View::Mount mount = plan_share(share.path, share.writable);
    const auto has_it_in_layer = [&](const auto& layer) {
      return mount.source != layer.first && is_within(mount.source, layer.first);
    };
    if (mount.writable && std::ranges::any_of(spec.layers, has_it_in_layer)) continue;
    if (!workspace.empty() && mount.source == shares[0].source) shares[0].writable = mount.writable;
    const auto twin = std::ranges::find(shares, mount.path, &View::Mount::path);
    if (twin != shares.end() && twin->writable != mount.writable)
      throw Error(quote(share.path) + " is given to both --ro and --rw");
    if (twin == shares.end()) shares.push_back(std::move(mount));
  }
  return shares;
}

// What another share covers is that one's to guard. A read-only one is a guard as well, so that it is kept as one.
void make_room_for_inner_shares(View::Mount& outer, const Mounts& shares) {
  for (const View::Mount& inner : shares) {
    if (inner.source == outer.source || !is_within(inner.source, outer.source)) continue;
    const std::string within = inner.source.substr(outer.source.size() + 1);
    std::erase_if(outer.guards, [&](const Guard& guard) { return is_within(guard.path, within); });
    std::erase_if(outer.repositories, [&](const std::string& path) { return is_within(path, within); });
    const auto lies_between = [&](const View::Mount& other) {
      return other.source.size() > outer.source.size() && other.source != inner.source &&
             is_within(inner.source, other.source);
    };
    if (!outer.writable || inner.writable || std::ranges::any_of(shares, lies_between)) continue;
    outer.guards.push_back({Guard::Kind::read_only, within, Guard::Subject::share});
    pin_folders_above(outer, within);
  }
}

Mounts guarded_shares(View& view, const SandboxSpec& spec, const std::string& workspace) {
  Mounts shares = plan_shares(view, spec, workspace);
  for (View::Mount& mount : shares) {
    if (mount.path == sandbox_workspace && (spec.workspace.empty() || spec.workspace_is_managed)) continue;
    // A share with a layer needs no walk: nothing that is written to it reaches the host, and the kernel connects
    // to no socket or pipe through a layer.
    if (const auto layer = spec.layers.find(mount.source); layer != spec.layers.end()) {
      mount.layer = layer->second;
    } else {
      Findings found = find_guards(mount.source, mount.writable, spec, view.guarding);
      mount.guards = std::move(found.guards);
      mount.repositories = std::move(found.repositories);
    }
    guard_hidden_paths(mount, spec);
    make_room_for_inner_shares(mount, shares);
  }
  return shares;
}

// A share within the workspace is the same beneath /workspace as under its own name.
void add_mounts(View& view, const Mounts& shares) {
  const bool has_workspace = !shares.empty() && shares[0].path == sandbox_workspace;
  for (const View::Mount& share : shares) {
    view.mounts.push_back(share);
    if (!has_workspace || share.source == shares[0].source || !is_within(share.source, shares[0].source)) continue;
    const std::string path = sandbox_workspace + share.source.substr(shares[0].source.size());
    if (path != share.path) view.mounts.push_back(share);
    view.mounts.back().path = path;
  }
}

// Scripts, virtual environments and worktrees that were made on the host name the workspace by its host path. A
// link is better than a second mount, between which and /workspace nothing could be renamed.
void show_workspace_at_host_path(View& view, View::Mount workspace) {
  const std::string& path = workspace.source;
  if (is_within(path, sandbox_workspace)) return;
  const auto is_share_within = [&](const View::Mount& mount) {
    return mount.is_callers && mount.path == mount.source && is_within(mount.path, path);
  };
  const Mounts before = view.mounts;
  std::erase_if(view.mounts, is_share_within);
  if (view.is_free(path)) {
    view.links.push_back({path, sandbox_workspace});
    view.workspace_alias = path;
    return;
  }
  view.mounts = before;
  const auto holds_it = [&](const View::Mount& mount) {
    return mount.path == mount.source && is_within(path, mount.path);
  };
  if (std::ranges::none_of(view.mounts, holds_it)) return;
  view.workspace_alias = path;
  if (std::ranges::find(view.mounts, path, &View::Mount::path) != view.mounts.end()) return;
  workspace.path = path;
  view.mounts.push_back(std::move(workspace));
}

// A project may name its neighbours by relative paths, such as ../library. Those must lead there from /workspace
// too.
void show_neighbours_beside_workspace(View& view, const Mounts& shares) {
  const std::string& workspace = shares[0].source;
  const std::string parent = parent_of(workspace);
  for (const View::Mount& share : shares) {
    if (parent == "/" || !is_within(share.source, parent) || is_within(share.source, workspace)) continue;
    if (const std::string path = share.source.substr(parent.size()); view.is_free(path))
      view.links.push_back({path, share.path});
  }
}

// A share that was named through a symbolic link is found under that name too, if it can be.
bool can_be_alias(const View& view, std::string& given) {
  while (given.ends_with('/')) given.pop_back();
  const auto names = split(given, "/");
  return std::ranges::none_of(names, [](std::string_view name) { return name == "." || name == ".."; }) &&
         view.is_free(given);
}

}  // namespace

void add_shares(View& view, const SandboxSpec& spec, const std::string& workspace) {
  if (spec.workspace_keeps_path) view.workspace_path = real_path(workspace);
  const Mounts shares = guarded_shares(view, spec, workspace);
  add_mounts(view, shares);
  const bool is_callers = !spec.workspace.empty() && !spec.workspace_is_managed;
  const bool has_moved = is_callers && !spec.workspace_keeps_path;
  if (has_moved) show_workspace_at_host_path(view, shares[0]);
  const auto takes_its_name = [](const View::Mount& share) { return is_within(share.path, sandbox_workspace); };
  if (spec.workspace_keeps_path && std::ranges::none_of(shares, takes_its_name))
    view.links.push_back({sandbox_workspace, view.workspace_path.substr(1)});
  if (std::string given = spec.workspace; is_callers && can_be_alias(view, given))
    view.links.push_back({given, view.workspace_path});
  for (const Share& share : spec.shares) {
    if (std::string given = share.path; can_be_alias(view, given)) view.links.push_back({given, real_path(given)});
  }
  if (has_moved) show_neighbours_beside_workspace(view, shares);
  for (View::File& file : guard_unseen_worktrees(view)) {
    if (view.is_free(file.path)) view.files.push_back(std::move(file));
  }
}

// Docker can make no link or file in an image, so a share is mounted again under the name that it was given by.
void add_shares_over_image(View& view, const SandboxSpec& spec) {
  Mounts shares = guarded_shares(view, spec, spec.workspace);
  for (View::Mount& share : shares) {
    for (const std::string& path : share.immovable) {
      if (real_path(join_path(share.source, path)) != join_path(share.source, path))
        throw Error(quote(share.source) + " cannot be shared: the link " + quote(path) +
                    " leads to Postern's own files");
      share.guards.insert(share.guards.begin(), {Guard::Kind::pinned, path});
    }
  }
  add_mounts(view, shares);
  guard_unseen_worktrees(view);
  for (const Share& share : spec.shares) {
    std::string given = share.path;
    if (!can_be_alias(view, given)) continue;
    View::Mount again = *std::ranges::find(view.mounts, real_path(given), &View::Mount::path);
    again.path = given;
    view.mounts.push_back(std::move(again));
  }
}

}  // namespace postern
