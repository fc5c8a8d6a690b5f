// browser-action-adapter: reads a JSON list of actions, carries them out in Chromium until one fails, and
// prints a JSON list of what became of each. It runs inside the sandbox, as the workload.

#include <unistd.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <csignal>

#include "base/error.hpp"
#include "base/text.hpp"
#include "runner/browser/page.hpp"

namespace postern::browser {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::minutes start_time{3};
constexpr size_t max_input_bytes = size_t{64} << 20;

void carry_out(const json::array& actions, json::array& report) {
  Page page{Clock::now() + start_time};
  for (const json::value& action : actions) {
    const Deadline began = Clock::now();
    json::object& entry =
        report.emplace_back(json::object{{"type", at(action, "/type")}, {"ok", false}}).get_object();
    const auto conclude = [&] {
      entry["url"] = page.url().substr(0, 2000);
      entry["durationMs"] = (Clock::now() - began) / 1ms;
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

int main() {
  using namespace postern;
  static_cast<void>(::signal(SIGPIPE, SIG_IGN));
  boost::json::array report;
  std::string failure;
  try {
    refusing_as("action_failed", [&] {
      browser::carry_out(boost::json::parse(read_up_to(STDIN_FILENO, browser::max_input_bytes)).as_array(), report);
    });
  } catch (const Refusal& refusal) {
    failure = refusal.code() + ": " + printable(refusal.what(), 2000) + '\n';
  }
  return write_all(STDOUT_FILENO, boost::json::serialize(report) + '\n') && write_all(STDERR_FILENO, failure) &&
                 failure.empty()
             ? 0
             : 1;
}
