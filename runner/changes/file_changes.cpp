#include "runner/changes/file_changes.hpp"

#include <algorithm>

#include "base/file.hpp"
#include "base/hash.hpp"

namespace postern {
namespace {

// Past these, a file is known by its inode and its time alone.
constexpr size_t max_digested_file_bytes = size_t{16} << 20;
constexpr size_t max_digests_per_run = 5000;

bool has_same_mode(const Entry& one, const Entry& other) {
  return ((one.mode ^ other.mode) & (S_IFMT | 0777)) == 0;
}

std::string digest_of(const Fd& side, const std::string& path, const Entry& entry) {
  if (!entry.has_content() || static_cast<size_t>(entry.size) > max_digested_file_bytes) return {};
  return sha256(read_content(side, path, entry, 2 * max_digested_file_bytes));
}

bool is_like_original(const Fd& side, const std::string& path, const Entry& entry, const Original& original) {
  return has_same_mode(entry, original.entry) && entry.size == original.entry.size && !original.digest.empty() &&
         digest_of(side, path, entry) == original.digest;
}

bool host_has_original(const ReviewLayer& layer, const Touched& touched, const Original& original) {
  if (!original.is_known || touched.is_mount_point) return false;
  // What the host has changed within a folder is a conflict of its own.
  if (touched.host.is_folder()) return original.entry.is_folder() && touched.host.inode == original.entry.inode;
  return touched.host == original.entry || is_like_original(layer.host, touched.path, touched.host, original);
}

// A file is in the layer once it has been opened for writing, and a folder once something in it has changed.
bool is_change(const ReviewLayer& layer, const Touched& touched, const Original& original) {
  if (touched.host.is_folder() && touched.review.is_folder()) {
    return touched.is_mount_point ||
           (original.entry.is_folder() && !has_same_mode(touched.review, original.entry) &&
            !has_same_mode(touched.review, touched.host));
  }
  const bool gains_set_id = S_ISREG(touched.review.mode) && (touched.review.mode & ~touched.host.mode & 06000) != 0;
  if (touched.host.has_content() && has_same_mode(touched.host, touched.review) && has_same_content(layer, touched))
    return gains_set_id;
  return !is_like_original(layer.upper, touched.path, touched.review, original);
}

// The files in a folder keep their old times when it is moved. Its own two times then differ, until something in it
// is added or removed. Where the review would remove all that is in it, any change counts.
bool may_have_moved_in(const Touched& touched, int64_t run_began) {
  return touched.host.is_folder() && touched.host.changed >= run_began &&
         (touched.hides_host || touched.host.changed != touched.host_modified);
}

}  // namespace

bool note_originals(const ReviewLayer& layer, int64_t run_began, Originals& originals) {
  const size_t known_before = originals.size();
  size_t digests = 0;
  std::string moved_folder;
  for (const Touched& touched : layer.touched) {
    const bool is_in_moved_folder = !moved_folder.empty() && is_within(touched.path, moved_folder);
    if (!is_in_moved_folder && may_have_moved_in(touched, run_began)) moved_folder = touched.path;
    if (originals.contains(touched.path)) continue;
    const bool stays_folder = touched.host.is_folder() && touched.review.is_folder();
    const bool was_there = touched.host.changed < run_began && !is_in_moved_folder;
    Original original{stays_folder || !touched.host || was_there, touched.host};
    const bool is_worth_digest =
        touched.path.find("node_modules/") == std::string::npos && touched.host.has_content();
    if (original.is_known && is_worth_digest && ++digests <= max_digests_per_run)
      original.digest = digest_of(layer.host, touched.path, touched.host);
    originals.emplace(touched.path, std::move(original));
  }
  return originals.size() > known_before;
}

std::vector<FileChange> find_file_changes(const ReviewLayer& layer, const Originals& originals,
                                          bool is_half_applied) {
  std::vector<FileChange> changes;
  // Backwards, so that it is known whether anything has changed within a folder.
  for (auto touched = layer.touched.rbegin(); touched != layer.touched.rend(); ++touched) {
    const Original& original = originals.at(touched->path);
    const bool host_has_lost_folder =
        touched->review.is_folder() && original.entry.is_folder() && !touched->host.is_folder();
    const bool holds_change = !changes.empty() && is_within(changes.back().path, touched->path);
    if (host_has_lost_folder ? !holds_change : !is_change(layer, *touched, original)) continue;
    // After a loss of power, a file that was just written may be empty.
    const bool is_empty = S_ISREG(touched->host.mode) && touched->host.size == 0;
    const bool may_be_absent =
        touched->host ? is_empty && is_half_applied : is_half_applied || host_has_lost_folder;
    changes.push_back({*touched, !may_be_absent && !host_has_original(layer, *touched, original)});
  }
  std::ranges::reverse(changes);
  return changes;
}

}  // namespace postern
