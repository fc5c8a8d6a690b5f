#include "runner/view/etc_cache.hpp"

#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <set>

#include "base/hash.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

using Sources = std::vector<PackagedSettings::Source>;

// The number is the version of the layout. The list has the path of each source, followed by a NUL.
constexpr std::string_view copy_prefix = "etc-1-";
constexpr const char* list_name = "/sources-1";
constexpr size_t max_list_bytes = size_t{16} << 20;

// A copy is not written to disk in order, so none is used after a restart. A workload cannot see the stamp of /etc,
// and so cannot name a copy even in a cache that was saved and restored.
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
  add("/etc", stamp_of("/etc"));
  for (const PackagedSettings::Source& source : sources) add(source.path, source.stamp);
  return std::string(copy_prefix) + digest.digest();
}

std::shared_ptr<const ClaimedFolder> find_copy(const std::string& cache,
                                               const std::vector<std::string>& further_files) {
  if (!exists(cache + list_name)) return nullptr;
  const std::string list = read_file(cache + list_name, max_list_bytes);
  Sources sources;
  for (const std::string_view path : split(list, {"\0", 1}))
    sources.push_back({std::string(path), stamp_of(std::string(path))});
  const std::string path = cache + '/' + name_for(sources, further_files);
  Fd folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  // A copy that is to be removed is renamed first, under an exclusive lock.
  if (!folder || ::flock(folder.get(), LOCK_SH | LOCK_NB) != 0 || stamp_of(path) != stamp_of(folder))
    return nullptr;
  return std::make_shared<ClaimedFolder>(ClaimedFolder{path, std::move(folder)});
}

// The modes are set apart, since the caller's umask must play no part.
void fill(const std::string& copy, const PackagedSettings& settings) {
  std::set<std::string> folders;
  const auto place_for = [&](const std::string& in_etc) {
    const std::string path = copy + in_etc.substr(std::string_view{"/etc"}.size());
    for (size_t end = copy.size(); (end = path.find('/', end + 1)) != std::string::npos;) {
      const std::string folder = path.substr(0, end);
      if (!folders.insert(folder).second) continue;
      checked(::mkdir(folder.c_str(), 0700), "create", folder);
      checked(::chmod(folder.c_str(), 0755), "create", folder);
    }
    return path;
  };
  for (const View::File& file : settings.files) {
    const std::string path = place_for(file.path);
    if (!write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0600).get(), file.content))
      throw_errno("write", path);
    checked(::chmod(path.c_str(), file.mode), "create", path);
  }
  for (const View::Link& link : settings.links)
    checked(::symlink(link.target.c_str(), place_for(link.path).c_str()), "create", link.path);
}

void remove_unused_copies(const std::string& cache) {
  sweep_leftovers(cache, copy_prefix, [&](const ClaimedFolder& unused) {
    const std::string gone = fmt::format("{}/{}{}", cache, copy_prefix, random_id());
    checked(::rename(unused.path.c_str(), gone.c_str()), "remove", unused.path);
    remove_tree(gone);
  });
}

std::shared_ptr<const ClaimedFolder> make_copy(const std::string& cache,
                                               const std::vector<std::string>& further_files) {
  remove_unused_copies(cache);
  const PackagedSettings settings = read_packaged_settings(further_files);
  ClaimedFolder copy = claim_folder(cache, copy_prefix, 0700);
  try {
    fill(copy.path, settings);
  } catch (const Error&) {
    remove_tree(copy.path);  // It may have taken the last room on the disk.
    throw;
  }
  checked(::chmod(copy.path.c_str(), 0755), "create", copy.path);
  checked(::flock(copy.lock.get(), LOCK_SH), "lock", copy.path);
  std::string list;
  for (const PackagedSettings::Source& source : settings.sources) list.append(source.path).push_back('\0');
  replace_file(cache + list_name, list, 0600);
  // If another process was faster, this copy serves only its maker.
  const std::string path = cache + '/' + name_for(settings.sources, further_files);
  if (::rename(copy.path.c_str(), path.c_str()) == 0) copy.path = path;
  return std::make_shared<ClaimedFolder>(std::move(copy));
}

}  // namespace

std::shared_ptr<const ClaimedFolder> use_cached_etc(const std::string& cache,
                                                    const std::vector<std::string>& further_files) {
  try {
    const std::optional<struct stat> status = stat_at(cache, AT_SYMLINK_NOFOLLOW);
    if (!status || !S_ISDIR(status->st_mode) || status->st_uid != ::geteuid() || (status->st_mode & 022) != 0)
      return nullptr;
    if (auto copy = find_copy(cache, further_files)) return copy;
    return make_copy(cache, further_files);
  } catch (const Error&) {
    return nullptr;  // The sandbox then gets a copy of its own.
  }
}

}  // namespace postern
