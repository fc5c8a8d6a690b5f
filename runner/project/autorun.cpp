#include "runner/project/autorun.hpp"

#include <dirent.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <mutex>
#include <unordered_set>

#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/guards/changes.hpp"
#include "runner/view/guards.hpp"

namespace postern {
namespace {

using Names = std::unordered_set<std::string_view>;

constexpr size_t max_autorun_config_bytes = size_t{1} << 20;

// Everything in these.
const Names autorun_folders{".cargo",  ".claude",   ".codex", ".continue", ".cursor", ".devcontainer", ".direnv",
                            ".gemini", ".githooks", ".helix", ".husky",    ".idea",   ".kiro",         ".mise",
                            ".mvn",    ".opencode", ".roo",   ".run",      ".vscode", ".windsurf",     ".zed"};

const Names autorun_files{".aider.conf.yml",
                          ".bash_aliases",
                          ".bash_login",
                          ".bash_logout",
                          ".bash_profile",
                          ".bashrc",
                          ".devcontainer.json",
                          ".dir-locals.el",
                          ".envrc",
                          ".exrc",
                          ".gdbinit",
                          ".gitconfig",
                          ".lazy.lua",
                          ".lefthook.yml",
                          ".lldbinit",
                          ".mcp.json",
                          ".mise.local.toml",
                          ".mise.toml",
                          ".npmrc",
                          ".nvim.lua",
                          ".nvimrc",
                          ".pnpmfile.cjs",
                          ".pre-commit-config.yaml",
                          ".profile",
                          ".Rprofile",
                          ".vimrc",
                          ".yarnrc",
                          ".yarnrc.yml",
                          ".zlogin",
                          ".zprofile",
                          ".zshenv",
                          ".zshrc",
                          "build.rs",
                          "lefthook-local.yml",
                          "lefthook.yml",
                          "mise.local.toml",
                          "mise.toml",
                          "opencode.json",
                          "postern.toml",
                          "rust-toolchain.toml"};

// An editor loads these as programs when a file is opened.
bool is_linters_program(std::string_view name) {
  const auto starts = [&](std::string_view start) { return name.starts_with(start); };
  return (name.ends_with("js") || name.ends_with("ts")) &&
         (starts("eslint.config.") || starts(".eslintrc.") || starts("prettier.config.") || starts(".prettierrc."));
}

// `folder` is the name of the one that holds it.
bool is_run_by_its_name(std::string_view folder, std::string_view name) {
  return (folder == "bin" && name.starts_with("activate")) || name.ends_with(".code-workspace") ||
         is_linters_program(name) || autorun_files.contains(name) || autorun_folders.contains(name);
}

// Agents keep whole copies of the project in .claude/worktrees.
bool is_in_tools_folder(const std::vector<std::string_view>& names) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (autorun_folders.contains(names[i]) && (i + 1 == names.size() || names[i + 1] != "worktrees")) return true;
  }
  return false;
}

// A folder on the way through a project.
struct Place {
  Place(const WalkedFolder& folder, const std::string& hooks_folder)
      : names(split(folder.path, "/")),
        name(names.empty() ? "" : names.back()),
        is_repository(name == ".git" || is_git_folder(folder.entries)),
        is_hooks((name == "hooks" && names.size() > 1 && std::ranges::count(names, ".git") != 0) ||
                 (!hooks_folder.empty() && folder.path == hooks_folder)),
        runs_all(is_hooks || is_in_tools_folder(names)) {}

  bool skips_folder(const std::string& folder) const {
    return folder == "node_modules" || (is_repository && (folder == "objects" || folder == "refs"));
  }
  bool runs(const std::string& file) const {
    return runs_all ? !file.ends_with(".sample") : is_run_by_its_name(name, file);
  }

  std::vector<std::string_view> names;
  std::string_view name;
  bool is_repository;
  bool is_hooks;
  bool runs_all;
};

// Where that link leads, whether or not anything is there yet, and each further link on the way.
std::vector<std::string> targets_of(const std::string& link) {
  std::vector<std::string> targets;
  for (const std::string& step : steps_to(link)) {
    std::error_code failure;
    const std::filesystem::path target = std::filesystem::read_symlink(step, failure);
    if (failure) continue;
    if (step != link) targets.push_back(step);
    if (step == link || !exists(step))
      targets.push_back(std::filesystem::weakly_canonical(parent_of(step) / target, failure));
  }
  return targets;
}

