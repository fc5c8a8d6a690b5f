#include <fmt/format.h>

#include "selftest/doctor/containers.hpp"
#include "service/gate/artifacts.hpp"
#include "service/gate/decision.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/keys.hpp"
#include "tools/cli/options/runtime_options.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

int make_gate_key(const Arguments& arguments) {
  return keygen_action("gate", "the gate's approvers folder", arguments);
}

int approve(const Arguments& arguments) {
  std::string key_file;
  const Syntax syntax{"gate approve --key FILE RECORD",
                      "Prints an approver's signature of a decision record, for the gate's signatures folder.",
                      {text_option("key", "FILE", "The approver's private key", key_file)},
                      Syntax::Operands::anywhere};
  const Arguments records = parse_arguments(syntax, arguments);
  if (key_file.empty() || records.size() != 1) throw Error("give a key and one record: postern " + syntax.usage);
  print(approve_decision(records[0], read_private_key(key_file)));
  return 0;
}

int status(const Arguments& arguments) {
  HostSettings host;
  Syntax syntax{"gate status [OPTIONS]",
                "Judges the gate's folder as a supervisor of this build would. Exits 1 on NO_GO.",
                service_options(host)};
  syntax.add(host_options(host));
  syntax.add(image_options(host));
  parse_arguments(syntax, arguments);
  require_image(host);
  bool is_open = true;
  const auto show = [&](const char* name, const std::vector<std::string>& problems) {
    print(fmt::format("{}: {}\n", name, problems.empty() ? "GO" : "NO_GO"));
    for (const std::string& problem : problems) print("  " + printable(problem, 2000) + '\n');
    is_open &= problems.empty();
  };
  show("adrCosign", decision_problems(host.gate_folder));
  show("productionCutoverGate", artifact_problems(host.gate_folder, observe_hashes(host)));
  return is_open ? 0 : 1;
}

}  // namespace

int gate_command(const Arguments& arguments) {
  return choose_action("gate",
                       "The gate keeps a production supervisor at NO_GO until it has been approved and tried.",
                       {{"keygen", "FILE", make_gate_key},
                        {"approve", "--key FILE RECORD", approve},
                        {"status", "[--gate DIR]", status}},
                       arguments);
}

}  // namespace postern
