#include <map>

#include "tests/project/desk.hpp"

namespace postern::test {

TEST_CASE("the warning of a degraded sandbox is one short line, and --quiet drops remarks but not errors") {
  const Desk desk;
  const Strings said = lines_of(desk.tries("inside true").err);
  REQUIRE(said.size() == 1);
  CHECK(said[0].starts_with("postern: warning: sandbox_degraded: "));
  CHECK(said[0].ends_with("see `postern doctor`"));
  if (!is_sanitized()) CHECK(said[0].size() < 130);
  CHECK(desk.tries("inside --quiet --review --hide a --allow 127.0.0.1 'curl -so /dev/null a.test; touch .envrc'")
            .err.empty());
  CHECK(desk.tries("postern run --quiet -- absent").err == Has{"command_not_found"});
  CHECK(desk.tries("inside --quiet --timeout 100ms 'sleep 100'").err == Has{"timeout"});
}

TEST_CASE("--fail-on-refusal fails a run that was refused something and has not failed by itself") {
  const Desk desk;
  const auto run = [&](const std::string& script) {
    return desk.tries("inside --quiet --fail-on-refusal --allow a.test '" + script + "'");
  };
  CHECK(run("curl -sf a.test").status == 0);
  CHECK(run("curl -s b.test; exit 3").status == 3);
  CHECK(run("getent hosts b.test || true").status == 125);
  CHECK(run("curl -s b.test").err == Has{"request_refused: a request to b.test:80"});
}

TEST_CASE("an empty workspace by mistake gets a hint") {
  const Desk desk;
  const Has hint{"empty /workspace; --project . or --workspace ."};
  CHECK(desk.tries("postern run -- git status").err == hint);
  CHECK(desk.tries("cd src; postern run -- cat c").err == hint);
  CHECK(desk.tries("postern run -- true").err != hint);
  CHECK(desk.tries("cd src; postern run -- false").err != hint);
  CHECK(desk.tries("inside false").err != hint);
  CHECK(desk.tries("touch postern.toml; postern run -- ls").err == hint);
}

TEST_CASE("the help of run has examples, then the common options, and a group for every other") {
  const std::string help = run_postern({"run", "--help"}).out;
  CHECK(help.find("Examples:\n  postern run --project") < help.find("Common options:\n  --project"));
  CHECK(help.find("Common options:") < help.find("Network:"));
  CHECK(lines_of(help.substr(help.find("Other options:"))).size() == 2);
}

TEST_CASE("bash, zsh and fish complete commands, flags, values and ids") {
  const Desk desk;
  desk.does("inside --review --id waiting true");
  const LiveRun live{desk, ""};
  // Each prints what its shell offers for the line in $1.
  const std::string bash = "source " + conf_file("completion/postern.bash") +
                           "\nread -ra COMP_WORDS <<<\"$1\"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _postern "
                           "postern; printf '%s\\n' \"${COMPREPLY[@]}\"";
  const std::string fish = "fish --no-config -c 'source " + conf_file("completion/postern.fish") +
                           "; complete -C $argv[1]' \"$1\" | cut -f1";
  const std::string zsh =
      "mkdir -p ~/functions; cp " + conf_file("completion/postern.zsh") + R"sh( ~/functions/_postern
      zsh -f -c 'zmodload zsh/zpty; zpty shell zsh -fi
        zpty -w shell "fpath=(~/functions \$fpath); autoload compinit; compinit -u; postern() { [[ \$* == *--help || \$1 == ps ]] && command postern \$@ || print -r \"<\$@[-1]>\" }"
        zpty -w shell "$1$(printf "\t")"; zpty -r shell said "*<[-a-z]*>*"; print -r -- ${${said##*<}%>*}' zsh "$1")sh";
  for (const std::string& script : {bash, fish, zsh}) {
    for (const auto& [line, offer] :
         std::map<std::string, std::string>{{"postern disc", "discard"},
                                            {"postern run --proj", "--project"},
                                            {"postern run --network o", "off"},
                                            {"postern home cl", "clear"},
                                            {"postern allow --save l", "live"},
                                            {"postern apply w", "waiting"},
                                            {"postern apply --skip", "--skip-conflicts"}}) {
      const Ran ran = Running{desk.command(script) + Strings{line}}.finish();
      CHECK_MESSAGE(ran.out == offer + '\n', script, ran.err);
    }
  }
}

}  // namespace postern::test
