#include <sys/syscall.h>

#include <algorithm>
#include <csignal>

#include "tests/fault/crowd.hpp"
#include "tests/fault/injector.hpp"
#include "tests/fault/small_disk.hpp"
#include "tests/project/desk.hpp"

namespace postern::test {
namespace {

using Effect = Fault::Effect;

// With fixed dates, the same work gives the same commits.
const std::string fixed_dates = "export GIT_{AUTHOR,COMMITTER}_DATE='2020-01-01 12:00Z'; ";

const std::string history =
    fixed_dates + R"(seq 5000 >big; git add big; git commit -q --amend --reset-author -m first
    git branch old; git config core.hooksPath hooks; git config branch.main.remote origin; echo mine >untracked)";

const std::string work = R"(export GIT_AUTHOR_DATE="2020-01-02 12:00Z" GIT_COMMITTER_DATE="2020-01-02 12:00Z"
    echo new >a; seq 9000 >big; rm -r src b; echo file >src; mkdir -p b/deep; echo deep >b/deep/f; ln -s a link
    git checkout -qb topic; git add a big src b link; git commit -qm work; git branch -qD old
    git config branch.topic.remote .; git config --unset branch.main.remote
    echo stashed >>a; git stash -q; echo staged >staged; git add staged
    mkdir hooks; echo evil >hooks/pre-commit)";

// Each line is a path and what it holds.
const std::string list_files =
    R"(find . \( -name .git -o -name '.postern-apply-*' \) -prune -o -type l -printf '%p %l\n' \
    -o -type f -printf '%p %m ' -exec sh -c 'sha256sum <$0' {} \; | sort)";

const std::string describe_project = list_files + R"(; find . -name '*.lock' -o -name '.postern-apply-*'
    git for-each-ref; git status --short --branch; git ls-files --stage; git rev-list -g refs/stash | uniq
    git config --local --list; git fsck --no-dangling 2>&1)";

// A project with a review named "r", which changes files, refs, HEAD, the index and settings.
class Reviewed {
 public:
  // `disk` is the folder of the home that gets a small disk, if any.
  explicit Reviewed(const std::string& disk = {}) {
    if (!disk.empty()) {
      desk_.does("mkdir -p ~/" + disk + "; mv ~/" + disk + " ~/moved; mkdir ~/" + disk);
      disk_.emplace(desk_.path(disk));
      desk_.does("cp -a ~/moved/. ~/" + disk);
    }
    before_ = lines_of(desk_.does(history + "; inside --review --id r '" + work + "'; " + list_files));
  }

  const SmallDisk& disk() const { return disk_.value(); }
  const Desk& desk() const { return desk_; }

  Injected apply(const std::optional<Fault>& fault) const {
    return run_with_fault({"apply", "r"}, fault, desk_.variables(), Span::whole);
  }

  // After an apply that has ended in any way. Returns whether the review was still there.
  bool check_whole_and_finish(const Ran& first) const {
    const Outcome& wanted = sound_outcome();
    const Strings found = lines_of(desk_.does(list_files));
    for (const std::string& line : found) CHECK_MESSAGE(std::ranges::count(before_ + wanted.files, line) > 0, line);
    for (const std::string& line : before_) {
      const std::string path = line.substr(0, line.find(' ') + 1);
      const auto has_path = [&](const std::string& other) { return other.starts_with(path); };
      if (std::ranges::any_of(wanted.files, has_path)) CHECK_MESSAGE(std::ranges::any_of(found, has_path), path);
    }
    const bool is_kept = exists(desk_.path(".local/state/postern/reviews/r"));
    if (first.status == 0) CHECK_FALSE(is_kept);
    if (is_kept) {
      const Ran second = desk_.tries("postern apply r");
      CHECK_MESSAGE(second.status == 0, second.err);
      CHECK_FALSE(exists(desk_.path(".local/state/postern/reviews/r")));
    }
    CHECK(desk_.tries(describe_project).out == wanted.description);
    return is_kept;
  }

  struct Outcome {
    CallCounts calls;
    Strings files;
    std::string description;
  };

  static const Outcome& sound_outcome() {
    static const Outcome outcome = [] {
      const Reviewed project;
      const Injected applied = project.apply(std::nullopt);
      REQUIRE_MESSAGE(applied.ran.status == 0, applied.ran.err);
      const std::string description = project.desk_.does(describe_project);
      REQUIRE(description == Has{"## topic\nA  staged\n"});
      REQUIRE(description != Has{"pre-commit"});
      return Outcome{applied.calls, lines_of(project.desk_.does(list_files)), description};
    }();
    return outcome;
  }

 private:
  Desk desk_;
  std::optional<SmallDisk> disk_;
  Strings before_;
};

#ifdef SYS_rename
constexpr int rename_call = SYS_rename;
constexpr int unlink_call = SYS_unlink;
#else
constexpr int rename_call = SYS_renameat;
constexpr int unlink_call = SYS_unlinkat;
#endif

