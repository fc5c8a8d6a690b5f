#include "runner/container/common/workspace_copy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <future>

#include "runner/inside/init/copied_workspace.hpp"
#include "tests/support/support.hpp"

namespace postern::test {
namespace {

using transfer::Entry;
using transfer::Kind;

// The host's side and the container's, each in a folder. Shell lines stand for the workload and for the user.
class Copy {
 public:
  explicit Copy(const std::string& setup) {
    ::setenv("XDG_STATE_HOME", path("state").c_str(), 1);
    spec.id = "run";
    spec.sandbox.workspace = path("host");
    in("", "mkdir host layer layer/upper outside; echo safe >outside/file; cd host; " + setup);
  }
  Copy(const Copy&) = delete;
  Copy& operator=(const Copy&) = delete;
  ~Copy() { ::unsetenv("XDG_STATE_HOME"); }

  std::string path(const std::string& name) const { return real_path(folder_.path()) + '/' + name; }

  std::string in(const std::string& folder, const std::string& line) const {
    Pipe output = make_pipe();
    Child shell = spawn({{"/bin/sh", "-ec", "cd " + path(folder) + "; " + line},
                         {"PATH=/usr/bin:/bin", "LC_ALL=C"},
                         {STDIN_FILENO, output.write.get(), STDERR_FILENO}});
    output.write.reset();
    std::string text = read_up_to(output.read.get(), 65536);
    REQUIRE_MESSAGE(shell.wait(no_deadline) == 0, line);
    return text;
  }

  // Gives the error, if there is one.
  std::string run(const std::string& line) {
    return with_container([&](Channel channel) {
      init::CopiedWorkspace workspace{std::move(channel), path("pod")};
      in("pod", line);
      workspace.send_changes();
    });
  }

  // The container says these things of its changes.
  std::string forge(const std::vector<transfer::Message>& messages) {
    return with_container([&](const Channel& channel) {
      transfer::receive(channel, open_file(path("pod"), O_RDONLY), UINT64_MAX, [](const Entry&) { return true; });
      for (const transfer::Message& message : messages) static_cast<void>(channel.send<transfer::Message>(message));
    });
  }

  RunSpec spec;
  std::vector<std::string> notes;

 private:
  std::string with_container(const std::function<void(Channel)>& body) {
    in("", "rm -rf pod; mkdir pod");
    RunSpec taken = spec;
    WorkspaceCopy copy{taken};
    auto container = std::async(std::launch::async, body, Channel{copy.take_containers_end()});
    std::string error;
    try {
      copy.copy_in(1 << 20);
      copy.copy_back(notes);
    } catch (const Error& failure) {
      error = failure.what();
    }
    container.get();
    return error;
  }

