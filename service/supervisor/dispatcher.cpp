#include "service/supervisor/dispatcher.hpp"

#include "service/supervisor/job_run.hpp"

namespace postern {
namespace {

constexpr std::chrono::seconds order_timeout{30};

void validate_idle_time(const std::optional<std::chrono::milliseconds>& time) {
  if (time > Job::max_time) throw Refusal(ErrorCode::bad_request, "idleTimeoutMs: is too long");
}

// Has a function for each kind of order.
struct Dispatcher {
  RunContext& context;
  const Channel& worker;
  const Order& order;

  void answer(const KnownRun& run) const { send_known_run(worker, run, context.stopping.get()); }

  void operator()(const GetHealth& /*request*/) const {
    send_answer(worker, HealthReport{to_json(context.gate.judge(order.workers_hash))});
  }

  void operator()(const GetMetrics& /*request*/) const {
    send_answer(worker, MetricsReport{context.format_metrics(order)});
  }

  void operator()(const StartRun& /*request*/) const { JobRun{context, worker, order}.run(); }

  void operator()(const GetRun& request) const { answer(context.records.find(request.id)); }

  void operator()(const CancelRun& request) const { answer(context.records.cancel(request.id)); }

  void operator()(const ProbeService& request) const {
    if (const std::optional<ReadyService> service = context.services.probe(request.id))
      return send_answer(worker, *service);
    answer(context.records.find(request.id));
  }

  void operator()(const DialService& request) const {
    refuse_unconfined_in(context.settings.host.resources.profile, "router", request.router);
    send_answer(worker, ServiceStream{context.services.dial(request.name)});
  }

  void operator()(const RemoveWorkspace& request) const {
    context.workspaces->remove(request.name);
    send_answer(worker, Done{});
  }

  void operator()(const ReadOutput& request) const { send_answer(worker, context.records.read_output(request)); }

  void operator()(const ControlRun& request) const {
    NoRoom full{context.records.control(request)};
    if (full.changed) return send_answer(worker, std::move(full));
    send_answer(worker, Done{});
  }

  void operator()(const StartSession& request) const {
    validate(request.description);
    validate_idle_time(request.idle_time);
    context.require_open_gate(order);
    context.sessions.host(context, worker, request);
  }

  void operator()(const GetSession& request) const { send_answer(worker, context.sessions.report(request.id)); }

  void operator()(const ChangeSession& request) const {
    validate(Job{.id = {}, .allow = request.allow.value_or(std::vector<std::string>{})});
    validate_idle_time(request.idle_time);
    context.require_open_gate(order);
    context.sessions.find_running(request.id)->change(request);
    send_answer(worker, context.sessions.report(request.id));
  }

  void operator()(const EndSession& request) const { send_answer(worker, context.sessions.remove(request.id)); }

  void operator()(const PublishPort& request) const {
    context.require_open_gate(order);
    if (request.router) refuse_unconfined_in(context.settings.host.resources.profile, "router", *request.router);
    send_answer(worker,
                ReadyService{context.sessions.find_running(request.session)->publish(request.port), true, {}});
  }

  void operator()(const ListSessions& request) const { send_answer(worker, context.sessions.list(request.page)); }

  void operator()(const ListRuns& request) const { send_answer(worker, context.records.list(request)); }

  void operator()(const ListWorkspaces& request) const {
    send_answer(worker, context.workspaces->list(request.page));
  }
};

}  // namespace

void dispatch(RunContext& context, const Channel& worker) {
  try {
    refusing_as(ErrorCode::supervisor_failed, [&] {
      if (const std::optional<Order> order = worker.receive<Order>(Clock::now() + order_timeout))
        std::visit(Dispatcher{context, worker, *order}, order->request);
    });
  } catch (const Refusal& refusal) {
    context.metrics.count_refusal(refusal.code());
    send_answer(worker, Failed::of(refusal));
  }
}

}  // namespace postern