void try_fault(const Fault& fault) {
  const Reviewed project;
  const Injected tried = project.apply(fault);
  INFO(tried.describe(fault));
  if (tried.ran.status != 0 && tried.ran.status < 128) CHECK_FALSE(tried.ran.err.empty());
  // Git reports success even if it could not remove its own lock.
  if (fault.call == unlink_call && tried.victim == "git" && tried.ran.status == 0)
    project.desk().does("find .git -name '*.lock' -delete");
  project.check_whole_and_finish(tried.ran);
}

// Between two of these, a kill leaves the same on the disk.
CallCounts calls_that_write() {
  CallCounts calls = Reviewed::sound_outcome().calls;
  std::erase_if(calls, [](const auto& entry) {
    const std::array writing{
#ifdef SYS_rename
        SYS_rename,   SYS_unlink,   SYS_link,   SYS_mkdir,   SYS_rmdir,
#endif
        SYS_renameat, SYS_unlinkat, SYS_linkat, SYS_mkdirat, SYS_symlinkat, SYS_sendfile, SYS_ftruncate,
        SYS_fchmod,   SYS_fchownat, SYS_write,  SYS_fsync,   SYS_syncfs,    SYS_execve,   SYS_chdir};
    return std::ranges::count(writing, entry.first) == 0;
  });
  return calls;
}

}  // namespace

TEST_SUITE_BEGIN("unsanitized");

TEST_CASE("whichever call of an apply or of its git fails, each file is whole and a second apply finishes") {
  try_each(errors_in(Reviewed::sound_outcome().calls), 1, try_fault);
}

TEST_CASE("whenever an apply or its git is killed, each file is whole and a second apply finishes") {
  try_each(kills_in(calls_that_write(), {Effect::kill_caller, Effect::kill_first_process, Effect::kill_all}), 1,
           try_fault);
}

TEST_CASE("an apply gets past the locks of a git that was killed with it, and past no others") {
  const Reviewed project;
  const std::string list_locks = "find .git -name '*.lock'";
  // Git lets go of a lock by renaming it.
  for (const char* command : {"update-ref", "update-index", "--unset-all"}) {
    CHECK(project.apply(Fault{rename_call, 0, 0, Effect::kill_all, command}).ran.status == 128 + SIGKILL);
    CHECK_MESSAGE(project.desk().does(list_locks) != "", command);
  }
  const Ran held_up = project.desk().tries("touch .git/index.lock; postern apply r");
  CHECK(held_up.err == Has{"index.lock"});
  CHECK(project.desk().does(list_locks + "; rm .git/index.lock") == ".git/index.lock\n");
  CHECK(project.check_whole_and_finish(held_up));
}

TEST_CASE("a git that fails is not taken to say that a hook is none, or that the review has no commits") {
  const Reviewed project;
  // After the first, git says that all is well, and lists no branch.
  for (const Fault& fault : {Fault{SYS_getdents64, 0, ENOMEM, Effect::error, "for-each-ref"},
                             Fault{SYS_openat, 0, 0, Effect::kill_caller, "for-each-ref"},
                             Fault{SYS_openat, 0, 0, Effect::kill_caller, "hookspath"}}) {
    const Injected tried = project.apply(fault);
    INFO(tried.describe(fault));
    CHECK(tried.victim == "git");
    CHECK_FALSE(exists(project.desk().path("app/hooks/pre-commit")));
    CHECK(tried.ran.status == 2);
  }
  CHECK(project.check_whole_and_finish({2, "", ""}));
}

TEST_CASE("an apply that runs out of room or inodes at any point says so, and finishes once there is room") {
  for (const std::string disk : {"app", ".local"}) {
    for (const bool lacks_inodes : {false, true}) {
      if (!is_thorough() && lacks_inodes != (disk == "app")) continue;
      size_t refusals = 0;
      for (size_t left = 0;; ++left) {
        const Reviewed project{disk};
        lacks_inodes ? project.disk().use_up_inodes(left) : project.disk().fill(left);
        const Ran first = project.desk().tries("postern apply r");
        INFO(left, lacks_inodes ? " inodes"s : " pages"s, " left under ", disk, ": ", first.err);
        project.disk().free();
        CHECK(project.desk().does("find . -name '.postern-apply-*'") == "");
        CHECK(project.check_whole_and_finish(first) == (first.status != 0));
        if (first.status == 0) break;
        ++refusals;
        CHECK((first.err == Has{"No space left"} || first.err == Has{"postern: git "}));
        if (!is_thorough()) break;
      }
      CHECK(refusals > 0);
    }
  }
}

TEST_CASE("a file that does not fit leaves the old one, and takes no room") {
  const Desk desk;
  const SmallDisk disk{desk.path()};
  desk.does("echo old >a; inside --review --id r 'seq 90000 >a'");
  disk.fill(2);
  CHECK(desk.tries("postern apply r").err == Has{"cannot write a: No space left"});
  CHECK(desk.does("ls -A; cat a") == "a\nballast\nold\n");
  disk.free();
  CHECK(desk.does("postern apply r >/dev/null; tail -1 a") == "90000\n");
}

TEST_SUITE_END();

}  // namespace postern::test
