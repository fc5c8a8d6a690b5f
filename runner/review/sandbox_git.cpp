#include "runner/review/sandbox_git.hpp"

#include <thread>

#include "base/text.hpp"
#include "netns/namespaces.hpp"
#include "runner/view/worktrees.hpp"

namespace postern {

ReviewSandbox::ReviewSandbox(HostSettings host)
    : host_(std::move(host)), cgroups_and_quotas_(find_cgroups_and_quotas(host_.resources)) {
  gain_namespace_privilege();
}

std::unique_ptr<Process> ReviewSandbox::start(const Review& review, const ProcessSpec& process) {
  if (!sandbox_) {
    host_.runtime = review.record().runtime;
    if (!backend_) backend_.emplace(host_, cgroups_and_quotas_, std::nullopt);
    RunSpec spec;
    spec.id = random_id();
    spec.process.command = {"cat"};  // It waits, since its input stays open.
    spec.sandbox.network = NetworkMode::off;
    spec.sandbox.workspace = review.project();
    spec.sandbox.workspace_keeps_path = true;
    for (const std::string& folder : review.record().folders) spec.sandbox.shares.push_back({folder, false});
    review.add_layers_to(spec.sandbox);
    // The host's own repository says where it borrows objects from, and nothing but git runs here.
    for (const std::string& part : repository_parts_outside(review.project())) {
      if (!spec.sandbox.layers.contains(part)) spec.sandbox.shares.push_back({part, false});
    }
    sandbox_ = backend_->launcher().launch(spec);
  }
  return sandbox_->start_process(process);
}

Git::Output SandboxGit::run_into(const Arguments& arguments, std::string_view input,
                                 const std::function<std::string(const Fd&)>& consume) const {
  ProcessSpec spec;
  spec.command = command_line(git_folder_, arguments);
  for (const auto& [name, value] : variables()) spec.environment[name] = value;
  spec.environment["GIT_GRAFT_FILE"] = "/nonexistent";
  const Deadline deadline = Clock::now() + timeout;
  Output output{};
  int input_error = 0;
  std::jthread writer;
  std::jthread reader;
  const std::unique_ptr<Process> process = sandbox_.start(review_, spec);  // Its end lets those two end.
  Streams streams = process->take_streams();
  writer = std::jthread{[input, &input_error, to = std::move(streams.input)] {
    if (!write_all(to.get(), input) && errno != EPIPE) input_error = errno;
  }};
  reader = std::jthread{[&output, deadline, from = std::move(streams.errors)] {
    output.errors = read_up_to(from.get(), 65536, deadline);
  }};
  output.text = consume(std::exchange(streams.output, {}));
  const std::optional<RunResult> result = process->wait(deadline);
  if (!result) throw Error("git " + arguments.at(0) + " has not ended within half an hour");
  if (result->error) throw Error("cannot run git on the review: " + result->error->message);
  reader.join();
  writer.join();
  if (input_error != 0) throw SystemError("write to git " + arguments.at(0), input_error);
  output.status = result->exit_code;
  return unless_cut_short(arguments, std::move(output));
}

Git::Output SandboxGit::try_to_run(const Arguments& arguments, std::string_view input) const {
  return run_into(arguments, input, [](const Fd& from) {
    std::string text = read_up_to(from.get(), max_output_bytes, Clock::now() + timeout);
    if (text.size() == max_output_bytes) throw Error("git has printed more than 1 GiB about the review");
    return text;
  });
}

}  // namespace postern