  TempFolder folder_;
};

const std::string listing =
    "find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cksum";

}  // namespace

TEST_CASE("a copied workspace ends as the container has left it") {
  for (const bool is_managed : {false, true}) {
    Copy copy{
        "mkdir -p gone/deep to-file; echo a >to-folder; echo a >to-file/a; echo a >gone/deep/a; echo same >size;"
        "echo a >kept; echo a >mode; ln kept twin; ln -s kept link; truncate -s 300K holes; mkfifo pipe"};
    copy.spec.sandbox.workspace_is_managed = is_managed;
    const std::string untouched = copy.in("host", "stat -c %i kept");
    CHECK(copy.run("[ ! -e pipe ]; [ kept -ef twin ]; rm -r gone to-file to-folder link; echo b >to-file;"
                   "mkdir to-folder; echo b >to-folder/b; ln -s /etc link; chmod 755 mode; echo b >>holes;"
                   "touch -r size ../time; echo SAME >size; touch -r ../time size; echo b >'a b'; rm 'a b';"
                   "mkdir closed; echo b >closed/b; ln closed/b linked; chmod 0 closed/b closed") == "");
    copy.in("host", "rm pipe");
    CHECK(copy.in("host", listing) == copy.in("pod", listing));
    CHECK(copy.in("host", "stat -c %i kept") == untouched);
    CHECK(copy.in("", "find . -name '.incoming-*' -o -name 'run-*'") == "");
  }
}

TEST_CASE("nothing that a container sends leads out of the workspace, and a copy that fails changes nothing") {
  Copy copy{"echo before >file"};
  copy.spec.sandbox.workspace_is_managed = true;
  const Entry change{Kind::file, "file", 0644, 1};
  const Entry link{.kind = Kind::link, .path = "link", .target = copy.path("outside")};
  const Entry large{Kind::file, "large", 0644, 3 << 20};
  const auto hard_link = [](const std::string& target) {
    return Entry{.kind = Kind::hard_link, .path = "hard", .target = target};
  };
  const std::vector<std::vector<transfer::Message>> attacks{
      {Entry{Kind::file, "../../outside/new"}},
      {Entry{Kind::file, copy.path("outside/new")}},
      {Entry{Kind::removal, ".."}},
      {Entry{Kind::file, std::string("a\0b", 3)}},
      {link, Entry{Kind::file, "link/new"}},
      {link, Entry{Kind::folder, "link", 0777}},
      {link, hard_link("link/file")},
      {hard_link("../../outside/file")},
      {Entry{Kind::file, "huge", 0644, uint64_t{1} << 50}},
      {large, hard_link("large")},
      {Entry{Kind::file, "short", 0644, 1}, transfer::Piece{uint64_t{1} << 40, "x"}},
      {large, transfer::Piece{0, std::string(1 << 20, 'x')}},
      {Failed{"it gave up"}}};
  for (std::vector<transfer::Message> attack : attacks) {
    attack.insert(attack.begin(), change);
    attack.emplace_back(transfer::End{});
    CHECK(copy.forge(attack) == Has{"the workspace is as it was"});
  }
  CHECK(copy.forge({change}) == Has{"the connection was lost"});
  CHECK(copy.in("", "ls host outside; cat host/file outside/file") ==
        "host:\nfile\n\noutside:\nfile\nbefore\nsafe\n");
  CHECK(copy.forge({Entry{Kind::file, "file", 06755, 1}, transfer::Piece{0, "x"}, large, transfer::End{}}) == "");
  CHECK(copy.in("host", "cat file; stat -c %a file") == "x755\n");
}

TEST_CASE("what is hidden, what git would run and what the user has changed stay as they are") {
  Copy copy{
      "git init -q; mkdir secrets; for name in secrets/key rules both; do echo before >$name; done;"
      "cp .git/config ../config"};
  copy.spec.sandbox.hidden = {{copy.path("host/secrets/key")}};
  copy.spec.sandbox.guarded_files = {copy.path("host/rules")};
  const std::string error = copy.run(
      "[ ! -e secrets/key ]; echo after | tee secrets/key rules both new .git/hooks/pre-push .git/commondir;"
      "rm .git/commondir; git config core.pager evil; git add new; git -c user.name=a -c user.email=a@b commit -qm "
      "made;"
      "git init -q inner; git -C inner config core.fsmonitor evil; echo mine >../host/both");
  CHECK(error == Has{"have changed here too, and stay as they are: both;"});
  CHECK(copy.in("host", "cat secrets/key rules both new ../state/postern/changes/run-*/upper/both") ==
        "before\nbefore\nmine\nafter\nafter\n");
  CHECK(copy.in("host",
                "cmp .git/config ../config; [ ! -e .git/hooks/pre-push ]; git log --format=%s;"
                "grep -c evil inner/.git/config || true") == "made\n0\n");
  CHECK(copy.run("rm -r secrets .git") == "");
  CHECK(join(copy.notes, "\n") == Has{"not removed, since it holds something hidden: secrets"});
  copy.in("host", "[ -e secrets/key ]; [ -e .git/HEAD ]; find .git/objects -type f | grep -q .");
}

TEST_CASE("a read-only share within a copied workspace is refused, since its changes would come back") {
  Copy copy{"mkdir inner"};
  copy.spec.sandbox.shares = {{copy.path("outside"), false}};
  CHECK(copy.run("true") == "");
  copy.spec.sandbox.shares = {{copy.path("host/inner"), false}};
  CHECK(error_of([&] { copy.run("true"); }) == Has{"--ro cannot protect"});
}

TEST_CASE("a review's layer takes the changes, and shows them to the next container") {
  Copy copy{"mkdir folder; echo a >folder/old; echo a >file; echo a >removed"};
  copy.spec.sandbox.layers[copy.path("host")] = copy.path("layer");
  const std::string before = copy.in("host", listing);
  for (const char* line : {"rm -r folder removed; echo b >file; echo b >passing",
                           "[ \"$(echo *)\" = 'file passing' ]; rm passing; mkdir folder; echo c >folder/new",
                           "[ \"$(echo * folder/*)\" = 'file folder folder/new' ]; grep -q b file"})
    CHECK(copy.run(line) == "");
  CHECK(copy.in("layer/upper", "find . -mindepth 1 -printf '%P %y\\n' | sort") ==
        "file f\nfolder d\nfolder/new f\nremoved c\n");
  CHECK(copy.in("host", listing) == before);
}

}  // namespace postern::test
