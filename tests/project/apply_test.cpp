#include "base/privilege.hpp"
#include "tests/project/desk.hpp"

namespace postern::test {

namespace {

const std::string state_of_git =
    "git log --all --format='%s%d' --topo-order | sort; git status --short --branch; git fsck --no-dangling; ";
const std::string state_of_files =
    "find . -name .git -prune -o -printf '%p %y %m %l %U\\n' | sort; grep -r --exclude-dir=.git '' . | sort";

}  // namespace

TEST_CASE("apply leaves the project as if the work had been done in it" * doctest::test_suite("runtimes")) {
  const Desk desk;
  desk.does(
      "mkdir -p gone/deep swap anew; touch gone/deep/f swap/f anew/old file; ln -s a link; git add .; git commit "
      "-qm more\n"
      "git branch old; git tag v0; cp -a . ../twin");
  const std::string work =
      R"sh(echo more >>a; chmod 755 b; chmod 700 src; git rm -rq gone; git commit -qam second; git checkout -qb topic
      rm -r swap file link anew; echo now a file >swap; mkdir file anew empty; touch file/f anew/new; ln -s b link; git add -A; git commit -qm third
      git tag -am note v1; git branch -qD old; git tag -d v0 >/dev/null; git config branch.topic.merge refs/heads/main; git gc -q
      echo stashed >>a; git stash -q; echo staged >staged; git add staged; echo unstaged >>staged; printf x >"$(printf "\377 %%0A")"
      mkdir -p locked/in; echo f >locked/in/f; chmod 500 locked/in locked)sh";
  desk.does("inside --review --id r '" + work + "'; postern apply r");
  const std::string state =
      state_of_git + "git stash list --format=%gd; git config branch.topic.merge; " + state_of_files;
  const auto without_hashes = [&](const std::string& script) {
    return desk.does("{ " + script + "; } | sed -E 's/[0-9a-f]{7} //'");
  };
  CHECK(without_hashes(state) == without_hashes("cd ../twin; " + work + "; " + state));
}