class Search {
 public:
  Search(std::chrono::system_clock::time_point since, const std::string& hooks_folder)
      : since_(since), hooks_folder_(hooks_folder) {}

  void visit(WalkedFolder& folder) {
    const Place place{folder, hooks_folder_};
    bool has_named_one = false;
    std::erase_if(folder.entries, [&](const FolderEntry& entry) {
      if (entry.type == DT_DIR) return place.skips_folder(entry.name);
      const bool is_config = place.is_repository && entry.name.starts_with("config");
      const bool is_pointer = entry.name == ".git" || (place.is_repository && entry.name == "hooks");
      if ((place.runs(entry.name) || is_config || is_pointer) && has_changed(folder.fd, entry.name) &&
          (!is_config || names_program(folder.fd, entry.name))) {
        add(join_path(folder.path, entry.name));
        has_named_one = true;
      }
      return true;
    });
    // What is in a folder that was renamed keeps its old times.
    const bool may_be_renamed =
        place.runs_all && !place.is_hooks && autorun_folders.contains(place.name) && !has_named_one;
    if (may_be_renamed && has_changed(folder.fd, ".")) add(folder.path + '/');
  }

  std::vector<std::string> found() const { return {found_.begin(), found_.end()}; }

 private:
  // A workload cannot set the time of the last change back. For a link, that of its target counts too.
  bool has_changed(const Fd& folder, const std::string& name) const {
    return std::ranges::any_of(std::array{AT_SYMLINK_NOFOLLOW, 0}, [&](int flags) {
      const std::optional<struct stat> status = stat_at(name, flags, folder.get());
      return status && time_of(status->st_ctim) >= since_;
    });
  }

  static bool names_program(const Fd& folder, const std::string& name) {
    const Fd file{::openat(folder.get(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)};
    const std::string text = file ? read_up_to(file.get(), max_autorun_config_bytes, Clock::now()) : "";
    const auto settings = file && text.size() < max_autorun_config_bytes ? parse_git_config(text) : std::nullopt;
    return !settings ||
           !std::ranges::all_of(sort_added_settings({}, *settings).dangerous, describes_new_repository);
  }

  void add(std::string path) {
    const std::lock_guard lock{mutex_};
    found_.insert(std::move(path));
  }

  std::chrono::system_clock::time_point since_;
  const std::string& hooks_folder_;
  std::mutex mutex_;
  std::set<std::string> found_;
};

}  // namespace

bool is_run_by_host_tools(std::string_view path) {
  const std::vector<std::string_view> names = split(path, "/");
  if (names.empty() || std::ranges::count(names, "node_modules") != 0) return false;
  return is_in_tools_folder(names) ||
         is_run_by_its_name(names.size() > 1 ? names[names.size() - 2] : "", names.back());
}

std::vector<std::string> find_changed_autorun_files(const std::string& folder,
                                                    std::chrono::system_clock::time_point since,
                                                    const std::string& hooks_folder, FolderListings* listings) {
  Search search{since, hooks_folder};
  walk_tree(folder, {.on_folder = std::bind_front(&Search::visit, &search), .listings = listings});
  return search.found();
}

LinkedAutorunFiles find_linked_autorun_files(const std::string& folder, const std::string& hooks_folder) {
  LinkedAutorunFiles found;
  std::mutex mutex;
  const auto visit = [&](WalkedFolder& walked) {
    const Place place{walked, hooks_folder};
    std::erase_if(walked.entries, [&](const FolderEntry& entry) {
      if (entry.type != DT_LNK) return entry.type != DT_DIR || place.skips_folder(entry.name);
      const std::string path = join_path(walked.path, entry.name);
      const bool is_gits = path == hooks_folder || (place.is_hooks && place.runs(entry.name)) ||
                           (place.is_repository && (entry.name == "hooks" || entry.name.starts_with("config")));
      if (!is_gits && !place.runs(entry.name)) return true;
      const std::lock_guard lock{mutex};
      for (const std::string& target : targets_of(join_path(folder, path))) {
        if (target != folder && is_within(target, folder))
          (is_gits ? found.by_git : found.by_tools).insert(path_within(target, folder));
      }
      return true;
    });
  };
  walk_tree(folder, {.on_folder = visit});
  return found;
}

bool is_reached_by_link(const std::set<std::string>& targets, const std::string& path) {
  return std::ranges::any_of(
      targets, [&](const std::string& target) { return is_within(path, target) || is_within(target, path); });
}

}  // namespace postern
