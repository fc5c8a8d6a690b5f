#include "runner/confine/quota.hpp"

#include <fcntl.h>
#include <linux/dqblk_xfs.h>
#include <linux/fs.h>
#include <linux/quota.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/privilege.hpp"

namespace postern {
namespace {

// Far above the project ids that people assign by hand.
constexpr uint32_t first_project = 0x5000'0000;
constexpr uint32_t project_count = 1U << 20;

std::string runs_folder(const std::string& state) { return state + "/runs"; }

bool control(const Fd& folder, unsigned command, uint32_t project, void* argument) {
  return ::syscall(SYS_quotactl_fd, folder.get(), QCMD(command, PRJQUOTA), project, argument) == 0;
}

bool is_enforced(const Fd& folder) {
  fs_quota_statv state{};
  state.qs_version = FS_QSTATV_VERSION1;
  return control(folder, Q_XGETQSTATV, 0, &state) && (state.qs_flags & FS_QUOTA_PDQ_ENFD) != 0;
}

fsxattr attributes_of(const Fd& folder) {
  fsxattr attributes{};
  ::ioctl(folder.get(), FS_IOC_FSGETXATTR, &attributes);  // Where there are none, there is no project.
  return attributes;
}

DiskUse use_of(const Fd& folder, uint32_t project) {
  if_dqblk quota{};
  if (!control(folder, Q_GETQUOTA, project, &quota) && errno != ENOENT) throw_errno("read a project quota");
  return {quota.dqb_bhardlimit * QIF_DQBLKSIZE, quota.dqb_ihardlimit, quota.dqb_curspace, quota.dqb_curinodes};
}

void set_limits(const Fd& folder, uint32_t project, uint64_t bytes, uint64_t inodes) {
  if_dqblk quota{};
  quota.dqb_bhardlimit = bytes / QIF_DQBLKSIZE;
  quota.dqb_ihardlimit = inodes;
  quota.dqb_valid = QIF_LIMITS;
  if (!control(folder, Q_SETQUOTA, project, &quota)) throw_errno("set a project quota");
}

// A project is taken as soon as a folder belongs to it.
uint32_t assign_free_project(const Fd& folder, const std::string& runs) {
  const Fd turn = open_file(runs, O_RDONLY | O_DIRECTORY);
  checked(::flock(turn.get(), LOCK_EX), "lock", runs);
  for (uint32_t project = first_project; project < first_project + project_count; ++project) {
    if (use_of(folder, project).inodes_used != 0) continue;
    fsxattr attributes = attributes_of(folder);
    attributes.fsx_projid = project;
    attributes.fsx_xflags |= FS_XFLAG_PROJINHERIT;
    checked(::ioctl(folder.get(), FS_IOC_FSSETXATTR, &attributes), "give the workspace a project id");
    return project;
  }
  throw Error("all project ids are in use");
}

void remove_workspace(const ClaimedFolder& folder) {
  const uint32_t project = attributes_of(folder.lock).fsx_projid;
  if (project - first_project < project_count) set_limits(folder.lock, project, 0, 0);
  remove_tree(folder.path);
}

}  // namespace

std::optional<ProjectQuota> quota_of(const std::string& folder) {
  const Fd opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!opened || !is_host_root() || !is_enforced(opened)) return std::nullopt;
  const fsxattr attributes = attributes_of(opened);
  if (attributes.fsx_projid == 0 || (attributes.fsx_xflags & FS_XFLAG_PROJINHERIT) == 0) return std::nullopt;
  const DiskUse use = use_of(opened, attributes.fsx_projid);
  if (use.bytes_max == 0 || use.inodes_max == 0) return std::nullopt;
  return ProjectQuota{attributes.fsx_projid, use};
}

std::string ManagedWorkspace::prepare(const std::string& state) {
  if (!is_host_root()) return "only root can set a project quota";
  if (!exists(state)) return "the state folder " + state + " does not exist";
  if (!is_enforced(open_file(state, O_RDONLY | O_DIRECTORY)))
    return "the filesystem of " + state + " enforces no project quota";
  const std::string runs = runs_folder(state);
  if (::mkdir(runs.c_str(), 0700) != 0 && errno != EEXIST) throw_errno("create", runs);
  sweep_leftovers(runs, remove_workspace);
  return {};
}

ManagedWorkspace::ManagedWorkspace(const std::string& state, const Limits& limits, uid_t owner)
    : folder_(claim_folder(runs_folder(state), 0700)) {
  const uint32_t project = assign_free_project(folder_.lock, runs_folder(state));
  set_limits(folder_.lock, project, limits.disk_or_default(), limits.inodes());
  checked(::mkdir(path().c_str(), 0755), "create", path());
  checked(::chown(path().c_str(), owner, owner), "hand over", path());
}

ManagedWorkspace::~ManagedWorkspace() {
  try {
    remove_workspace(folder_);
  } catch (const Error&) {
    // The next start sweeps it.
  }
}

}  // namespace postern
