#include "runner/view/packaged_settings.hpp"

#include <dirent.h>
#include <fcntl.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <map>
#include <set>

#include "base/file.hpp"
#include "base/hash.hpp"
#include "base/stat.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

constexpr const char* ucf_registry = "/var/lib/ucf/registry";
constexpr const char* ucf_checksums = "/var/lib/ucf/hashfile";
constexpr size_t max_database_bytes = size_t{256} << 20;
constexpr off_t max_setting_bytes = 1 << 20;

// Only to save time: the settings of boot, login and system services, and what add_etc takes from the host whole.
constexpr std::array skipped{"/etc/alternatives/", "/etc/apparmor.d", "/etc/cron.",          "/etc/default/",
                             "/etc/dhcp/",         "/etc/fonts/",     "/etc/grub.d/",        "/etc/init.d/",
                             "/etc/java-",         "/etc/kernel/",    "/etc/logrotate.d/",   "/etc/mime.types",
                             "/etc/pam.",          "/etc/security/",  "/etc/ssh/",           "/etc/ssl/",
                             "/etc/sysctl.",       "/etc/systemd/",   "/etc/update-motd.d/", "/etc/X11/X"};

using Checksums = std::map<std::string, std::string>;  // MD5, by path.

void note_source(PackagedSettings& settings, const std::string& path) {
  settings.sources.push_back({path, stamp_of(path)});
}

std::string read_if_readable(const std::string& path) {
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file && !means_absent(errno)) throw_errno("open", path);
  return file ? read_opened_file(file.get(), path, max_database_bytes) : std::string{};
}

// A package's "Conffiles:" field has a line " PATH MD5" for each.
void add_conffiles(Checksums& shipped) {
  const std::string status = read_if_readable(dpkg_status);
  const std::string_view field = "\nConffiles:\n";
  for (size_t at = status.find(field); at != std::string::npos; at = status.find(field, at + 1)) {
    for (std::string_view rest = std::string_view{status}.substr(at + field.size()); rest.starts_with(' ');) {
      const std::vector<std::string_view> words = split(take_until(rest, '\n'), " ");
      if (words.size() == 2) shipped.emplace(words[0], words[1]);
    }
  }
}

std::vector<std::pair<std::string, std::string>> read_two_columns(const std::string& path) {
  std::vector<std::pair<std::string, std::string>> rows;
  const std::string text = read_if_readable(path);
  for (const std::string_view line : split(text, "\n")) {
    if (const auto words = split(line, " \t"); words.size() == 2) rows.emplace_back(words[0], words[1]);
  }
  return rows;
}

// Other packages, such as PHP's, have ucf copy their settings into /etc. Some make them from the administrator's
// answers first, so a copy counts only if one of these packages has a file with the same checksum.
void add_ucf_files(Checksums& shipped) {
  std::set<std::string> packages;
  for (const auto& [package, path] : read_two_columns(ucf_registry)) packages.insert(package);
  std::string sums;
  for (const std::string& package : packages)
    sums += read_if_readable("/var/lib/dpkg/info/" + package + ".md5sums");
  for (const auto& [sum, path] : read_two_columns(ucf_checksums)) {
    if (sums.find(sum + "  ") != std::string::npos) shipped.emplace(path, sum);
  }
}

std::optional<View::File> read_if_as_shipped(const std::string& path, const std::string& sum) {
  const std::optional<struct stat> status = stat_at(path, AT_SYMLINK_NOFOLLOW);
  if (!status || !S_ISREG(status->st_mode) || (status->st_mode & S_IROTH) == 0 ||
      status->st_size > max_setting_bytes)
    return std::nullopt;
  View::File file{path, read_if_readable(path), status->st_mode & 0555};
  return md5(file.content) == sum ? std::optional{std::move(file)} : std::nullopt;
}

// Packages switch their modules on with links, as from php/8.2/cli/conf.d to php/8.2/mods-available.
// NOLINTNEXTLINE(misc-no-recursion): it follows no link, and PATH_MAX bounds the depth.
void add_links(const std::string& folder, PackagedSettings& settings) {
  note_source(settings, folder);
  const Fd opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  if (!opened && !means_absent(errno)) throw_errno("open", folder);
  if (!opened || (stat_at("", AT_EMPTY_PATH, opened.get()).value().st_mode & S_IROTH) == 0) return;
  for (const FolderEntry& entry : list_opened_folder(opened, folder)) {
    const std::string path = folder + '/' + entry.name;
    if (entry.type == DT_DIR) add_links(path, settings);
    if (entry.type != DT_LNK) continue;
    std::error_code is_dangling;
    const std::string target = std::filesystem::canonical(path, is_dangling);
    if (is_dangling && !means_absent(is_dangling.value())) throw SystemError("follow " + path, is_dangling.value());
    if (is_within(target, "/usr") || std::ranges::binary_search(settings.files, target, {}, &View::File::path))
      settings.links.push_back({path, target});
  }
}

void add_further_file(const std::string& path, PackagedSettings& settings) {
  note_source(settings, path);
  const std::optional<struct stat> status = stat_at(path, 0);
  if (status && S_ISREG(status->st_mode) && (status->st_mode & S_IROTH) != 0)
    settings.files.push_back({path, read_if_readable(path)});
}

}  // namespace

PackagedSettings read_packaged_settings(const std::vector<std::string>& further_files) {
  PackagedSettings settings;
  for (const char* path : {dpkg_status, ucf_registry, ucf_checksums}) note_source(settings, path);
  Checksums shipped;
  add_conffiles(shipped);
  add_ucf_files(shipped);
  for (const std::string& path : further_files) shipped.erase(path);
  std::set<std::string> folders;
  for (const auto& entry : shipped) {
    const std::string& path = entry.first;
    const auto starts_it = [&](const char* start) { return path.starts_with(start); };
    if (!path.starts_with("/etc/") || std::ranges::any_of(skipped, starts_it)) continue;
    note_source(settings, path);
    std::optional<View::File> file = read_if_as_shipped(path, entry.second);
    if (!file) continue;
    settings.files.push_back(std::move(*file));
    if (const size_t end = path.find('/', 5); end != std::string::npos) folders.insert(path.substr(0, end));
  }
  for (const std::string& folder : folders) add_links(folder, settings);
  std::erase_if(settings.links,
                [&](const View::Link& link) { return std::ranges::count(further_files, link.path) != 0; });
  for (const std::string& path : further_files) add_further_file(path, settings);
  return settings;
}

}  // namespace postern
