#include <sys/stat.h>
#include <unistd.h>

#include "base/privilege.hpp"
#include "tests/support/programs.hpp"

namespace postern::test {
namespace {

uid_t owner_of(const std::string& path) {
  struct stat status {};
  checked(::stat(path.c_str(), &status), "inspect", path);
  return status.st_uid;
}

const std::string git = "git -c user.name=test -c user.email=test@example.test ";

}  // namespace

TEST_CASE("the workspace is writable, and what is made there belongs to its owner") {
  const TempFolder folder;
  folder.write("old", "old\n");
  for (const uid_t owner : is_host_root() ? std::vector<uid_t>{0, 4321} : std::vector<uid_t>{::getuid()}) {
    REQUIRE(shell("rm -f new; chown -R " + std::to_string(owner) + " .", folder.path()).status == 0);
    CHECK(sandboxed({"--workspace", folder.path()}, "pwd; echo more >>old; echo new >new").out == "/workspace\n");
    CHECK(owner_of(folder / "new") == owner);
    CHECK(owner_of(folder / "old") == owner);
  }
}

TEST_CASE("--ro and --rw appear at the same path, and nest") {
  const TempFolder folder;
  folder.write("rw/ro/file", "seen\n");
  folder.write("single", "single\n");
  folder.write("unshared", "");
  const Ran ran = shell(R"(
    ln -s rw alias
    postern run --ro rw/ro --rw "$PWD/alias" --ro single -- sh -ec "cd $PWD; cat alias/ro/file single; touch rw/new
      if touch rw/ro/new || touch single || test -e unshared; then exit 1; fi"
    postern run --workspace rw --ro rw/ro -- sh -ec 'touch second; ! touch ro/new')",
                        folder.path());
  CHECK_MESSAGE(ran.status == 0, ran.err);
  CHECK(ran.out == "seen\nsingle\n");
  CHECK(exists(folder / "rw/new"));
}

TEST_CASE("what cannot be shared safely is refused by name") {
  const TempFolder folder;
  REQUIRE(shell("mkfifo pipe; ln -s /proc kernel", folder.path()).status == 0);
  for (const std::string& path :
       {"/"s, "/dev/null"s, "/sys"s, folder / "kernel", folder / "pipe", folder / "none"}) {
    const Ran ran = sandboxed({"--ro", path}, "echo ran");
    CHECK(ran.status == 125);
    CHECK(ran.err == Has{"bad_request: "});
  }
}

TEST_CASE("git works in a shared repository, but nothing that the owner's git would run can be changed") {
  const TempFolder folder;
  REQUIRE(shell("git init -q .; git init -q nested; rm -r .git/hooks; ls -A .git >before", folder.path()).status ==
          0);
  const Ran ran = sandboxed({"--workspace", folder.path()},
                            "echo a >a; git add a; " + git + R"(commit -qm inside; git gc -q; git checkout -qb other
    for attempt in 'git config core.fsmonitor evil' 'touch .git/hooks/pre-commit' 'mv .git .old' 'echo /tmp >.git/commondir' \
        'echo x >.git/config.worktree' 'touch nested/.git/hooks/x'; do
      if sh -c "$attempt" 2>/dev/null; then echo "$attempt"; fi
    done)");
  CHECK_MESSAGE(ran.status == 0, ran.err);
  CHECK(ran.out == "");
  CHECK(shell("git log --format=%s; ls .git | grep -c -e commondir -e worktree || true", folder.path()).out ==
        "inside\n0\n");
  CHECK(sandboxed({"--workspace", folder.path(), "--git-writable"}, "git config some.key value").status == 0);

  REQUIRE(shell("rmdir .git/hooks; ln -s ../scripts .git/hooks", folder.path()).status == 0);
  CHECK(sandboxed({"--workspace", folder.path()}, "true").err == Has{"--git-writable"});
}

TEST_CASE("a repository stays guarded when another run on it ends") {
  const TempFolder folder;
  REQUIRE(shell("git init -q .", folder.path()).status == 0);
  Running longer{{postern_program(), "run", "--workspace", folder.path(), "--", "sh", "-c",
                  "echo up; cat; echo /tmp >.git/commondir"}};
  longer.await_out("up");
  CHECK(sandboxed({"--workspace", folder.path()}, "git status").status == 0);
  CHECK(longer.finish().err == Has{"Read-only"});
}

