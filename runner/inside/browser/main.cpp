// browser-action-adapter: reads a JSON list of actions, carries them out in Chromium until one fails, and
// prints a line of JSON on what became of each. It runs inside the sandbox, as the workload.

#include <unistd.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/inside/browser/page.hpp"
#include "runner/inside/protocol/browser.hpp"

namespace postern::browser {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::minutes start_time{3};
constexpr size_t max_input_bytes = size_t{64} << 20;

void carry_out(const json::array& actions, bool reaches_loopback) {
  Page page{reaches_loopback, Clock::now() + start_time};
  for (const json::value& action : actions) {
    const Deadline began = Clock::now();
    json::object entry{{"type", value_at(action, "/type")}, {"ok", false}};
    const auto conclude = [&] {
      entry["url"] = page.url().substr(0, 2000);
      entry["durationMs"] = (Clock::now() - began) / 1ms;
      if (!write_all(STDOUT_FILENO, json::serialize(entry) + '\n')) throw_errno("write the report");
    };
    try {
      for (const auto& said : page.act(action)) entry[said.key()] = said.value();
    } catch (const std::exception& error) {
      entry["error"] = printable(error.what(), 2000);
      conclude();
      throw;
    }
    entry["ok"] = true;
    conclude();
  }
}

}  // namespace
}  // namespace postern::browser

int main(int count, char** arguments) {
  using namespace postern;
  static_cast<void>(::signal(SIGPIPE, SIG_IGN));
  try {
    refusing_as(ErrorCode::action_failed, [&] {
      browser::carry_out(boost::json::parse(read_up_to(STDIN_FILENO, browser::max_input_bytes)).as_array(),
                         count > 1 && std::string_view{arguments[1]} == browser::own_loopback_argument);
    });
    return 0;
  } catch (const Refusal& refusal) {
    static_cast<void>(
        write_all(STDERR_FILENO, token(refusal.code()) + ": " + printable(refusal.what(), 2000) + '\n'));
    return 1;
  }
}
