#pragma once

#include <set>

#include "runner/changes/file_changes.hpp"
#include "runner/review/git_state.hpp"
#include "runner/spec/spec.hpp"

namespace postern {

// What is stored of a review, beside its layers.
struct ReviewRecord {
  std::vector<std::string>
      folders;  // Those that have a layer: the project, and its repository if that lies outside.
  std::vector<Originals> originals;  // For each of them.
  std::string runtime;
  int64_t run_began = 0;  // The last one, in nanoseconds since 1970.
  bool is_half_applied = false;
  std::set<std::string> own_files{"postern.toml"};  // The project's that hold its runs' settings, rules or records.

  // The project's repository when the review began. The folder is empty if it had none.
  std::string git_folder;
  GitState git;
  std::string git_config;
};

// The changes that runs under --review have made to a project, and that are not yet applied or discarded.
class Review {
 public:
  enum class Access { read, change };

  struct Summary {
    std::string id;
    std::string project;
  };
  static std::vector<Summary> list();

  // Begins it, unless it exists. Throws if it is another project's, or a run or an apply has it.
  static Review for_run(const std::string& id, const std::string& project, const std::string& runtime);

  // Throws if there is none or, unless it is only to be read, if a run or an apply has it.
  Review(std::string id, Access access);

  const std::string& id() const { return id_; }
  const std::string& folder() const { return folder_; }
  const ReviewRecord& record() const { return record_; }
  const std::string& project() const { return record_.folders.at(0); }
  bool is_new() const { return is_new_; }
  bool has_empty_layers() const;

  void add_layers_to(SandboxSpec& spec) const;

  // It needs no record that can be read. Throws as the constructor does.
  static void discard(const std::string& id);
  void discard();

  // These two need namespace privilege. Reading the layers notes what the last run has touched.
  std::vector<ReviewLayer> read_layers();
  void note_start_of_run(const SandboxSpec& spec);

  void note_half_applied(bool is_half_applied);

 private:
  std::string layer_folder(size_t index) const { return folder_ + '/' + std::to_string(index); }

  std::string id_;
  std::string folder_;
  Fd lock_;  // None if it is only read.
  ReviewRecord record_;
  bool is_new_ = false;
};

}  // namespace postern
