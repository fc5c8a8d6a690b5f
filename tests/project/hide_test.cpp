#include <algorithm>

#include "runner/project/git.hpp"
#include "runner/project/hiding.hpp"
#include "tests/project/desk.hpp"
#include "tests/support/dice.hpp"

namespace postern::test {

TEST_CASE("a hidden file can be neither read nor changed by any path, and nothing is left in the tree" *
          doctest::test_suite("runtimes")) {
  const Desk desk;
  desk.does(
      "mkdir -p conf/keys ../other; echo hunter2 | tee conf/token conf/keys/k real >/dev/null; ln conf/token hard; "
      "ln conf/keys/k ../other/hard\n"
      "ln -s conf/token soft; ln -s real .env");
  const std::string look =
      "cat conf/token conf/keys/k hard soft real .env ../other/hard /workspace/hard 2>/dev/null || true";
  CHECK(lines_of(desk.does("inside --ro ../other '" + look + "'")).size() == 8);
  const std::string before = desk.does("snapshot");
  for (const std::string flags : {"--ro ../other", "--rw ~", "--review --ro ~"}) {
    CAPTURE(flags);
    CHECK(desk.does("inside " + flags + " --hide /conf/token --hide keys/ --hide .env '" + look + R"(
        for file in conf/token hard real conf/keys/k; do
          fails sh -c "echo x >$file"; fails chmod 644 $file; fails mv $file moved; fails ln $file linked; fails mv -f a $file
        done
        fails rm conf/token; fails rm .env; fails mv conf moved; fails mv conf/keys moved')")
              .empty());
    CHECK(desk.does("snapshot") == before);
  }
  CHECK(desk.does("postern run --workspace . --hide \"$PWD/real\" -- sh -c \"cat a real $PWD/real\" || true") ==
        "one\n");
}

TEST_CASE("a folder that a workload has closed does not show its hidden file to the next run") {
  const Desk desk;
  desk.does("echo hunter2 >src/.env");
  for (const std::string mode : {"0", "400"}) {
    desk.does("inside --hide .env 'chmod " + mode + " src'");
    CHECK(desk.does("inside --hide .env 'chmod 755 src; cat src/c; fails cat src/.env'") == "three\n");
  }
}

TEST_CASE(
    "a review of a large project finds what is new to hide, though it lists only the folders that have changed") {
  const Desk desk;
  desk.does("mkdir -p many/deep; seq 3000 | sed s,^,many/, | xargs touch; echo hunter2 >many/token; sleep 0.1");
  const std::string look = "'grep -rls hunter2 . || true'";
  const auto listings = [&](const std::string& flags) {
    return std::stoi(desk.does(strace + " -f -o ../calls -y -e getdents64 postern run --project . --review " +
                               flags + " -- true; grep -c 'app/many>' ../calls || true"));
  };
  CHECK(listings("--hide .env") > 0);
  CHECK(listings("--hide .env") == 0);
  CHECK(desk.does("inside --review --hide .env " + look) == "./many/token\n");
  CHECK(desk.does("inside --review --hide .env --hide token " + look).empty());
  CHECK(desk.does("cp many/token many/deep/.env; cp many/token many/.env; touch -d 2001-01-01 many many/deep\n"
                  "inside --review --hide .env --hide token " +
                  look)
            .empty());
}

TEST_CASE("git works beside hidden files, tracked or not, and never commits or removes one" *
          doctest::test_suite("runtimes")) {
  const Desk desk;
  for (const std::string review : {"", "--review --id r"}) {
    CAPTURE(review);
    desk.does(
        "mkdir -p vault/deep; date +%N | tee src/tracked vault/deep/key edited; chmod +x vault/deep/key; ln -sf "
        "deep/key vault/link\n"
        "git add src vault edited; git commit -qm secrets; echo hunter2 | tee .env edited vault/new");
    const Ran ran = desk.tries("inside " + review + R"( --hide .env --hide tracked --hide vault --hide edited '
        git status --short; fails cat src/tracked; date +%N >>a; touch new; git stash -qu; git stash pop -q
        git mv src/c c; git mv c src/c; git add -A; git commit -qm work; git reset -q --hard; git clean -fdq; git checkout -qB side
        git checkout -q main; git status --short; git show --format= --name-only' 2>../said; cat ../said >&2)");
    CHECK_MESSAGE(ran.status == 0, ran.err);
    CHECK(ran.out == (review.empty() ? "a\nnew\n" : "a\n"));
    if (!review.empty()) desk.does("postern apply r");
    CHECK(desk.does("git status --short; cat edited") == " M edited\n?? .env\n?? vault/new\nhunter2\n");
    desk.does("rm vault/new");
  }
}

TEST_CASE("a run warns if git's history has a hidden file, and only then") {
  const Desk desk;
  desk.does(
      "echo 1 | tee old never; git add old; git commit -qm oops; git rm -q --cached old; git commit -qm gone");
  CHECK(desk.tries("inside --hide never true").err != Has{"history"});
  CHECK(desk.tries("inside --hide old 'sleep 1'").err ==
        Has{"in git's history, where the workload can read it: " + desk.path("app/old")});
  CHECK(desk.tries("inside --hide /a true").err == Has{"history"});
}

TEST_CASE("finding out what git tracks runs no program that a repository names") {
  const Desk desk;
  desk.does(
      R"(printf '#!/bin/sh\ntouch %s/ran; cat\n' ~ >../evil; chmod +x ../evil; echo '* filter=evil' >.gitattributes; date +%N >a; git add a
               git config core.fsmonitor ~/evil; git config filter.evil.clean ~/evil; cp ../evil .git/hooks/post-index-change; touch b
               inside --hide a true; fails test -e ~/ran; git status >/dev/null; test -e ~/ran)");
}

TEST_CASE("a hidden file that the host replaces is hidden again, and in a review it never shows" *
          doctest::test_suite("runtimes")) {
  const Desk desk;
  for (const std::string review : {"", "--review"}) {
    desk.does("echo hunter2 >.env");
    LiveRun live{desk, "--project . --hide .env " + review};
    for (int round = 0; round < 3; ++round) {
      desk.does(round == 1 ? "rm .env; sleep 0.1; echo hunter3 >.env" : "sed -i s/hunter/Hunter/ .env");
      const auto is_hidden = [&] { return live.tries("test -e .env; fails cat .env").status == 0; };
      CHECK((review.empty() ? eventually(is_hidden) : is_hidden()));
    }
    const Ran ended = live.end();
    CHECK(ended.status == 0);
    CHECK((ended.err == Has{"for a moment it was not hidden"}) == review.empty());
  }
}

TEST_CASE("patterns match what they match in a .gitignore") {
  const Desk desk;
  desk.does(
      "rm -r a b src; for folder in . x y x/y x/y/x 'x/a b' y/.k; do mkdir -p \"$folder\"; for name in a ab .e b.k "
      "'[a' 'a b.k'; do "
      "touch \"$folder/$name\"; done; done; git rm -rq --cached .");
  const Strings pieces{"a", "x", "y", "*", "**", "*.k", "?b", "[a-b]*", "[!a]", "\\[a", ".e", "a b", "a*b*"};
  Dice dice{16};
  for (int round = 0; round < 300; ++round) {
    Strings patterns;
    for (size_t left = 1 + dice.below(3); left > 0; --left) {
      std::string pattern = dice.one_of(Strings{"", "", "/", "!", "!/"}) + dice.one_of(pieces);
      while (dice.below(3) == 0) pattern += '/' + dice.one_of(pieces);
      patterns.push_back(pattern + dice.one_of(Strings{"", "", "", "/"}));
    }
    INFO(join(patterns, "  "));
    Strings command{"git", "-C", desk.path(), "ls-files", "-z", "--others", "--ignored"};
    for (const std::string& pattern : patterns) command.push_back("--exclude=" + pattern);
    const std::string listed = Running{command}.finish().out;
    const Strings matches = find_matches(desk.path(), patterns);
    size_t files = 0;
    for (const std::string& match : matches) {
      if (!exists(desk.path("app/" + match + "/."))) ++files;
      for (const std::string folder : {"x", "y", "x/y", "x/y/x", "x/a b", "y/.k"})
        files += is_within(folder, match) ? 6 : 0;
    }
    CHECK(files == split_at_nuls(listed).size());
    for (const std::string_view file : split_at_nuls(listed))
      CHECK(std::ranges::any_of(matches, [&](const std::string& match) { return is_within(file, match); }));
  }
}

}  // namespace postern::test