TEST_CASE("apply leaves behind hooks, setuid bits and settings that run a program, and says so") {
  const Desk desk;
  desk.does(
      R"sh(mkdir hooks; git config include.path ../team.config; git config core.hooksPath hooks; cp a tool; chmod 4755 tool; echo >postern.toml
      echo a.test >list; postern trust; inside --review --id r --allowlist list 'evil="touch '$HOME'/ran"; script() { printf "#!/bin/sh\n$evil\n" >$1; chmod +x $1; }
      echo work >>a; git commit -qam work; mv tool renamed; echo "allow = [\"*\"]" >postern.toml; echo "*" >list; mkfifo pipe
      git init -q nested; git -C nested commit -q --allow-empty -m n; git clone -q --bare nested bare; git replace HEAD HEAD~
      for folder in .git nested/.git bare; do
        script $folder/hooks/post-commit; echo /elsewhere >$folder/objects/info/alternates
        for key in core.fsmonitor core.pager alias.x filter.x.clean remote.x.url; do git config -f $folder/config $key "!$evil"; done
      done
      script hooks/post-commit; git config -f team.config core.fsmonitor "$evil"; git config color.ui never
      mkdir pointer linked src/objects src/refs; echo gitdir: ../bare >pointer/.git; ln -s ../bare linked/.git; cp bare/HEAD bare/config src')sh");
  const std::string said = desk.does("postern apply r");
  for (const std::string piece :
       {".git/hooks/post-commit: it is a git hook", "bare/hooks/post-commit", "the git setting core.pager",
        "  hooks/post-commit", "nested/.git/config: only its setting core.fsmonitor", "renamed: only its setuid",
        "team.config", "pointer/.git", "linked/.git", "src/HEAD", "postern.toml",
        "list: ", "pipe: ", "refs/replace/", "alternates"})
    CHECK(said == Has{piece});
  CHECK(desk.does("grep -rl -e \"touch $HOME\" -e /elsewhere . || true; find . -perm /6000 -type f -o -type p -o "
                  "-type l")
            .empty());
  CHECK(desk.does("git commit -q --allow-empty -m x; git -C nested commit -q --allow-empty -m x; git -C src status "
                  ">/dev/null; fails test -e ~/ran\n"
                  "git log --format=%s; git -C bare log --format=%s; git config color.ui; cat list; inside true") ==
        "x\nwork\nfirst\nn\nnever\na.test\n");
}

TEST_CASE("a repository that the review has removed or replaced stays as it is") {
  for (const std::string work : {"rm -rf .git", "rm -rf .git; git init -q; git commit -q --allow-empty -m other",
                                 "rm -rf .git; ln -s src .git", "rm -rf .git/objects"}) {
    CAPTURE(work);
    const Desk desk;
    const std::string before = desk.does("git init -q src/lib; cd .git; snapshot");
    CHECK(desk.does("inside --review --id r 'echo new >a; rm -rf src; " + work + "'; postern apply r") ==
          Has{"yours stays as it is"});
    CHECK(desk.does("cd .git; snapshot") == before);
    CHECK(desk.does("cat a; ls src; git -C src/lib status --short") == "new\nlib\n");
  }
}

TEST_CASE("a review stays after apply if it has commits or a merge that were left behind, and not otherwise") {
  const std::string replace = "rm -rf .git; git init -q; git commit -q --allow-empty -m other";
  const std::string merge =
      "git checkout -qb t; echo t >b; git commit -qam t; git checkout -q -; git merge -q --no-ff --no-commit t";
  struct Case {
    std::string folder, work, asked, answer;
  };
  for (const Case& each : std::vector<Case>{{"app", replace, "git log --format=%s", "other\n"},
                                            {"side", replace, "git log --format=%s", "other\n"},
                                            {"app", merge, "git log -1 --format=%s MERGE_HEAD", "t\n"},
                                            {"app", "rm -rf .git", "", ""}}) {
    INFO(each.work, " in ", each.folder);
    const Desk desk;
    const std::string enter = "cd ~/" + each.folder + "; ";
    desk.does("git worktree add -q ../side; " + enter + "inside --review --id r 'echo new >a; " + each.work + "'");
    const Ran applied = desk.tries("postern apply r");
    CHECK(applied.status == 0);
    CHECK(desk.does(enter + "cat a; git log --format=%s") == "new\nfirst\n");
    CHECK(desk.tries("postern ps | grep '^r '").status == (each.asked.empty() ? 1 : 0));
    if (each.asked.empty()) continue;
    CHECK(applied.err == Has{"the review stays"});
    CHECK(desk.does(enter + "inside --review --id r '" + each.asked + "'") == each.answer);
  }
}

TEST_CASE("what the host runs through a link is flagged, and left behind if git runs it") {
  const Desk desk;
  desk.does(
      R"sh(mkdir tools scripts editor; touch tools/{check,env,plain}; ln -s tools by-link; ln -s editor/ .vscode; ln -s .zshrc .zshrc; ln -s by-link/env .envrc
      ln -s ../../tools/check .git/hooks/pre-commit; ln -s ../../tools/later .git/hooks/pre-push
      git init -q lib; rm -r lib/.git/hooks; ln -s ../../scripts lib/.git/hooks
      inside --review --id r 'echo r | tee tools/check tools/later tools/env tools/plain scripts/pre-commit editor/tasks.json')sh");
  const std::string shown = desk.does("postern diff r");
  CHECK(shown == Has{"read them first:\n  editor/tasks.json\n  tools/env\n\n"});
  for (const std::string hook : {"tools/check", "tools/later", "scripts/pre-commit"})
    CHECK(shown == Has{"  " + hook + ": "});
  CHECK(desk.does("postern apply r >/dev/null; grep -rl r tools scripts editor | sort") ==
        "editor/tasks.json\ntools/env\ntools/plain\n");
}

TEST_CASE("source folders with the names of a repository's parts are applied, but cannot be made one in steps") {
  const Desk desk;
  desk.does(
      "mkdir -p src/{config,objects,refs}; inside --review --id r 'echo r | tee src/config/a src/refs/a; mkdir -p "
      "new/objects new/refs; "
      "git config -f new/config core.fsmonitor evil'; postern apply r");
  CHECK(desk.does("cat src/config/a src/refs/a") == "r\nr\n");
  CHECK(desk.does("inside --review --id r 'cp .git/HEAD new'; postern apply r; ls new") ==
        Has{"new/HEAD: git would take its folder for a repository\n\nconfig\nobjects\nrefs\n"});
}

TEST_CASE("apply follows no link, and takes no object under a false name") {
  const Desk desk;
  desk.does(
      "mkdir ../outside; echo mine >../outside/c; ln -s ../outside door; ln -s ../outside/c window; ln "
      "../outside/c hard");
  desk.does(
      "inside --review --id r 'rm door window; mkdir door; echo x | tee door/c window hard; rm -r src; ln -s "
      "../outside src'; postern apply r");
  desk.does(
      "mkdir lib; touch lib/c; inside --review --id r 'echo x | tee lib/c lib/new'; rm -r lib; ln -s ../outside "
      "lib");
  CHECK(desk.tries("postern apply r").status == 1);
  CHECK(desk.does("postern apply --overwrite r >/dev/null; cat lib/c ../outside/*") == "x\nmine\n");

  desk.does(
      R"sh(inside --review --id r 'object() { echo .git/objects/$(echo $1 | git hash-object -w --stdin | sed "s|..|&/|"); }
      cp -f $(object evil) $(object honest); echo honest >f; git add f; git commit -qm f'; fails postern apply r
      fails git cat-file -e $(echo honest | git hash-object --stdin); fails test -e f)sh");
}

TEST_CASE("apply refuses where the host has changed the same thing, and only there") {
  struct Case {
    std::string in_review, on_host, conflict;
  };
  for (const Case& each : std::vector<Case>{
           {"echo r >a", "echo h >a", "a"},
           {"echo r >a", "echo ONE >a; touch -d 2001-01-01 a", "a"},
           {"sed -i s/o/r/ a", "rm a", "a"},
           {"rm a", "echo h >a", "a"},
           {"chmod +x a", "echo h >a", "a"},
           {"echo r >new", "echo h >new", "new"},
           {"rm -r src", "touch src/new", "src/new"},
           {"git commit -q --allow-empty -m r", "git commit -q --allow-empty -m h", "refs/heads/main"},
           {"git commit -q --allow-empty -m r", "git checkout -qb other",
            "HEAD, which the review has on refs/heads/main"},
           {"echo r >a", "echo h >b; git commit -qam h; git gc -q", ""},
           {"echo r >a", "echo r >a", ""},
           {"echo r >a", "echo h >a; git checkout -q a", ""},
           {"touch a; git status", "echo h >a; git commit -qam h", ""},
           {"touch src/new", "git rm -rq src", ""},
           {"git branch r; git pack-refs --all",
            "git branch h; git commit -q --allow-empty -m h; git pack-refs --all", ""}}) {
    INFO(each.in_review, " beside ", each.on_host);
    const Desk desk;
    const std::string before =
        desk.does("inside --review --id r '" + each.in_review + "' >/dev/null; " + each.on_host + "; snapshot");
    const std::string head = desk.does("git rev-parse HEAD");
    const Ran ran = desk.tries("postern apply r");
    CHECK_MESSAGE(ran.status == (each.conflict.empty() ? 0 : 1), ran.err);
    CHECK(desk.does("git rev-parse HEAD") == head);
    if (each.conflict.empty()) continue;
    CHECK(ran.err == Has{"  " + each.conflict + '\n'});
    CHECK(desk.does("snapshot") == before);
  }
}

TEST_CASE("a change of the host's during a run is a conflict, and one before the run that continues is not") {
  const Desk desk;
  {
    LiveRun live{desk, "--project . --review"};
    CHECK(live.tries("echo r >>a").status == 0);
    desk.does("echo h >>a");
    live.end();
  }
  desk.does("echo h >>b; inside --review --id live 'echo r >>b'");
  const Ran refused = desk.tries("postern apply live");
  CHECK(refused.err == Has{"  a\n"});
  CHECK(refused.err != Has{"  b\n"});
  CHECK(desk.does("postern apply --skip-conflicts live; cat a b") == "one\nh\ntwo\nh\nr\n");
  CHECK(desk.does("postern apply --overwrite live; cat a") == "one\nr\n");
}

TEST_CASE("files that the host moves into the project keep their old times, and are conflicts all the same") {
  // The kernel makes a folder opaque when it is renamed into place, so it hides what the host later puts there.
  const std::string opaque = "mkdir draft; mv draft out";
  struct Case {
    std::string in_review, during_run, after_run;
  };
  for (const Case& each : std::vector<Case>{{opaque, "true", "mv ../mine out; rm out/other"},
                                            {opaque, "mv ../mine out; rm out/other", "true"},
                                            {"echo r >src/c", "mv src ../old; mv ../mine src", "true"}}) {
    INFO(each.in_review, " beside ", each.during_run, " and then ", each.after_run);
    const Desk desk;
    desk.does("mkdir ../mine; echo mine | tee ../mine/c ../mine/other");
    LiveRun live{desk, "--project . --review"};
    CHECK(live.tries("echo r >a; " + each.in_review).status == 0);
    desk.does(each.during_run);
    live.end();
    CHECK(desk.tries(each.after_run + "; postern apply live").err == Has{"/c\n"});
    CHECK(desk.does("postern apply --skip-conflicts live >/dev/null; cat a; cat out/c 2>/dev/null || cat src/c") ==
          "r\nmine\n");
  }
}

TEST_CASE("a workload cannot mark its files as overlayfs does, so apply sees what it saw") {
  const Desk desk;
  const std::string seen = desk.does(R"sh(inside --review --id r 'mkdir moved; : >src/c; : >b; python3 - <<END
import contextlib, os
for path, name, value in (("src", "opaque", "y"), (".", "opaque", "x"), ("b", "whiteout", ""), ("b", "metacopy", ""),
                          ("moved", "redirect", "/src")):
    with contextlib.suppress(OSError): os.setxattr(path, "user.overlay." + name, value.encode())
with contextlib.suppress(OSError): os.unlink("src/c"); os.mknod("src/c", 0o20600, 0)
END
      touch src/new'; echo h >src/later; inside --review --id r 'ls -F . src moved; cat b')sh");
  CHECK(seen == Has{"later\nnew\n"});
  CHECK(desk.does("postern apply r >/dev/null; ls -F . src moved; cat b") == seen);
}

TEST_CASE("when both sides have committed, --branch brings the commits for a merge") {
  const Desk desk;
  desk.does(
      "inside --review --id r 'echo r >a; git commit -qam r'; echo h >b; git commit -qam h; fails postern apply r");
  CHECK(desk.does("postern apply r --branch agent; git status --short; git merge -q --no-edit agent; cat a b") ==
        "r\nh\n");
  CHECK(desk.does("postern apply r >/dev/null; git status --short; git log --format=%s -1") ==
        "Merge branch 'agent'\n");
}

TEST_CASE("commits come over from a linked worktree, a submodule, and a project's first") {
  const Desk desk;
  desk.does("git worktree add -q ../side; cd ../side; inside --review --id r 'echo r >a; git commit -qam side'");
  CHECK(desk.does("git log -1 --format=%s side; postern apply r >/dev/null; git log -1 --format=%s side; git "
                  "status --short; git -C ../side status --short") == "first\nside\n");
  desk.does("git clone -q . ../lib; git submodule -q add ../lib; git commit -qm lib");
  CHECK(desk.does("inside --review --id r --rw ../lib 'cd lib; echo r >b; git commit -qam sub; cd ..; git -c "
                  "protocol.file.allow=always "
                  "submodule -q add ../lib second; git commit -qam top'; postern apply r >/dev/null\n"
                  "git status --short; git -C lib log -1 --format=%s; git -C second log -1 --format=%s") ==
        "sub\nfirst\n");
  for (const std::string start : {"git init -q", "true"}) {
    CHECK(desk.does("cd $(mktemp -dp ~); " + start +
                    "; inside --review --id r 'git init -q; touch f; git add f; git commit -qm root'\n"
                    "postern apply r >/dev/null; git status --short; git log --format=%s") == "root\n");
  }
}

TEST_CASE("what root applies to another user's project belongs to that user") {
  SKIP_IF(!is_host_root(), "it needs root");
  const Desk desk;
  desk.does(
      "chmod 755 ~/..; chown -R 1234:1235 .; inside --review --id r 'mkdir new; echo r | tee a new/f; ln -s a "
      "link; git add .; git commit -qm r'");
  CHECK(desk.does("postern diff r") == Has{"commit "});
  CHECK(desk.does("postern apply r >/dev/null; find . ! -user 1234 -o ! -group 1235; cat new/f; git --git-dir .git "
                  "log -1 --format=%s") == "r\nr\n");
}

TEST_CASE("an apply that is killed at any step can be run again") {
  const std::string work =
      "echo r >a; rm -r src b; echo file >src; mkdir -p b/deep; touch b/deep/f; git checkout -qb topic; git add "
      "-A; git commit -qm r; "
      "git config branch.topic.remote .; git init -q nested";
  const std::string state =
      state_of_git + "git config branch.topic.remote; git -C nested rev-parse --git-dir; " + state_of_files;
  const Desk clean;
  const std::string expected =
      clean.does("inside --review --id r '" + work + "'; postern apply r >/dev/null; " + state);
  // Each try gets one file further, or one more of the processes that it starts.
  for (const std::string point : {"renameat:when=2", "unlinkat:when=$try", "clone:when=$try"}) {
    CAPTURE(point);
    const Desk desk;
    desk.does("inside --review --id r '" + work + "'");
    const std::string tries =
        desk.does("for try in $(seq 200); do\n " + strace + " -o /dev/null -e inject=" + point +
                  ":signal=KILL postern apply r >/dev/null && break\n test $? = 137; postern "
                  "ps | grep -q '^r ' || break; done; echo $try");
    CHECK(std::stoi(tries) > 5);
    CHECK(desk.does(state) == expected);
  }
}

}  // namespace postern::test
