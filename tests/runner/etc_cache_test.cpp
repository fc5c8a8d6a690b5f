#include <doctest/doctest.h>

#include <thread>

#include "runner/view/etc_cache.hpp"
#include "tests/support/programs.hpp"

namespace postern::test {
namespace {

// `look` prints all that a sandbox has in /etc, but for its machine id and what is mounted from the host.
const std::string prelude = R"sh(
  mkdir -p run; export XDG_RUNTIME_DIR=$PWD/run
  look() {
    postern run --quiet "$@" -- sh -ec 'cd /etc; find . -xdev -printf "%p %y %m %l\n" | sort
      find . -xdev -type f ! -name machine-id -exec sha256sum {} + | sort'
  }
  copies() { ls run/postern-cache | grep -c ^etc-; }
)sh";

}  // namespace

TEST_CASE("a sandbox has the same /etc with a new cache, a used one and none, whatever the umask") {
  const TempFolder folder;
  const Ran ran = shell(prelude + R"sh(
    umask 077
    look >new; first=$(ls run/postern-cache); look >used; test "$first" = "$(ls run/postern-cache)"
    chmod g+w run/postern-cache; rm -r run/postern-cache/*; look >without; ls run/postern-cache
    grep -q bash.bashrc new; diff new used; diff new without)sh",
                        folder.path());
  CHECK_MESSAGE(ran.status == 0, ran.out, ran.err);
  CHECK(ran.out.empty());
}

TEST_CASE("a link that could not be followed once is not missing from later sandboxes") {
  const TempFolder folder;
  const Ran ran = shell(prelude + R"sh(
    look >sound; rm -r run/postern-cache
    link=/etc/$(awk '$2 == "l" && $1 ~ /^..php/ { print substr($1, 3); exit }' sound); test -L "$link"
    strace -f -o calls -P "$link" -e trace=%file -e inject=readlink,readlinkat:error=EIO postern run -- true || :
    grep -q INJECTED calls; look | diff sound -)sh",
                        folder.path());
  CHECK_MESSAGE(ran.status == 0, ran.out, ran.err);
}

TEST_CASE("a copy that has been changed is not used") {
  const TempFolder folder;
  const Ran ran = shell(prelude + R"sh(
    look >first
    for change in 'echo planted >new' 'chmod u+w services; echo planted >>services' 'rm services'; do
      sleep 0.02  # A tick of the kernel's clock.
      (cd run/postern-cache/etc-*/etc; eval "$change"); look | diff - first
    done)sh",
                        folder.path());
  CHECK_MESSAGE(ran.status == 0, ran.out, ran.err);
}

TEST_CASE("a sandbox has the init that its evidence names, though the cached one was changed or may not run") {
  const TempFolder folder;
  folder.write("check", prelude + R"sh(
    sum=$(postern run --quiet --evidence result -- sha256sum /sandbox/init); grep -q "${sum%% *}" result)sh");
  const Ran ran = shell(R"sh(
    bash -e check; sleep 0.02
    init=$(echo run/postern-cache/etc-*/sandbox/init); chmod u+w $init; echo >>$init; bash -e check
    [ $(id -u) = 0 ] || user='--map-current-user --keep-caps'
    unshare -m ${user-} sh -ec 'mount -t tmpfs -o noexec none run; bash -e check')sh",
                        folder.path());
  CHECK_MESSAGE(ran.status == 0, ran.out, ran.err);
}

TEST_CASE("no workload can write to the cache") {
  const TempFolder folder;
  const Ran ran = shell(prelude + R"sh(
    postern run --workspace . -- sh -ec 'touch run/other; touch run/postern-cache/x || :; mv run/postern-cache x || :
      mv run y || :; ls run/postern-cache'
    copies; ls run; test ! -e run/postern-cache/x)sh",
                        folder.path());
  CHECK_MESSAGE(ran.out == "1\nother\npostern\npostern-cache\n", ran.err);
  CHECK(ran.status == 0);
}

TEST_CASE("a change on the host leads to a new copy, and the old one stays for as long as a run uses it") {
  const TempFolder folder;
  folder.write("steps", prelude + R"sh(
    mkfifo input
    postern run --quiet -- sh -c 'echo started; read line; cat /etc/timezone' <input >out &
    exec 3>input
    until [ -s out ]; do sleep 0.05; done
    echo second >/etc/timezone; postern run --quiet -- cat /etc/timezone; copies
    echo >&3; wait; cat out
    echo third >/etc/timezone; postern run --quiet -- cat /etc/timezone; copies)sh");
  const Ran ran = shell(R"sh(mkdir etc; cp -a /etc/{alternatives,ld.so.cache,passwd} etc; echo first >etc/timezone
                             bwrap --dev-bind / / --bind etc /etc bash -e steps)sh",
                        folder.path());
  CHECK_MESSAGE(ran.out == "second\n2\nstarted\nfirst\nthird\n1\n", ran.err);
}

TEST_CASE("a process that starts many sandboxes keeps its copy until the host changes or the copy is removed") {
  const TempFolder cache;
  const TempFolder host;
  const std::string file = host.write("setting", "first");
  REQUIRE(shell("chmod 644 " + file).status == 0);
  EtcCache copies{{file}};
  const auto use = [&] { return copies.find(cache.path()).get(); };
  const auto first = use();
  REQUIRE(first);
  CHECK(use() == first);

  std::this_thread::sleep_for(std::chrono::milliseconds{20});  // A tick of the kernel's clock.
  REQUIRE(shell("printf second >" + file).status == 0);
  CHECK(read_file(use()->path + file, 100) == "second");
  const auto intact = use();
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  REQUIRE(shell("chmod u+w sandbox/init; echo >>sandbox/init", intact->path).status == 0);
  CHECK(use()->path != intact->path);
  remove_tree(use()->path);
  CHECK(read_file(use()->path + file, 100) == "second");
}

TEST_CASE("only the usual devices can be opened, on whatever mount") {
  SKIP_IF(is_under_gvisor(), "gVisor has devices of its own");
  const TempFolder folder;
  const Ran ran = sandboxed({"--workspace", folder.path()},
                            R"(awk '$6 !~ /nodev/ { print $5 }' /proc/self/mountinfo | sort; touch /dev/null)");
  CHECK(ran.out == "/dev/full\n/dev/null\n/dev/pts\n/dev/random\n/dev/tty\n/dev/urandom\n/dev/zero\n");
  CHECK(ran.status == 0);
}

}  // namespace postern::test
