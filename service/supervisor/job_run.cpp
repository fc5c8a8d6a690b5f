#include "service/supervisor/job_run.hpp"

#include <thread>

#include "base/hash.hpp"
#include "service/supervisor/capture.hpp"
#include "service/supervisor/plan.hpp"
#include "service/supervisor/session_run.hpp"

namespace postern {
namespace {

using namespace std::chrono_literals;

constexpr size_t max_service_output_bytes = 65536;

// Whether a run that has ended may give up its slot before its files are removed.
bool holds_little(const QuotaEvidence& quota, bool keeps_workspace) {
  const auto is_little = [](const std::optional<DiskUse>& use) {
    return !use || (use->bytes_used < (uint64_t{16} << 20) && use->inodes_used < 1000);
  };
  return (keeps_workspace || is_little(quota.workspace)) && is_little(quota.scratch);
}

}  // namespace

JobRun::JobRun(RunContext& context, const Channel& worker, const Order& order)
    : context_(context),
      worker_(worker),
      order_(order),
      request_(std::get<StartRun>(order.request)),
      job_(request_.job),
      record_{job_.capability, {}} {}

void JobRun::run() {
  admit();
  if (!claim_id()) return;
  enter_session();
  join_queue();
  try {
    refusing_as(ErrorCode::supervisor_failed, [&] {
      wait_for_slot();
      launch();
      hand_over_streams();
      const RunResult result = supervise();
      release_sandbox(result);
      record_.result = with_attestation(to_json(result, job_), context_.notary.sign(spec_, result));
      context_.metrics.count_run(result.outcome);
    });
  } catch (const Refusal& refusal) {
    sandbox_.reset();
    copies_ = {};
    workspace_ = {};
    const bool is_cancelled = has_started_ || refusal.code() == ErrorCode::cancelled;
    const Outcome outcome = is_cancelled ? Outcome::cancelled : Outcome::failed_to_start;
    context_.metrics.count_run(outcome);
    if (!was_answered_ && !is_cancelled) throw;
    RunResult result{job_.id, outcome};
    result.error = {refusal.code(), refusal.what()};
    record_ = {job_.capability, with_attestation(to_json(result, job_), context_.notary.sign(spec_, result))};
  }
  record_and_answer();
}

void JobRun::admit() {
  validate(job_);
  context_.require_open_gate(order_);
  if (request_.router) refuse_unconfined_in(context_.settings.host.resources.profile, "router", *request_.router);
  spec_ = plan_run(job_, context_.settings);
  Backend& backend = context_.require_backend(job_.network);
  if (job_.network == NetworkMode::proxy_only || !job_.allow.empty()) backend.proxy()->vet(job_.allow);
  if (job_.capability == Capability::get || job_.capability == Capability::remove ||
      (job_.capability == Capability::artifact_read && !job_.workspace.empty()))
    context_.workspaces->require(job_.workspace);
}

bool JobRun::claim_id() {
  KnownRun known;
  entry_ = context_.records.claim(job_, known);
  if (!entry_) send_known_run(worker_, known, context_.stopping.get());
  return entry_ != nullptr;
}

void JobRun::answer_if_detached(bool is_running) {
  if (job_.delivery == Job::Delivery::detached && !std::exchange(was_answered_, true))
    send_answer(worker_, RunState{job_.capability, is_running});
}

void JobRun::enter_session() {
  if (job_.session.empty()) return;
  session_ = context_.sessions.find_running(job_.session);
  keeping_session_busy_ = session_->count_run();
}

void JobRun::join_queue() {
  if (session_) {
    ticket_.emplace(context_.session_slots, job_.session);
  } else if (moves_files(job_.capability)) {
    ticket_.emplace(context_.transfer_slots, job_.workspace);
  } else {
    ticket_.emplace(context_.run_slots);
  }
  spec_.stops = {entry_->cancel_fd(), context_.stopping.get()};
  if (job_.delivery != Job::Delivery::detached) spec_.stops.push_back(worker_.fd());
  was_queued_ = !ticket_->wait_for_slot(Clock::now());
  if (was_queued_) answer_if_detached(false);
}

void JobRun::wait_for_slot() {
  const Deadline give_up = Clock::now() + context_.settings.queue_time;
  for (bool has_slot = false;; has_slot = ticket_->wait_for_slot(Clock::now() + 50ms)) {
    if (is_any_readable(spec_.stops))
      throw Refusal(ErrorCode::cancelled, "the run was cancelled before it started");
    if (has_slot) break;
    if (Clock::now() > give_up)
      throw Refusal(ErrorCode::queue_full, "the run waited longer than --queue-timeout; try again later");
  }
  if (was_queued_) context_.require_open_gate(order_);
  // The worker leaves a service once that is ready.
  if (job_.is_service() || job_.delivery == Job::Delivery::followed) std::erase(spec_.stops, worker_.fd());
}

void JobRun::launch() {
  if (!job_.workspace.empty()) {
    workspace_ = context_.workspaces->use(job_.workspace, spec_.sandbox.limits);
    if (!workspace_.has_quota) plan_without_quota(spec_, job_);
  }
  spec_.sandbox.workspace = workspace_.path;
  spec_.sandbox.workspace_is_managed = true;
  // The file routes give no result that could carry a statement.
  if (!moves_files(job_.capability)) context_.notary.begin(spec_);
  if (spec_.attestation && !job_.input.empty())
    spec_.attestation->note("input",
                            boost::json::object{{"size", job_.input.size()}, {"sha256", sha256(job_.input)}});
  if (spec_.attestation && job_.is_service()) note_previews(*spec_.attestation, {job_.service.port});
  if (session_) session_->attest_run(spec_);
  sandbox_ = session_ ? launch_in(*session_, spec_) : context_.launch(spec_);
  has_started_ = true;
  entry_->set_running();
  answer_if_detached(true);
}

void JobRun::hand_over_streams() {
  streams_ = sandbox_->take_streams();
  if (job_.delivery == Job::Delivery::streamed_input)
    send_answer(worker_, RunStreams{std::move(streams_.input), {}, {}});
  if (job_.delivery != Job::Delivery::streamed_output && job_.delivery != Job::Delivery::followed) return;
  if (!starts_program(job_.capability))
    return send_answer(worker_, RunStreams{{}, std::move(streams_.output), std::move(streams_.errors)});
  // A program's output passes through its log, for other readers.
  RunStreams handed;
  for (auto [source, copy, end] : {std::tuple{&streams_.output, &copies_.output, &handed.output},
                                   std::tuple{&streams_.errors, &copies_.errors, &handed.errors}}) {
    Pipe pipe = make_pipe();
    if (*source) *copy = std::move(pipe.write);
    *end = std::move(pipe.read);
  }
  send_answer(worker_, std::move(handed));
}

RunResult JobRun::capture_until_end(int another_stop) {
  std::vector<int> stops = spec_.stops;
  stops.push_back(another_stop);
  const size_t most =
      std::min(context_.settings.max_output_bytes, job_.is_service() ? max_service_output_bytes : SIZE_MAX);
  CapturePlan plan{job_, entry_->inbox(), entry_->log(),      record_,
                   most, stops,           std::move(copies_), Clock::now() + spec_.sandbox.limits.time.value()};
  return with_supervisors_evidence(capture(*sandbox_, std::move(streams_), std::move(plan)));
}

RunResult JobRun::supervise() {
  if (!job_.is_service()) return capture_until_end(-1);
  RunResult start{job_.id, Outcome::exited};
  start.evidence = sandbox_->evidence();
  return context_.services.host(job_, *sandbox_, with_supervisors_evidence(start), worker_,
                                std::bind_front(&JobRun::capture_until_end, this));
}

RunResult JobRun::with_supervisors_evidence(RunResult result) const {
  add_supervisors_evidence(result.evidence.value(), context_.settings.host,
                           job_.capability == Capability::browser_action);
  if (request_.router) note_helper(*result.evidence, "router", *request_.router);
  return result;
}

void JobRun::release_sandbox(const RunResult& result) {
  if (!job_.is_service() && holds_little(sandbox_->evidence().quota, !job_.workspace.empty()))
    finished_sandbox_ = std::move(sandbox_);
  sandbox_.reset();
  Workspaces::Use workspace = std::exchange(workspace_, {});
  keeping_session_busy_.reset();
  if (result.exit_code != 0 && (moves_files(job_.capability) || job_.capability == Capability::artifact_write))
    context_.workspaces->undo(job_.workspace, std::move(workspace));
}

void JobRun::record_and_answer() {
  const auto record = std::make_shared<const Record>(std::move(record_));
  // Much output keeps its slot until the worker has it, so that the slots bound the sum.
  if (was_answered_ || !is_large(*record)) ticket_.reset();
  if (!moves_files(job_.capability)) entry_->finish(record);
  entry_.reset();
  if (!was_answered_) send_known_run(worker_, record, context_.stopping.get());
  std::this_thread::yield();  // The worker may wait for this processor, and the sandbox is taken down next.
}

}  // namespace postern
