#pragma once

#include <map>
#include <optional>

#include "tests/support/programs.hpp"

// Makes one system call go wrong, in Postern or in a program that it starts.

namespace postern::test {

// The Nth time, over all those processes, that a system call is made.
struct Fault {
  enum class Effect { error, kill_caller, kill_first_process, kill_all };

  int call;
  size_t occurrence;
  int error = 0;
  Effect effect = Effect::error;  // A process is killed with SIGKILL, before the call is carried out.
  std::string_view argument{};    // If given, only the calls of processes with this in their command line count.
};

using CallCounts = std::map<int, size_t>;

struct Injected {
  Ran ran{};
  CallCounts calls{};        // How often each was made.
  std::string victim{};      // The program that made the call, if it came to that.
  bool has_stalled = false;  // Then all were killed.

  std::string describe(const Fault& fault) const;
};

// Where a fault may fall: before sandbox-init has executed a command, or anywhere.
enum class Span { set_up, whole };

class Injector {
 public:
  // Runs `body` under a seccomp filter that hands us each call that can fail, also those of all that it starts.
  // With `only_call`, most other calls pass uncounted, which is several times as fast.
  static void intercept(const std::function<void(Injector&)>& body, std::optional<int> only_call = std::nullopt);

  // Calls are counted, and the fault falls, only while `step` runs. Shells, curl and the like are spared.
  Injected during(const std::optional<Fault>& fault, Span span, const std::function<Ran()>& step);

 private:
  struct Trial;
  struct State;
  explicit Injector(State& state) : state_(state) {}

  State& state_;
};

// One step under a filter of its own. Its counts are complete only without a fault.
Injected inject(const std::optional<Fault>& fault, Span span, const std::function<Ran()>& step);

Injected run_with_fault(const Strings& arguments, const std::optional<Fault>& fault, const Strings& variables = {},
                        Span span = Span::set_up);

// An error for each of the calls, in a seeded order in which rare kinds of call come early.
std::vector<Fault> errors_in(const CallCounts& calls);

// Likewise, each way to kill at each of the calls.
std::vector<Fault> kills_in(const CallCounts& calls, const std::vector<Fault::Effect>& effects);

// Tries them in turn, and says how many. A plain run stops once `sample` have taken effect. POSTERN_FAULT_SECONDS
// bounds the time.
void try_each(const std::vector<Fault>& faults, size_t sample, const std::function<void(const Fault&)>& try_fault);

}  // namespace postern::test
