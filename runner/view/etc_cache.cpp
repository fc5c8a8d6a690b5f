#include "runner/view/etc_cache.hpp"

#include <sys/file.h>
#include <unistd.h>

#include <set>

#include "base/hash.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/programs/embedded.hpp"

namespace postern {
namespace {

using Sources = std::vector<PackagedSettings::Source>;

// The number is the version of the layout. The list has the name of the newest copy and the path of each source,
// each followed by a NUL. The copy's own files and folders are among them, by relative paths, so that a copy that
// was changed is never used.
constexpr std::string_view copy_prefix = "etc-1-";
constexpr const char* list_name = "/sources-1";
constexpr size_t max_list_bytes = size_t{16} << 20;

// A copy is not written to disk in order, so none is used after a restart. A workload cannot see the stamp of /etc,
// and so cannot name a copy of its own making.
std::string name_for(const Sources& sources, const std::vector<std::string>& further_files) {
  Sha256 digest;
  const auto add = [&](const std::string& path, const std::optional<FileStamp>& stamp) {
    const FileStamp known = stamp.value_or(FileStamp{});
    const std::array<uint64_t, 3> numbers{known.device, known.inode,
                                          static_cast<uint64_t>(known.changed.time_since_epoch().count())};
    digest.add({path.c_str(), path.size() + 1});
    digest.add({reinterpret_cast<const char*>(numbers.data()), sizeof numbers});
  };
  digest.add(read_file("/proc/sys/kernel/random/boot_id", 4096) + join(further_files, "\n"));
  digest.add(embedded_hashes().at("runtime"));
  add("/etc", stamp_of("/etc"));
  for (const PackagedSettings::Source& source : sources) add(source.path, source.stamp);
  return std::string(copy_prefix) + digest.digest();
}

PackagedSettings::Source stamped(const Fd& copy, std::string path) {
  const std::optional<struct stat> status =
      stat_at(path, path.starts_with('/') ? 0 : AT_SYMLINK_NOFOLLOW, copy.get());
  if (!status) return {std::move(path), std::nullopt};
  return {std::move(path), FileStamp{status->st_dev, status->st_ino, 0, false, {}, time_of(status->st_ctim)}};
}

EtcCache::Copy find_copy(const std::string& cache, const std::vector<std::string>& further_files) {
  if (!exists(cache + list_name)) return nullptr;
  const std::string list = read_file(cache + list_name, max_list_bytes);
  std::string_view paths = list;
  const std::string name{take_until(paths, '\0')};
  const std::string path = cache + '/' + name;
  Fd folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  if (!folder || ::flock(folder.get(), LOCK_SH | LOCK_NB) != 0) return nullptr;
  Sources sources;
  while (!paths.empty()) sources.push_back(stamped(folder, std::string(take_until(paths, '\0'))));
  if (name != name_for(sources, further_files)) return nullptr;
  return std::make_shared<ClaimedFolder>(ClaimedFolder{path, std::move(folder)});
}

// Gives the relative paths of the files and folders that it has made. A link cannot change unless its folder does.
std::set<std::string> fill(const std::string& copy, const PackagedSettings& settings) {
  std::set<std::string> made;
  // The modes are set apart, since the caller's umask must play no part.
  const auto make_folders_for = [&](const std::string& path) {
    for (size_t end = 0; (end = path.find('/', end + 1)) != std::string::npos;) {
      if (!made.insert(path.substr(1, end - 1)).second) continue;
      const std::string folder = copy + path.substr(0, end);
      checked(::mkdir(folder.c_str(), 0700), "create", folder);
      checked(::chmod(folder.c_str(), 0755), "create", folder);
    }
  };
  const auto write = [&](const View::File& file) {
    make_folders_for(file.path);
    const std::string path = copy + file.path;
    if (!write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600).get(), file.bytes()))
      throw_errno("write", path);
    checked(::chmod(path.c_str(), file.mode), "create", path);
    made.insert(file.path.substr(1));
  };
  make_folders_for("/etc/");
  std::ranges::for_each(settings.files, write);
  write({init::program_path, {}, 0555, sandbox_init_program()});
  for (const View::Link& link : settings.links) {
    make_folders_for(link.path);
    checked(::symlink(link.target.c_str(), (copy + link.path).c_str()), "create", link.path);
  }
  return made;
}

