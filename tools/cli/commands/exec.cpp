#include <algorithm>

#include "base/file.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/run/foreground.hpp"
#include "tools/cli/run/options.hpp"
#include "tools/cli/run/stdio.hpp"

namespace postern {

int exec_command(const Arguments& arguments) {
  live::Execute request;
  Syntax syntax{"exec [OPTIONS] ID -- COMMAND...",
                "Runs another command in a live sandbox, with the same confinement, limits and variables. Exits as "
                "`run` does.",
                environment_options(request.environment, request.secret_names), Syntax::Operands::anywhere};
  syntax.examples = {"exec 3f2a -- bash"};
  if (std::ranges::count(arguments, "--") == 0) syntax.operands = Syntax::Operands::command;
  const Arguments operands = parse_arguments(syntax, arguments);
  if (operands.size() < 2) throw Error("give a run and a command: postern " + syntax.usage);
  const std::string id = complete_id(operands[0], list_live_runs(), "live run");

  const StdioPlan plan = plan_stdio();
  request.command = {operands.begin() + 1, operands.end()};
  request.terminal = plan.terminal;
  request.errors_join_output = plan.errors_join_output;
  request.callers_folder = current_folder();
  const RunCall call{id, std::move(request)};
  wait_readable(call.channel().fd(), Clock::now() + std::chrono::minutes{1});  // Ctrl-C still ends this wait.
  const RunResult result = relay_further_process(call, plan, catch_run_signals());
  if (result.error) say(token(result.error->code) + ": " + result.error->message);
  return result.exit_code;
}

}  // namespace postern
