#include "runner/attest/review_digest.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "base/hash.hpp"
#include "base/text.hpp"
#include "runner/view/mounts.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {
namespace {

namespace json = boost::json;

constexpr size_t max_listed_files = 10'000;
constexpr uint64_t max_read_bytes = uint64_t{16} << 30;  // A sparse file costs a workload nothing.

bool is_in_git_folder(const std::string& path) { return std::ranges::any_of(split(path, "/"), is_dot_git); }

class ReviewDigest {
 public:
  // Only the project's own files are listed. Commits count through the files of the repository that hold them.
  void add(const ReviewLayer& layer, const FileChange& change, bool is_project) {
    const std::string path = is_project ? change.path : join_path(layer.folder, change.path);
    const std::string content = change.review.has_content() ? digest_content(layer, change) : "";
    const off_t size = change.review.has_content() ? change.review.size : 0;
    all_.add(fmt::format("{:o} {} {} {}", change.review.mode, size, content.empty() ? "-" : content, path) + '\0');

    if (change.review ? change.review.is_folder() : change.host.is_folder()) return;
    if (!is_project || is_in_git_folder(path)) return void(++repository_files_);
    if (++files_ > max_listed_files) return;
    json::object entry{{"path", path}, {"change", change.host ? "modified" : "added"}};
    if (change.review) {
      entry["mode"] = fmt::format("{:o}", change.review.mode);
      entry["size"] = size;
      entry["sha256"] = content.empty() ? json::value() : json::value(content);
    } else {
      entry["change"] = "removed";
    }
    listed_.push_back(std::move(entry));
  }

  json::object describe(const Review& review) {
    return {{"id", review.id()},
            {"project", review.project()},
            {"sha256", all_.digest()},
            {"changedFiles", files_},
            {"changedRepositoryFiles", repository_files_},
            {"unreadFiles", unread_files_},
            {"files", std::move(listed_)}};
  }

 private:
  // Empty if the file does not fit in what is left to read.
  std::string digest_content(const ReviewLayer& layer, const FileChange& change) {
    if (S_ISLNK(change.review.mode)) return sha256(read_content(layer.upper, change.path, change.review, PATH_MAX));
    if (static_cast<uint64_t>(change.review.size) > max_read_bytes - read_bytes_) {
      ++unread_files_;
      return {};
    }
    read_bytes_ += change.review.size;
    return sha256_of_opened_file(open_beneath(layer.upper, change.path, O_RDONLY | O_NONBLOCK).get(), change.path);
  }

  Sha256 all_;
  json::array listed_;
  uint64_t files_ = 0;
  uint64_t repository_files_ = 0;
  uint64_t unread_files_ = 0;
  uint64_t read_bytes_ = 0;
};

}  // namespace

json::object digest_review(Review& review) {
  ReviewDigest digest;
  const std::vector<ReviewLayer> layers = review.read_layers();
  const ReviewRecord& record = review.record();
  for (size_t i = 0; i < layers.size(); ++i) {
    for (const FileChange& change : find_file_changes(layers[i], record.originals[i], record.is_half_applied))
      digest.add(layers[i], change, i == 0);
  }
  return digest.describe(review);
}

}  // namespace postern
