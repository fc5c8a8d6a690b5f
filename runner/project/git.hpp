#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/process.hpp"

namespace postern {

// Runs git's commands on one repository.
class Git {
 public:
  using Arguments = std::vector<std::string>;
  static constexpr size_t max_output_bytes = size_t{1} << 30;
  static constexpr std::chrono::minutes timeout{30};

  struct Output {
    int status;
    std::string text;
    std::string errors;
  };

  // Git has ended by itself, and said that it failed.
  struct Failure : Error {
    using Error::Error;
  };

  Git() = default;
  Git(const Git&) = delete;
  Git& operator=(const Git&) = delete;
  virtual ~Git() = default;

  // Throws if git was killed or could not start, since that says nothing of the repository.
  virtual Output try_to_run(const Arguments& arguments, std::string_view input) const = 0;

  // What it prints. Throws with git's own words if it fails.
  std::string run(const Arguments& arguments, std::string_view input = {}) const;
  // The first line of that, or nothing if it fails.
  std::optional<std::string> ask(const Arguments& arguments) const;

 protected:
  // With these, git starts no program that a repository's configuration or hooks name, as long as the command
  // neither reads nor writes the work tree.
  static Arguments command_line(const std::string& git_folder, const Arguments& arguments);
  static std::vector<std::pair<std::string, std::string>> variables();
  static Output unless_cut_short(const Arguments& arguments, Output output);
};

// The system's git, outside any sandbox. It is never looked for on the PATH, to which a workload may have written.
class HostGit final : public Git {
 public:
  // Root writes to another user's repository as that user.
  enum class User { owner, caller };

  static bool is_installed();

  // `git_folder` may be relative to `folder`, in which git starts.
  explicit HostGit(std::string folder, std::string git_folder = ".git", User user = User::owner)
      : folder_(std::move(folder)), git_folder_(std::move(git_folder)), user_(user) {}

  Output try_to_run(const Arguments& arguments, std::string_view input) const override;
  // Like run(), with a file or pipe as the input.
  std::string run_on(const Arguments& arguments, const Fd& input) const;
  Child start(const Arguments& arguments, const Fd& input, const Fd& output, const Fd& errors) const;

 private:
  Output finish(const Arguments& arguments, const Fd& input) const;

  std::string folder_;
  std::string git_folder_;
  User user_;
};

// The pieces that end in a NUL, as git prints them under -z.
std::vector<std::string_view> split_at_nuls(std::string_view text);

}  // namespace postern
