#include <csignal>

#include "tests/project/desk.hpp"
#include "tests/support/terminal.hpp"

namespace postern::test {

TEST_CASE("allow and deny take effect at once, also on open connections and without the proxy variables") {
  const Desk desk;
  const Origin origin{7000};
  LiveRun live{desk, "--allow '!barred.test' --evidence ../result"};
  for (const std::string host : {"example.test", "203.0.113.10"}) {
    CHECK(live.gets(host) == "403");
    CHECK(live.gets(host, "--noproxy '*'") == "000");
    desk.does("postern allow li " + host);
    CHECK(live.gets(host) == "200");
    CHECK(live.gets(host, "--noproxy '*'") == "200");
    desk.does("postern deny live " + host);
    CHECK(live.gets(host) == "403");
  }
  desk.does("postern allow live example.test 203.0.113.10 scripted.test:7000");
  CHECK(live.gets("example.test") == "200");

  Running client{live.command("curl -sp scripted.test:7000")};
  Peer server = origin.accept();
  server.read_head();
  desk.does("postern deny live scripted.test");
  CHECK(server.read_rest() == "<reset>");
  CHECK(client.finish().status != 0);

  for (const std::string host : {"barred.test", "169.254.169.254", "10.0.0.5"}) {
    CHECK(desk.tries("postern allow live " + host).err == Has{"stays refused"});
    CHECK(live.gets(host) == "403");
  }
  CHECK(desk.tries("postern allow live '*x'").status == 2);
  CHECK(desk.tries("postern allow absent a.test").err == Has{"there is no live run"});
  CHECK(desk.tries("postern allow --save live a.test").err == Has{"needs a run that has a --project"});
  CHECK(live.end().status == 0);
  CHECK(desk.does("ls $XDG_RUNTIME_DIR/postern").empty());
}

TEST_CASE("--save writes the rule to postern.toml, and never trusts anything else along with it") {
  const Desk desk;
  desk.does("printf '# Ours.\\r\\nallow = [\"a.test\"]  # Why.\\r\\n' >postern.toml; postern trust");
  LiveRun live{desk, "--project ."};
  desk.does("postern deny --save live b.test c.test; postern allow live b.test --save");
  CHECK(desk.does("cat postern.toml") == Has{"\"!c.test\", \"b.test\"]  # Why.\r\n"});
  CHECK(desk.does("cat postern.toml; inside 'curl -sf b.test'") != Has{"!b.test"});
  CHECK(live.tries("echo >>postern.toml").status != 0);
  CHECK(desk.tries("echo 'rw = \"~\"' >>postern.toml; postern allow --save live d.test").err ==
        Has{"project_untrusted"});
  CHECK(desk.tries("inside true").status == 125);
  CHECK(live.end().status == 0);
}

TEST_CASE("a list that the workload cannot write reloads, and one within its reach does not") {
  const Desk desk;
  desk.does("echo a.test >../list; echo >inner; mkdir presets");
  LiveRun live{desk, "--workspace . --allowlist ../list --allowlist inner --presets presets"};
  CHECK(live.gets("b.test") == "403");
  desk.does("echo c.test >>inner; printf 'b.test\\n203.0.113.10\\n' >../new; mv ../new ../list");
  CHECK(eventually([&] { return live.gets("b.test") == "200"; }));
  CHECK(live.gets("203.0.113.10", "--noproxy '*'") == "200");
  CHECK(live.gets("a.test") == "403");
  CHECK(live.gets("c.test") == "403");

  CHECK(live.tries("echo d.test >presets/planted.txt").status == 0);
  desk.does("echo @planted >>../list");
  live.program().await_err("within the workload's reach");
  CHECK(live.gets("b.test") != "200");
  CHECK(live.gets("d.test") != "200");
  desk.does("echo a.test >../list");
  CHECK(eventually([&] { return live.gets("a.test") == "200"; }));
}

TEST_CASE("exec starts a command under the same confinement, and exits as run does" *
          doctest::test_suite("runtimes")) {
  const Desk desk;
  LiveRun live{desk, "--project . --hide b --env A=main --allow a.test"};
  const std::string confinement = "grep -E '^(Uid|Cap|NoNewPrivs|Seccomp)' /proc/";
  CHECK(live.tries(confinement + "self/status").out == Has{"Seccomp:\t2"});
  CHECK(live.tries(confinement + "self/status").out == live.tries(confinement + "$(pgrep -xo cat)/status").out);
  CHECK(live.tries("fails cat b; fails touch /usr/x .git/hooks/x; curl -sf a.test; fails curl -sf b.test; fails "
                   "cat ../.gitconfig")
            .status == 0);
  CHECK(desk.does("cd src; echo in | postern exec --env B=own live -- sh -c 'cat; pwd; echo $A $B'") ==
        "in\n" + desk.path("app/src\nmain own\n"));
  CHECK(live.tries("exit 7").status == 7);
  const Ran by_itself = live.tries("kill -9 $$");
  CHECK(by_itself.status == 137);
  CHECK(by_itself.err == "");
  CHECK(desk.tries("postern exec live absent").status == 127);
  CHECK(desk.tries("postern exec absent -- true").status == 125);
  CHECK(live.tries("head -c 3000000 /dev/zero; sleep 1000 &").out.size() == 3'000'000);

  Running interrupted{live.command("trap 'exit 9' TERM; echo waiting; sleep 100 & wait")};
  interrupted.await_out("waiting");
  interrupted.process().signal(SIGTERM);
  CHECK(interrupted.finish().status == 9);
  Running killed{live.command("echo waiting; exec sleep 1001")};
  killed.await_out("waiting");
  killed.process().signal(SIGKILL);
  CHECK(eventually([&] { return live.tries("pgrep -fx 'sleep 1001'").status == 1; }));
  Running outlived{live.command("echo waiting; sleep 100")};
  outlived.await_out("waiting");
  CHECK(live.end().status == 0);
  const Ran cut_off = outlived.finish();
  CHECK(cut_off.status == 137);
  CHECK(cut_off.err == Has{"cancelled: the run has ended"});
}

TEST_CASE("exec has a terminal of its own, with a size and job control" * doctest::test_suite("runtimes")) {
  const Desk desk;
  LiveRun live{desk, ""};
  Terminal terminal{Strings{"/usr/bin/env"} +
                    desk.command("exec postern exec --env 'PS1=ready>' live -- bash --norc -i")};
  terminal.enter("", "ready>");
  terminal.resize({33, 111, 0, 0});
  terminal.enter(
      "until [ \"$(stty size)\" = '33 111' ]; do sleep 0.01; done; sh -c 'echo $((6 * 9)); exec sleep 100'\n",
      "54\r");
  terminal.enter("\x03", "ready>");
  terminal.enter("exit 5\n", "exit");
  CHECK(terminal.await_exit() == 5);
  CHECK(!terminal.is_raw());
}

TEST_CASE("--publish leads a port of the host's loopback to one that the workload opens later" *
          doctest::test_suite("runtimes")) {
  const Desk desk;
  LiveRun live{desk, "--workspace . --publish 7100:8000"};
  // It is accepted and then reset. Curl says 7 if the reset comes before it has looked at its new socket.
  CHECK(desk.tries("curl -sv 127.0.0.1:7100/a").err == Has{"reset by peer"});
  const Running server{
      live.command("head -c 5000000 /dev/zero >large; exec python3 -um http.server --bind 127.0.0.1")};
  server.await_out("Serving");
  CHECK(desk.does("curl -sf localhost:7100/a; curl -sf 127.0.0.1:7100/large | wc -c") == "one\n5000000\n");
  CHECK(desk.tries("curl -s " + std::string(testnet::host) + ":7100/a").status == 7);
  CHECK(desk.tries("postern run --publish 7100 -- true").err == Has{"write HOST:7100"});
  live.end();
  CHECK(desk.tries("curl -s 127.0.0.1:7100/a").status == 7);
}

TEST_CASE("serve takes a project too, and can be reached as a run is") {
  const Desk desk;
  const Running served{
      desk.command("exec postern serve --project . --id web --port 8000 -- python3 -m http.server")};
  served.await_out("http://");
  CHECK(desk.does("postern allow web a.test; postern exec web -- curl -s localhost:8000/a a.test") ==
        "one\nhello from a.test\n");
}

TEST_CASE("no workload can reach a control socket, whatever is shared") {
  const Desk desk;
  const std::string prepare = "cp $(command -v postern) .; runtime=$(dirname ~)/run; ";
  Running earlier{
      desk.command(prepare + "exec postern run --rw ~/.. -- sh -c \"echo started; read -r _; ls $runtime/postern; "
                             "XDG_RUNTIME_DIR=$runtime $PWD/postern allow live b.test; "
                             "XDG_RUNTIME_DIR=$HOME/elsewhere $PWD/postern allow live b.test\"")};
  earlier.await_out("started");
  LiveRun live{desk, ""};
  // It is in a folder that is shared and not hidden, as it would be for a run with other variables.
  desk.does(
      "mkdir -p ~/elsewhere/postern; ln $XDG_RUNTIME_DIR/postern/live.sock ~/elsewhere/postern; chmod 777 "
      "$_/live.sock");
  desk.does("XDG_RUNTIME_DIR=~/elsewhere postern allow live a.test");
  earlier.type("go\n");
  const Ran tried = earlier.finish();
  CHECK(tried.out == "started\n");
  // Landlock has already refused the connection if the kernel has its ABI 9.
  CHECK((tried.err == Has{"unauthorized"} || tried.err == Has{"Permission denied"}));
  CHECK(live.gets("a.test") == "200");
  CHECK(live.gets("b.test") == "403");

  if (::geteuid() != 0)
    CHECK(desk.tries("unshare -c --pid --fork postern allow live b.test").err == Has{"unauthorized"});
  if (::geteuid() == 0)
    CHECK(desk.tries("unshare --pid --fork postern allow live b.test").err == Has{"unauthorized"});
  CHECK(live.gets("b.test") == "403");
}

TEST_CASE("ps lists live runs, and neither a killed one nor a stopped one holds it up") {
  const Desk desk;
  LiveRun live{desk, "--project ."};
  const std::string listed = desk.does("postern ps --json");
  CHECK(field(listed, "/runs/0/id") == "live");
  CHECK(field(listed, "/runs/0/project") == desk.path());
  CHECK(field(listed, "/runs/0/command/0") == "sh");
  CHECK(desk.tries("inside --id live true").err == Has{"another live run has the id live"});
  live.program().process().signal(SIGSTOP);
  CHECK(desk.does("postern ps") == Has{"live  suspended"});
  live.program().process().signal(SIGKILL);
  live.end();
  CHECK(field(desk.does("postern ps --json"), "/runs") == "[]");
}

}  // namespace postern::test
