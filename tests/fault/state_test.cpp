// Full disks under what lasts: a user's trust, homes and reviews, and a session's workspace.

#include <csignal>

#include "tests/fault/crowd.hpp"
#include "tests/fault/key.hpp"
#include "tests/fault/small_disk.hpp"
#include "tests/project/desk.hpp"
#include "tests/service/service.hpp"

namespace postern::test {
namespace {

// With nothing left, and in a thorough run with each small amount too.
void with_each_shortage(const SmallDisk& disk, const std::function<void(bool has_nothing)>& short_of_room,
                        const std::function<void()>& afterwards) {
  for (const bool lacks_inodes : {false, true}) {
    for (size_t left = 0; left < (is_thorough() ? 16 : 1); ++left) {
      INFO(left, lacks_inodes ? " inodes left"s : " pages left"s);
      lacks_inodes ? disk.use_up_inodes(left) : disk.fill(left);
      short_of_room(left == 0);
      disk.free();
      afterwards();
    }
  }
}

}  // namespace

TEST_CASE("a full disk under a user's state folder keeps trust, homes and reviews, and opens nothing") {
  const Desk desk;
  desk.does("mkdir ~/.local");
  const SmallDisk disk{desk.path(".local")};
  const std::string before = desk.does(R"(echo secret >.env; echo 'hide = [".env"]' >postern.toml; postern trust >&2
      inside 'echo kept >~/note'; inside --review --id r 'echo kept >new'; snapshot)");
  const auto check_done_or_refused = [&](const std::string& script, bool must_fail) {
    const Ran ran = desk.tries(script);
    INFO(script, ": ", ran.err);
    CHECK(ran.out != Has{"secret"});
    if (must_fail) CHECK(ran.status != 0);
    // Git does not always name the cause.
    if (ran.status != 0) CHECK((ran.err == Has{"No space left"} || ran.err == Has{"postern: git "}));
    return ran.status == 0;
  };
  with_each_shortage(
      disk,
      [&](bool has_nothing) {
        CHECK(desk.does("inside 'cat ~/note; fails cat .env'") == "kept\n");
        check_done_or_refused("postern diff r", false);
        CHECK(desk.does("find ~/.local/state -name 'patch-*'") == "");
        for (const std::string id : {"r", "other"})
          check_done_or_refused("inside --review --id " + id + " 'cat .env 2>&-||true; cp b more; cp b a; rm more'",
                                has_nothing);

        desk.does("cp postern.toml ~/trusted; echo 'allow = [\"example.test\"]' >>postern.toml");
        const bool is_trusted = check_done_or_refused("postern trust", has_nothing);
        CHECK((desk.tries("inside true").err == Has{"project_untrusted"}) == !is_trusted);
        desk.does("cp ~/trusted postern.toml"s + (is_trusted ? "; postern trust" : ""));
      },
      [&] {
        CHECK(desk.does("postern diff r") == Has{"+kept"});
        CHECK(desk.does("inside --review --id r 'cat new ~/note; fails cat .env; rm -f more; echo one >a'") ==
              "kept\nkept\n");
        CHECK(desk.does("postern discard other || true; snapshot") == before);
      });
  disk.fill();
  desk.does("postern discard r; postern home clear");
  CHECK(desk.does("find ~/.local/state -name '*.new-*' -o -name '.unfinished-*' -o -name new -o -name note") == "");
}

TEST_CASE("a full disk under a session's workspace fails its writes, and loses neither a file nor the session") {
  Service service{{"--chromium", "/absent"}};
  service.supervisor().process().signal(SIGTERM);
  service.supervisor().finish();
  const SmallDisk disk{service.folder() / "state"};
  service.start_supervisor();
  const Key key;
  const std::string path = "/v1/workspaces/w/files/file";
  REQUIRE(service.call("PUT", path, "kept").status == 200);
  const std::string session = service.open_session(key.fields() + R"(, "workspace": "w")");
  const auto in_session = [&](const std::string& text) {
    return service.run(script(text) + R"(, "session": ")" + session + '"');
  };
  with_each_shortage(
      disk,
      [&](bool has_nothing) {
        const std::string written = in_session("cat file; cp file copy; " + Key::use());
        CHECK(field(written, "/stdout").starts_with("kept"));
        if (has_nothing) CHECK(field(written, "/stderr") == Has{"No space left"});

        const Service::Response another = service.call("POST", "/v1/sessions", '{' + key.fields() + '}');
        if (has_nothing || another.status != 200) CHECK(another.body == Has{"No space left"});
        if (another.status == 200)
          CHECK(service.call("DELETE", "/v1/sessions/" + field(another.body, "/id")).status == 200);
        CHECK(key.leaks_in(written + another.body) == "");
        CHECK(service.call("GET", path).body == "kept");
      },
      [&] { CHECK(field(in_session("cp file copy && cat copy && rm copy"), "/stdout") == "kept"); });
  CHECK(key.arrivals() >= 4);

  disk.fill();
  for (int tries = 0; tries < 2; ++tries)
    CHECK(field(service.call("DELETE", "/v1/sessions/" + session).body, "/endReason") == "deleted");
  CHECK(service.call("GET", path).body == "kept");
  CHECK(key.leaks_in(service.supervisor().out() + service.supervisor().err()) +
            key.leaks_beneath(service.folder() / "state") ==
        "");
  CHECK(key.strays() == "");
}

}  // namespace postern::test
