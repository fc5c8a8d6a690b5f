#include <doctest/doctest.h>
#include <fmt/format.h>

#include <csignal>
#include <future>

#include "base/helper_spawner.hpp"
#include "runner/backend/backend.hpp"
#include "tests/support/wire.hpp"

namespace postern::test {
namespace {

// Building a sandbox in this process would take the host's network from the other tests. So `body` runs in a child,
// and the lines that it gives are what the test checks.
Strings in_a_child(const std::function<Strings()>& body) {
  const Fd said = memory_file("");
  Child child = Child::fork([&] { return write_all(said.get(), join(body(), "\n")) ? 0 : 1; });
  REQUIRE(child.wait(Clock::now() + patience).value() == 0);
  return lines_of(read_file("/proc/self/fd/" + std::to_string(said.get()), 1 << 20));
}

ProcessSpec sh(const std::string& script) { return {{"sh", "-c", script}, {}, {}}; }

// "OUTCOME STATUS OUTPUT"
std::string to_the_end(Process& process) {
  const std::string output = read_up_to(process.take_streams().output.get(), 4096, Clock::now() + patience);
  const RunResult result = process.wait(Clock::now() + patience).value();
  return fmt::format("{} {} {}", token(result.outcome), result.exit_code, trim(output));
}

// It runs until its input ends.
RunSpec idle_run() {
  RunSpec spec;
  spec.id = random_id();
  spec.process = sh("cat");
  spec.allow = {"example.test"};
  return spec;
}

}  // namespace

TEST_CASE("a sandbox starts further processes, each with its own streams, variables and end") {
  const Strings seen = in_a_child([] {
    Backend backend{{}, {}, EgressSettings{}};
    const std::unique_ptr<Sandbox> sandbox = backend.launcher().launch(idle_run());
    Streams mains = sandbox->take_streams();
    const auto run = [&](const ProcessSpec& spec) { return to_the_end(*sandbox->start_process(spec)); };
    const std::unique_ptr<Process> sleeper = sandbox->start_process(sh("sleep 600"));
    const std::unique_ptr<Process> left = sandbox->start_process(sh("sleep 600"));
    ProcessSpec writer = sh("echo $WORD >/tmp/shared; exit 3");
    writer.environment["WORD"] = "written";
    ProcessSpec on_terminal = sh("stty size");
    on_terminal.stdio = {winsize{5, 17, 0, 0}, true};

    Strings lines{run(writer),
                  run(sh("cat /tmp/shared; echo $WORD")),
                  run(on_terminal),
                  run({{"no-such-program"}, {}, {}}),
                  run(sh("curl -s example.test; curl -s example.test:8080 -o /dev/null -w %{http_code}")),
                  run(sh("touch /usr/a || ls -m /proc/$$/fd; exit"))};  // A pipe would show in the list.
    sleeper->signal(SIGTERM);
    lines.push_back(to_the_end(*sleeper));
    lines.emplace_back(sandbox->wait(Clock::now()) || left->wait(Clock::now()) ? "others ended too"
                                                                               : "the others go on");
    mains.input.reset();
    lines.emplace_back(token(sandbox->wait(Clock::now() + patience).value().outcome));
    lines.push_back(to_the_end(*left));
    return lines;
  });
  CHECK(join(seen, "|") ==
        "exited 3 |exited 0 written|exited 0 5 17|failed_to_start 127 |exited 0 hello from example.test|403|"
        "exited 0 0, 1, 2|signaled 143 |the others go on|exited|cancelled 137 ");
}

TEST_CASE("a helper can be started with the host's network, after its parent has left that network") {
  const Strings seen = in_a_child([] {
    HelperSpawner spawner;
    const Gateway gateway{3128};
    const auto fetch_through = [](HelperProcess helper) {
      ProxyProcess proxy{std::move(helper), {}, Allowlist{}, {}};
      proxy.attach("run", {.rules = {testnet::origin}});
      auto [client, proxys] = make_socket_pair();
      proxy.hand_over("run", std::move(proxys));
      Peer peer{std::move(client)};
      peer.send(get_request(testnet::origin + "/"s));
      return verdict_of(peer.read_message());
    };
    return Strings{fetch_through(spawner.start(HelperKind::proxy)),
                   fetch_through(HelperProcess::start(HelperKind::proxy))};
  });
  CHECK(seen == Strings{"200", "502 connection_failed"});
}

TEST_CASE("no request to the proxy waits for another") {
  const Origin stalled{80};
  ProxyProcess proxy{HelperProcess::start(HelperKind::proxy), {}, Allowlist{}, {}};
  // The proxy gives a run's last bytes a second to pass. On a busy machine even a quick answer may take longer.
  CHECK(eventually([&] {
    proxy.attach("run", {.rules = {"scripted.test"}});
    auto [client, proxys] = make_socket_pair();
    proxy.hand_over("run", std::move(proxys));
    const Peer uploader{std::move(client)};
    uploader.send("PUT http://scripted.test/ HTTP/1.1\r\nContent-Length: 9\r\n\r\n");
    const Peer server = stalled.accept();
    auto detached = std::async(std::launch::async, [&] { return proxy.detach("run"); });
    const bool is_slow = detached.wait_for(200ms) == std::future_status::timeout;
    proxy.attach("other", {.rules = {"example.test"}});
    proxy.detach("other");
    return is_slow && detached.wait_for(200ms) == std::future_status::timeout;
  }));
}

}  // namespace postern::test