EtcCache::Copy make_copy(const std::string& cache, const std::vector<std::string>& further_files) {
  sweep_leftovers(cache, copy_prefix, [](const ClaimedFolder& unused) { remove_tree(unused.path); });
  PackagedSettings settings = read_packaged_settings(further_files);
  ClaimedFolder copy = claim_folder(cache, copy_prefix, 0700);
  try {
    for (const std::string& path : fill(copy.path, settings)) settings.sources.push_back(stamped(copy.lock, path));
  } catch (const Error&) {
    remove_tree(copy.path);  // It may have taken the last room on the disk.
    throw;
  }
  const std::string name = name_for(settings.sources, further_files);
  checked(::rename(copy.path.c_str(), (cache + '/' + name).c_str()), "create", name);
  copy.path = cache + '/' + name;
  checked(::flock(copy.lock.get(), LOCK_SH), "lock", copy.path);
  std::string list = name + '\0';
  for (const PackagedSettings::Source& source : settings.sources) list.append(source.path).push_back('\0');
  replace_file(cache + list_name, list, 0600);
  return std::make_shared<ClaimedFolder>(std::move(copy));
}

// It changes with a package, and with one of `further_files`.
std::string outline_of_host(const std::string& cache, const std::vector<std::string>& further_files) {
  Sources sources{stamped({}, dpkg_status)};
  for (const std::string& path : further_files) sources.push_back(stamped({}, path));
  return cache + name_for(sources, further_files);
}

// It changes with the copy of sandbox-init, and when the copy is removed.
std::array<std::optional<FileStamp>, 2> outline_of(const ClaimedFolder& copy) {
  return {stamped(copy.lock, "etc").stamp, stamped(copy.lock, std::string(".") + init::program_path).stamp};
}

bool is_ours_alone(const std::string& folder) {
  const std::optional<struct stat> status = stat_at(folder, AT_SYMLINK_NOFOLLOW);
  return status && S_ISDIR(status->st_mode) && status->st_uid == ::geteuid() && (status->st_mode & 022) == 0;
}

}  // namespace

std::future<EtcCache::Copy> EtcCache::find(const std::string& cache) {
  Copy current;
  try {
    if (is_ours_alone(cache)) {
      const std::lock_guard lock{mutex_};
      current = last_if_current(cache);
      if (!current)
        return std::async(std::launch::async | std::launch::deferred, &EtcCache::find_or_make, this, cache);
    }
  } catch (const Error&) {
    // The sandbox then gets a copy of its own.
  }
  return std::async(std::launch::deferred, [current] { return current; });
}

EtcCache::Copy EtcCache::last_if_current(const std::string& cache) const {
  const bool is_current =
      last_ && copys_outline_ == outline_of(*last_) && hosts_outline_ == outline_of_host(cache, further_files_);
  return is_current ? last_ : nullptr;
}

EtcCache::Copy EtcCache::find_or_make(const std::string& cache) {
  try {
    const std::lock_guard lock{mutex_};
    // Another sandbox may have done the work while this one has waited for the lock.
    if (Copy current = last_if_current(cache)) return current;
    // This comes first, so that a change during what follows is noticed later.
    std::string host = outline_of_host(cache, further_files_);
    Copy copy = find_copy(cache, further_files_);
    if (!copy) copy = make_copy(cache, further_files_);
    copys_outline_ = outline_of(*copy);
    hosts_outline_ = std::move(host);
    return last_ = copy;
  } catch (const Error&) {
    return nullptr;  // As above.
  }
}

}  // namespace postern
