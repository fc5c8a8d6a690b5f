#pragma once

#include <memory>
#include <optional>
#include <string>

#include "net/io/relay.hpp"
#include "proxy/request/engine.hpp"

namespace postern {

// How a request ended.
struct Ending {
  Reason reason = Reason::listed;
  std::string detail{};  // For the client.
  bool keep_alive = false;
  bool opens_tunnel = false;  // The request is answered, and its bytes are yet to be relayed.
  bool is_inspected = false;  // The request is yet to be judged, and passed on.

  bool ok() const { return reason == Reason::listed; }
};

class Origins;

// What a session has if it is inspected. An outer one is the connection, and an inner one is a request on it.
struct Inspected {
  size_t inner_sessions = 0;
  std::shared_ptr<Origins> origins;  // For plain requests to the proxy's port.

  std::shared_ptr<Session> outer;
  std::optional<RequestSummary> request;
  std::string request_rule;  // As in Traffic::Destination.
  // What a stop interrupts.
  std::weak_ptr<MessageStream> client;
  std::weak_ptr<MessageStream> origin;
  std::weak_ptr<Stream> connecting;
};

// One client connection, and the request that it is on. The steps that serve a request work on this;
// the engine reaches in from outside to end it, when time runs out or the policy changes.
class Session final : public StreamPair {
 public:
  // A request that lasts longer gets an audit record while it is still open.
  static constexpr std::chrono::seconds long_request{2};
  static constexpr std::chrono::seconds half_closed_timeout{5};

  Session(Engine& engine, Fd socket, Caller caller);
  explicit Session(const std::shared_ptr<Session>& outer);  // An inner one, which has no socket.

  // --- For the steps.

  Engine& engine() { return engine_; }
  const ProxyLimits& limits() const { return engine_.settings().limits; }

  Caller& caller() { return caller_; }
  const Caller& caller() const { return caller_; }
  Policy policy() const;
  AuditRecord& record() { return *record_; }
  bool has_record() const { return record_.has_value(); }

  Inspected& inspected();
  // The request that rules are held against. Null unless this is an inner session.
  const RequestSummary* summary() const {
    return inspected_ && inspected_->request ? &*inspected_->request : nullptr;
  }

  // A session has one Condition for all that it waits for beside its streams. A stop notifies it too.
  Awaitable<void> wait_for_change() { return changed().wait(); }
  std::shared_ptr<Condition> shared_condition() { return {shared_from_this(), &changed()}; }

  void begin_request();
  void end_request(Reason outcome);
  void set_allowed();
  void set_reached();
  // For --host-port, which the caller has allowed: no rule has a say, now or later.
  void set_allowed_as_host_port() { allowed_ = is_host_port_ = true; }

  // True if policy() can judge `target` at once. Otherwise the slow part, which is compiling and matching patterns,
  // is now under way on another thread: wait, and ask again.
  [[nodiscard]] bool prepare_verdict(const Target& target);

  // Under --ask, true if the request is to wait for a change of the rules. Silence then stops it for `refusal`.
  [[nodiscard]] bool ask(Reason refusal);

  // Whom a pooled connection belongs to: this run, from this address, for this target.
  std::string pool_owner() const;
  void keep_upstreams_private();
  bool has_private_upstreams() const { return !private_mark_.empty(); }

  // Replaces the deadline. Past it, the session is stopped for `reason`.
  void expire_in(Clock::duration time, Reason reason);

  // Counts bytes that are about to be relayed. False, and stopped, if they exceed the budget.
  [[nodiscard]] bool account(Flow flow, size_t bytes) override;

  // Whether the client has sent bytes that are yet to be judged or passed on.
  bool has_unread_input() const;

  // Makes every wait of this session fail at once. The first reason stands.
  void stop(Reason reason);
  const std::optional<Reason>& stopped() const { return stopped_; }
  bool is_abandoned() const { return abandoned_; }

  // Lets the client's side work again for a last answer, unless the session was abandoned.
  void resume_client();

  // --- For the engine.

  void hold(Admission::Slot slot) { slot_ = std::move(slot); }
  // Records a request that is refused before anything of it is read.
  void record_refusal(Reason reason);
  // While an outer session has inner ones, they have the records and the deadlines.
  void note_inner_begun();
  void note_inner_ended();
  void check_time(Deadline now, WallTime wall_time);
  void recheck();
  void shorten_idle_timeout();
  void abandon(Reason reason);  // Like stop, but with no last answer.
  void fail(const std::exception_ptr& failure);

 private:
  void cut(Side blamed) override;
  Awaitable<bool> check_opening() override;
  Pipes::Lease take_pipe() override { return engine_.pipes().take(); }
  void note_failure(const std::exception_ptr& failure) override;
  bool client_only_left() const override { return stopped_ == Reason::client_closed; }

  bool client_has_hung_up();
  void write_record(bool still_open);
  void count_traffic(Reason reason);
  void tell_watchers(Reason reason);
  std::vector<KnownVerdict> missing_verdicts(const Target& target) const;
  void start_slow_job(std::vector<KnownVerdict> wanted);

  Engine& engine_;
  Admission::Slot slot_;

  Caller caller_;

  std::optional<AuditRecord> record_;  // While there is a request.
  Deadline began_;
  bool allowed_ = false;
  bool reached_ = false;
  bool is_host_port_ = false;
  bool announced_ = false;
  bool probes_upstream_ = false;

  std::vector<KnownVerdict> known_verdicts_;  // For this request.
  Questions::Waiter question_;                // While it waits for an answer.
  Deadline slow_job_deadline_ = no_deadline;  // While one is under way.

  Deadline deadline_ = no_deadline;
  Reason on_deadline_ = Reason::idle_timeout;
  std::optional<Reason> stopped_;
  bool abandoned_ = false;

  std::string private_mark_;
  std::unique_ptr<Inspected> inspected_;
};

}  // namespace postern
