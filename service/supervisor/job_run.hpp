#pragma once

#include "service/supervisor/run_context.hpp"

namespace postern {

// One job, from the worker's order to the last answer. It has a thread of its own.
class JobRun {
 public:
  JobRun(RunContext& context, const Channel& worker, const Order& order);

  // Takes the job through the stages below, and answers the worker. Throws a Refusal if the job was refused and the
  // worker has had no answer yet.
  void run();

 private:
  void admit();     // The gate, the ceilings and the rules.
  bool claim_id();  // False if the id is known, which the worker has then been told.
  void enter_session();
  void join_queue();
  void wait_for_slot();  // Throws if the job is cancelled meanwhile.
  void launch();
  void hand_over_streams();
  RunResult supervise();
  void release_sandbox(const RunResult& result);
  void record_and_answer();

  void answer_if_detached(bool is_running);
  RunResult capture_until_end(int another_stop);
  RunResult with_supervisors_evidence(RunResult result) const;

  RunContext& context_;
  const Channel& worker_;
  const Order& order_;
  const StartRun& request_;
  const Job& job_;

  RunSpec spec_;
  std::shared_ptr<SandboxSession> session_;
  std::shared_ptr<void> keeping_session_busy_;
  std::unique_ptr<Sandbox> finished_sandbox_;  // One that has ended, and is removed only after the answer is out.
  std::optional<Slots::Ticket> ticket_;
  std::unique_ptr<Records::Entry> entry_;
  Workspaces::Use workspace_;
  std::unique_ptr<Sandbox> sandbox_;
  Streams streams_;
  Streams copies_;
  Record record_;
  bool was_queued_ = false;
  bool has_started_ = false;
  bool was_answered_ = false;
};

}  // namespace postern
