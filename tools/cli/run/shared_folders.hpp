#pragma once

#include "runner/project/tracked_files.hpp"
#include "runner/review/review.hpp"
#include "tools/cli/run/options.hpp"

namespace postern {

// What `run` does about the caller's folders before and after the sandbox: the project's home, the review, what is
// hidden, and what the workload has changed. `options` must outlive it.
class SharedFolders {
 public:
  // Takes the home and the review, and puts the review's layers in the spec.
  explicit SharedFolders(RunOptions& options);
  SharedFolders(const SharedFolders&) = delete;
  SharedFolders& operator=(const SharedFolders&) = delete;
  // A review that no workload has run in is removed.
  ~SharedFolders();

  // Puts what is hidden in the spec. It needs namespace privilege.
  void prepare_launch();
  void note_start();

  // Adds to the result's notes. Call it once the workload is gone.
  void note_end(RunResult& result);

 private:
  void warn_of_history(Clock::duration patience);
  std::vector<std::string> describe_review();
  void attest_review(Attestation& attestation);
  std::vector<std::string> find_autorun_files(const std::string& folder) const;

  RunOptions& options_;
  Fd home_;
  std::optional<Review> review_;
  std::optional<HiddenInGit> hidden_in_git_;
  std::chrono::system_clock::time_point launched_;
  bool has_started_ = false;
};

}  // namespace postern
