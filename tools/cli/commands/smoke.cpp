#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.hpp"
#include "runner/backend/backend.hpp"
#include "selftest/doctor/containers.hpp"
#include "selftest/doctor/primitives.hpp"
#include "selftest/smoke/groups.hpp"
#include "selftest/smoke/results.hpp"
#include "selftest/smoke/worker.hpp"
#include "service/gate/artifacts.hpp"
#include "tools/cli/commands/commands.hpp"
#include "tools/cli/options/output_file.hpp"
#include "tools/cli/options/runtime_options.hpp"
#include "tools/cli/options/shared_options.hpp"

namespace postern {
namespace {

using namespace smoke;
using Status = Finding::Status;

// What the groups work with.
struct SmokeSetup {
  HostSettings host;
  ClusterTargets targets;
  CgroupsAndQuotas cgroups_and_quotas;
  Hashes hashes;
  std::set<std::string> only;  // Empty for every check.
};

// Runs its checks, and returns the profile that they ran under.
using Group = std::function<Profile(const SmokeSetup&, const Report&)>;

Group in_sandboxes(std::vector<Checks> parts) {
  return [parts = std::move(parts)](const SmokeSetup& setup, const Report& report) {
    for (const Checks& whole : parts) {
      const Checks part = [&](Trial trial) {
        trial.only = setup.only;
        whole(trial);
      };
      if (runtime_of(setup.host) == RuntimeKind::kubernetes) {
        run_without_test_network(setup.host, part, report);
      } else {
        run_on_test_network(setup.host, setup.cgroups_and_quotas, part, report);
      }
    }
    return setup.host.resources.profile;
  };
}

Profile check_worker_group(const SmokeSetup& setup, const Report& report) {
  const std::optional<Target>& listed = setup.targets.listed;
  return run_worker_group(setup.host, setup.cgroups_and_quotas, try_service_primitives, setup.hashes,
                          listed ? "http://" + listed->text() : "", report);
}

void check_container(const Trial& trial) {
  for (const auto part : {check_container_resources, check_container_files, check_processes}) part(trial);
}

Group find_group(const std::string& name, const SmokeSetup& setup) {
  const RuntimeKind runtime = runtime_of(setup.host);
  if (name == "worker" && !setup.only.empty())
    throw Error("--only cannot pick from the group worker, whose checks build on each other");
  if (name == "worker") return check_worker_group;
  if (name == "egress" && runtime == RuntimeKind::kubernetes)
    return in_sandboxes({[&setup](const Trial& trial) { check_cluster_egress(trial, setup.targets); }});
  if (name == "egress") return in_sandboxes({check_egress});
  if (name == "hostile" && takes_image(runtime)) return in_sandboxes({check_container});
  if (name == "hostile") return in_sandboxes({check_resources, check_files, check_processes});
  if (name != "inspection" && name != "preview")
    throw Error("there is no group " + quote(name) + "; see `postern smoke --help`");
  if (takes_image(runtime)) throw Error("the group " + name + " is only for bwrap and runsc");
  return in_sandboxes({name == "preview" ? check_preview : check_inspection});
}

Options target_options(ClusterTargets& targets) {
  return {
      parsed_option("listed", "HOST[:PORT]", "Kubernetes: a server that the shared list does not allow [port 443]",
                    targets.listed, parse_web_target),
      parsed_option("direct", "ADDRESS:PORT", "Kubernetes: a public server, such as that one's address",
                    targets.direct, parse_listen_address),
      parsed_option("metadata", "ADDRESS:PORT", "Kubernetes: your cloud's metadata service", targets.metadata,
                    parse_listen_address)};
}

Option only_option(std::set<std::string>& ids) {
  const auto add = [&ids](const std::string& text) {
    const std::vector<std::string_view> named = split(text, ", ");
    if (named.empty()) throw Error("it names no check; write it like P0,P3");
    for (const std::string_view id : named) ids.emplace(id);
  };
  return {"only", "ID[,ID]...", "Makes only these checks of the groups, such as P0,P3", add, Option::repeats};
}

// A slip in an id must not pass for a check that has held.
void fail_unmade_checks(const std::set<std::string>& ids, const Arguments& groups, SmokeResults& results) {
  for (const std::string& id : ids) {
    if (std::ranges::any_of(results.findings, [&](const auto& entry) { return entry.second.id == id; })) continue;
    const Finding missing{printable(id), "the check is made", Status::failed,
                          "none with this id has run in " + join(groups, ", ")};
    print(to_line(missing));
    results.findings.emplace_back(groups.back(), missing);
  }
}

void warn_unless_gvisor_is_there(const HostSettings& host) {
  try {
    find_runsc(host);
  } catch (const Error& missing) {
    say(std::string("warning: sandbox_degraded: no_gvisor: NOTHING BELOW TRIES GVISOR, as ") + missing.what());
  }
}

void prepare_to_record(const std::string& gate_folder) {
  ::umask(022);  // The supervisor's user must be able to read them.
  for (const std::string& folder : {parent_of(gate_folder), gate_folder, gate_folder + "/artifacts"})
    make_folder(folder, 0755);
  checked(::access((gate_folder + "/artifacts").c_str(), W_OK), "record in", gate_folder);
}

// It is sealed as it is made, so there is no moment at which it could be edited unnoticed.
void record(const SmokeResults& results, const std::string& group, const std::string& gate_folder,
            const Hashes& hashes) {
  const std::string artifact = results.artifact(hashes);
  const std::string path = artifact_path(gate_folder, group, hashes);
  const std::string seal = seal_artifact(gate_folder, artifact);
  OutputFile{path}.write(artifact);
  OutputFile{path + ".sig"}.write(seal);
  say("recorded " + path);
}

}  // namespace

int smoke_command(const Arguments& arguments) {
  SmokeSetup setup;
  HostSettings& host = setup.host;
  std::string json_path;
  bool no_skips = false;
  bool records = false;
  Syntax syntax{"smoke [egress|hostile|inspection|worker|preview]... [OPTIONS]",
                "Attacks real sandboxes on a sealed network or in your cluster; by default egress and hostile. "
                "Exits 1 if a check fails.",
                {text_option("json", "FILE", "Also writes the findings as JSON", json_path),
                 switch_option("record", "Also records each group's findings in the gate's folder", records),
                 switch_option("no-skips", "Fails a check that this host cannot make", no_skips),
                 only_option(setup.only), profile_option(host.resources.profile)},
                Syntax::Operands::anywhere};
  syntax.add(host_options(host));
  syntax.add(service_options(host));
  syntax.add(image_options(host));
  syntax.add(target_options(setup.targets));
  Arguments names = parse_arguments(syntax, arguments);
  if (names.empty()) names = {"egress", "hostile"};
  for (const std::string& name : names) find_group(name, setup);
  if (records && !setup.only.empty()) throw Error("--record needs whole groups, so it cannot go with --only");
  require_image(host);
  if (runtime_of(host) == RuntimeKind::runsc) warn_unless_gvisor_is_there(host);
  std::optional<OutputFile> json_file;
  if (!json_path.empty()) json_file.emplace(json_path);
  if (records) prepare_to_record(host.gate_folder);

  setup.cgroups_and_quotas = find_cgroups_and_quotas(host);
  const bool is_bound = json_file || records;
  if (is_bound || std::ranges::count(names, "worker") != 0) setup.hashes = observe_hashes(host);
  const Hashes& hashes = setup.hashes;
  SmokeResults all;
  for (const std::string& name : names) {
    SmokeResults own;
    own.profile = find_group(name, setup)(setup, [&](Finding finding) {
      if (no_skips && finding.status == Status::skipped) finding.status = Status::failed;
      print(to_line(finding));
      own.findings.emplace_back(name, std::move(finding));
    });
    if (is_bound && observe_hashes(host) != hashes)
      throw Error("a program or an image changed while it was being tried");
    if (records) record(own, name, host.gate_folder, hashes);
    all.findings.insert(all.findings.end(), own.findings.begin(), own.findings.end());
    if (own.profile != Profile::production) all.profile = own.profile;
  }
  all.is_partial = !setup.only.empty();
  fail_unmade_checks(setup.only, names, all);
  if (json_file) json_file->write(all.artifact(hashes));
  if (all.count(Status::skipped) > 0)
    print(fmt::format("{} skipped, which this host cannot check\n", all.count(Status::skipped)));
  print(fmt::format("{} passed, {} failed\n", all.count(Status::passed), all.count(Status::failed)));
  return all.count(Status::failed) == 0 ? 0 : 1;
}

}  // namespace postern