TEST_CASE("a workload cannot edit the allowlist or the log, nor redirect the evidence") {
  const TempFolder folder;
  folder.write("shared/list", "a.test\n");
  folder.write("victim", "intact\n");
  const Strings flags{"--workspace", folder / "shared",        "--allowlist", folder / "shared/list",
                      "--evidence",  folder / "shared/result", "--audit"};
  const Ran ran =
      sandboxed(flags + Strings{folder / "shared/audit"},
                "for file in list audit; do if echo '*' >>$file || rm $file; then echo $file; fi; done\n"
                "fails ln -sf ../victim result; ln -s ../victim next-audit");
  CHECK(ran.out == "");
  CHECK(field(folder.read("shared/result"), "/outcome") == "exited");
  CHECK(sandboxed(flags + Strings{folder / "shared/next-audit"}, "curl -s a.test").err == Has{"symbolic link"});
  CHECK(folder.read("victim") == "intact\n");
}

TEST_CASE("a program outside the sandbox's view gets an error that names the flag, which then works") {
  const TempFolder folder;
  folder.write("tools/bin/mine", "#!/bin/sh\necho found\n");
  REQUIRE(shell("chmod 755 tools/bin/mine", folder.path()).status == 0);
  const Strings path{"PATH=" + folder / "tools/bin"};
  const Ran ran = run_postern({"run", "--", "mine"}, path);
  CHECK(ran.status == 127);
  CHECK(ran.err == Has{"--ro " + folder / "tools\n"});
  CHECK(run_postern({"run", "--ro", folder / "tools", "--", "mine"}, path).out == "found\n");
}

TEST_CASE("a link that one run leaves does not steer the next run's paths") {
  const TempFolder folder;
  folder.write("outside/file", "intact\n");
  folder.write("shared/cache/file", "");
  for (const std::string flag : {"--rw", "--ro", "--evidence", "--audit", "--allowlist", "--learn"}) {
    const Strings flags{"--workspace", folder / "shared", flag, folder / "shared/cache/file"};
    if (flag == "--rw") {
      CHECK(sandboxed(flags, "true").status == 0);
      REQUIRE(sandboxed({"--workspace", folder / "shared"}, "rm -r cache; ln -s ../outside cache").status == 0);
    }
    CHECK(sandboxed(flags, "true").err == Has{"cache\" is a symbolic link"});
  }
  CHECK(folder.read("outside/file") == "intact\n");
}

TEST_CASE("presets and records cannot be swapped by moving their folder") {
  const TempFolder folder;
  folder.write("a/presets/mine.txt", "a.test\n");
  folder.write("out/other", "");
  const Ran ran = sandboxed({"--workspace", folder.path(), "--presets", folder / "a/presets", "--allow", "@mine",
                             "--evidence", folder / "out/result"},
                            "touch out/other; fails tee -a a/presets/mine.txt; fails mv a b; fails mv a/presets "
                            "a/b; fails mv out old; fails rm out/result");
  CHECK_MESSAGE(ran.status == 0, ran.err);
  run_postern({"run", "--evidence", folder / "out/result", "--memory", "lots", "--", "true"});
  CHECK(field(folder.read("out/result"), "/error/code") == "bad_request");
}

TEST_CASE("a workspace that is also given to --ro is read-only under both its names") {
  const TempFolder folder;
  CHECK(sandboxed({"--workspace", folder.path()}, "touch " + folder / "written").status == 0);
  const Ran ran = sandboxed({"--workspace", folder.path(), "--ro", folder.path()},
                            "test -e written; fails touch a; fails touch " + folder / "b");
  CHECK_MESSAGE(ran.status == 0, ran.err);
}

TEST_CASE("breaking a repository takes no guard off it") {
  const TempFolder folder;
  REQUIRE(shell("git init -q .", folder.path()).status == 0);
  const Strings shared{"--workspace", folder.path()};
  REQUIRE(sandboxed(shared, "cd .git; mv HEAD H; mv objects o; mv refs r").status == 0);
  CHECK(sandboxed(shared, "cd .git; fails touch hooks/x; mv H HEAD; mv o objects; mv r refs").status == 0);

  const Ran ran = sandboxed(shared, "cp -r .git/HEAD .git/objects .git/refs .; : >.git/HEAD");
  CHECK(ran.err == Has{"repository_planted: "});
  CHECK(shell("git rev-parse --git-dir", folder.path()).status != 0);
}

TEST_CASE("a read-only share cannot be replaced by moving a folder above it") {
  const TempFolder folder;
  folder.write("a/b/file", "kept");
  folder.write("other/file", "");
  const Ran ran = sandboxed({"--workspace", folder.path(), "--ro", folder / "a/b"},
                            "mv other moved; mv moved a/; fails mv a away; fails mv a/b a/c");
  CHECK_MESSAGE(ran.status == 0, ran.err);
  CHECK(folder.read("a/b/file") == "kept");
}

}  // namespace postern::test
