#include "proxy/control/proxy_helper.hpp"

#include <netinet/in.h>

#include <map>

#include "base/text.hpp"
#include "net/io/async_channel.hpp"
#include "proxy/control/callers_rules.hpp"
#include "proxy/control/protocol.hpp"
#include "proxy/ingress/proxy_port.hpp"
#include "proxy/policy/routes.hpp"
#include "proxy/request/inspector.hpp"
#include "proxy/request/session.hpp"
#include "proxy/server/client_sockets.hpp"
#include "proxy/server/confinement.hpp"
#include "proxy/server/proxy.hpp"

namespace postern {
namespace {

using namespace control;
using Content = decltype(ProxyAnswer::content);
using List = std::shared_ptr<const Allowlist>;

// A workload may write its last bytes and exit at once. They get this long to pass.
constexpr std::chrono::seconds last_bytes_timeout{1};

void add_rules(Allowlist& list, const SharedRules& part) {
  for (const WrittenRule& rule : part.rules) list.add(parse_rule(rule.text), rule.text, rule.source, rule.line);
}

std::shared_ptr<Inspector> make_inspector(const std::shared_ptr<Inspection>& given) {
  auto inspector = std::make_shared<Inspector>(given->scope, given->authority, std::move(given->trusted));
  if (!given->placeholders.empty())
    inspector->credentials.emplace(std::move(given->credential_helper), given->placeholders);
  return inspector;
}

List list_credential_hosts(const std::vector<Placeholder>& placeholders) {
  std::vector<std::string> hosts;
  for (const Placeholder& each : placeholders) hosts.insert(hosts.end(), each.hosts.begin(), each.hosts.end());
  return hosts.empty() ? nullptr : list_hosts(hosts);
}

Awaitable<LineTally::Sum> sum_once_written(std::shared_ptr<const LineTally> tally) {
  for (const Deadline give_up = Clock::now() + LogWriter::flush_time;
       tally->has_lines_waiting() && Clock::now() < give_up;)
    co_await sleep_until(Clock::now() + std::chrono::milliseconds{2});
  co_return tally->sum();
}

// Carries out the parent's requests, each in a coroutine of its own.
class ControlServer {
 public:
  ControlServer(Proxy& proxy, Channel parent) : proxy_(proxy), parent_(proxy.executor(), std::move(parent)) {}

  Awaitable<void> serve() {
    for (;;) {
      std::optional<ProxyRequest> request = co_await parent_.receive<ProxyRequest>();
      if (!request) break;
      start_coroutine(proxy_.executor(), answer(std::move(*request)));
    }
    is_closing_ = true;
    runs_.clear();
    const Engine::Filter all = [](const Session&) { return true; };
    co_await proxy_.stop_all(all, Reason::shutting_down);
  }

 private:
  Awaitable<void> answer(ProxyRequest request) {
    ProxyAnswer answer{request.number, Done{}};
    try {
      Awaitable<Content> work =
          std::visit([this](auto& content) { return carry_out(std::move(content)); }, request.content);
      answer.content = co_await std::move(work);
    } catch (const std::exception& error) {
      answer.content = Failed::of(error);
    }
    const FromProxy message = std::move(answer);
    co_await parent_.send<FromProxy>(message);
  }

  // Each job has an owner of its own, so that none waits behind another.
  template <typename Result>
  Awaitable<Result> on_another_thread(std::function<Result()> job) {
    return await_result(jobs_, std::to_string(++jobs_started_), std::move(job));
  }

  Awaitable<Content> carry_out(AttachRun request) {
    const Deadline deadline = Clock::now() + attach_timeout;
    const auto run = std::make_shared<LinkedRun>();
    run->id = request.run;
    run->learning = request.is_learning;
    run->host_ports = request.host_ports;
    if (request.ask_timeout) run->questions.emplace(*request.ask_timeout);
    if (request.keeps_recent_requests) run->recent.emplace();
    if (proxy_.settings().tallies_audit && proxy_.has_audit()) run->audit_tally = std::make_shared<LineTally>();
    std::function<List()> read =
        std::bind_front(read_rules, request.rules, proxy_.settings().lists, Author::caller);
    if (request.rules.empty()) run->rules = read();
    if (!request.rules.empty()) run->rules = co_await on_another_thread(std::move(read));
    std::shared_ptr<Inspector> inspector;
    if (request.inspection) {
      run->credential_hosts = list_credential_hosts(request.inspection->placeholders);
      std::function<std::shared_ptr<Inspector>()> make =
          std::bind_front(make_inspector, std::make_shared<Inspection>(std::move(*request.inspection)));
      inspector = co_await on_another_thread(std::move(make));
      jobs_.add("preparing", [inspector] { inspector->prepare(); });
    }
    if (is_closing_ || Clock::now() > deadline) throw Error("the proxy took too long to read the rules");
    if (runs_.contains(run->id)) throw Error("the run id " + run->id + " is in use");
    Caller caller{Address::v4(INADDR_LOOPBACK), run};
    caller.inspector = std::move(inspector);
    const bool is_transparent = static_cast<bool>(request.transparent.connections);
    if (is_transparent)
      caller.stub =
          std::make_shared<StubMemory>(proxy_.settings().synthetic_range, NameTable::max_names_of_run, random_id());
    auto sockets = std::make_unique<ClientSockets>(proxy_, std::move(caller));
    if (request.listener) sockets->serve_proxy_port(std::move(request.listener));
    if (is_transparent) sockets->serve_transparently(std::move(request.transparent), Interception::tproxy);
    runs_[run->id] = std::move(sockets);
    co_return Done{};
  }

  Awaitable<void> set_lists(Lists lists) {
    co_await proxy_.set_lists(std::move(lists));
    const Access& access = proxy_.first_engine().access();
    for (const auto& run : runs_) {
      const Caller& caller = run.second->caller();
      const auto is_answered = [&](const Questions::Subject& asked) {
        const Decision now =
            access.policy_for(caller).decide(asked.target, asked.request ? &*asked.request : nullptr);
        const bool is_about_other_ref =
            !now.ref.empty() && rule_for(asked.target, *asked.request, proxy_.settings().lists.default_ports,
                                         now.ref) != asked.request_rule;
        return is_about_other_ref || !access.may_ask(caller, asked.target, now.verdict.reason);
      };
      if (caller.link->questions) caller.link->questions->close_if(is_answered);
    }
  }

  Awaitable<Content> carry_out(ChangeRules request) {
    std::function<List()> read =
        std::bind_front(read_rules, request.rules, proxy_.settings().lists, Author::caller);
    const List list = co_await on_another_thread(std::move(read));
    if (!runs_.contains(request.run)) throw Error("the run has ended");
    Lists lists = proxy_.lists();
    lists.by_run[request.run] = list;
    co_await set_lists(std::move(lists));
    co_return Done{};
  }

  Awaitable<Content> carry_out(ChangeSharedRules request) {
    const ListSettings& settings = proxy_.settings().lists;
    std::shared_ptr<Allowlist> list = std::exchange(next_shared_, {});
    if (!list) list = std::make_shared<Allowlist>(settings.default_ports, settings.author);
    if (request.part) {
      std::function<void()> add = [list, part = std::move(*request.part)] { add_rules(*list, part); };
      co_await on_another_thread(std::move(add));
    }
    if (!request.is_last) {
      next_shared_ = list;
      co_return Done{};
    }
    Lists lists = proxy_.lists();
    lists.shared = request.part ? list : nullptr;
    co_await set_lists(std::move(lists));
    co_return Done{};
  }

  Awaitable<Content> carry_out(Observe request) {
    if (!runs_.contains(request.run)) throw Error("the run has ended");
    LinkedRun& run = *runs_.at(request.run)->caller().link;
    Activity activity;
    if (run.recent) activity.events = run.recent->after(request.last_event);
    if (run.questions) activity.questions = run.questions->open(Clock::now());
    co_return activity;
  }

  Awaitable<Content> carry_out(GetTraffic request) {
    co_return runs_.at(request.run)->caller().link->traffic.traffic();
  }

  Awaitable<Content> carry_out(ServeConnection request) {
    proxy_.accept(std::move(request.connection), runs_.at(request.run)->caller(), proxy_port_ingress());
    co_return Done{};
  }

  Awaitable<Content> carry_out(DetachRun request) {
    const std::shared_ptr<LinkedRun> run = runs_.at(request.run)->caller().link;
    runs_.at(request.run)->accept_waiting();
    runs_.erase(request.run);
    const Engine::Filter its_own = [run](const Session& session) { return session.caller().link == run; };
    const Engine::Filter sending = [its_own](const Session& session) {
      return its_own(session) && session.has_unread_input();
    };
    Awaitable<void> last_bytes = proxy_.everywhere(
        [sending](Engine& each) { return each.wait_until_none(sending, Clock::now() + last_bytes_timeout); });
    co_await std::move(last_bytes);
    co_await proxy_.stop_all(its_own, Reason::client_closed);
    if (proxy_.lists().by_run.contains(request.run) && !runs_.contains(request.run)) {
      Lists lists = proxy_.lists();
      lists.by_run.erase(request.run);
      co_await proxy_.set_lists(std::move(lists));
    }
    Traffic traffic = run->traffic.traffic();
    if (run->audit_tally) traffic.audit = co_await sum_once_written(run->audit_tally);
    co_return traffic;
  }

  Awaitable<Content> carry_out(SetCeiling request) {
    using Prepared = std::pair<List, std::shared_ptr<const Ceiling>>;
    Prepared prepared;
    if (request.rules) {
      std::function<Prepared()> prepare = [rules = std::move(*request.rules), settings = proxy_.settings().lists] {
        const List list = read_rules(rules, settings, Author::owner);
        return Prepared{list, std::make_shared<Ceiling>(list, settings.default_ports)};
      };
      prepared = co_await on_another_thread(std::move(prepare));
    }
    Lists lists = proxy_.lists();
    lists.ceiling = prepared.first;
    ceiling_ = prepared.second;
    co_await proxy_.set_lists(std::move(lists));
    co_return Done{};
  }

  Awaitable<Content> carry_out(VetRules request) {
    std::function<void()> vet = [rules = request.rules, &settings = proxy_.settings(), ceiling = ceiling_] {
      vet_rules(rules, settings, ceiling.get());
    };
    if (request.rules.empty()) vet();
    if (!request.rules.empty()) co_await on_another_thread(std::move(vet));
    co_return Done{};
  }

  Awaitable<Content> carry_out(FindRoutes request) {
    std::function<Routes()> find = [rules = std::move(request.rules), &settings = proxy_.settings()] {
      return Routes{routes_for(*read_rules(rules, settings.lists, Author::caller), settings.tiers)};
    };
    Routes routes = co_await on_another_thread(std::move(find));
    co_return routes;
  }

  Awaitable<Content> carry_out(FindScope request) {
    std::function<InspectionScope()> find = [rules = std::move(request.rules), &settings = proxy_.settings(),
                                             shared = proxy_.lists().shared, ceiling = proxy_.lists().ceiling] {
      InspectionScope scope;
      for (const List& list : {shared, read_rules(rules, settings.lists, Author::caller)}) {
        if (list) scope.add_request_rules(*list);
        if (list && ceiling && *ceiling) scope.add_exceptions_of(**ceiling, *list);
      }
      return scope;
    };
    InspectionScope scope = co_await on_another_thread(std::move(find));
    co_return scope;
  }

  Proxy& proxy_;
  AsyncChannel parent_;
  std::map<std::string, std::unique_ptr<ClientSockets>> runs_;
  std::shared_ptr<const Ceiling> ceiling_;
  std::shared_ptr<Allowlist> next_shared_;  // Until its last part has come.
  bool is_closing_ = false;
  uint64_t jobs_started_ = 0;
  SlowJobs jobs_;  // Apart from those of the workloads' requests, which must not wait behind these.
};

SetupMessage next_setup_message(const Channel& parent) {
  std::optional<SetupMessage> message = parent.receive<SetupMessage>(no_deadline);
  if (!message) throw Error("the parent is gone");
  return std::move(*message);
}

List receive_shared_list(const Channel& parent, const ListSettings& settings) {
  const auto list = std::make_shared<Allowlist>(settings.default_ports, settings.author);
  for (SetupMessage next; !std::holds_alternative<Serve>(next = next_setup_message(parent));) {
    add_rules(*list, expect<SharedRules>(std::move(next)));
  }
  return list;
}

}  // namespace

int run_proxy_helper(const Channel& parent) {
  try {
    drop_helper_privilege(proxy_user_under_root);
    auto configuration = expect<Configure>(next_setup_message(parent));
    ProxySettings& settings = configuration.settings;
    const Confinement confinement = confine_proxy(settings, {.presets = settings.lists.presets_folder});
    List shared = receive_shared_list(parent, settings.lists);
    MessageLog messages;
    Proxy proxy{settings, {std::move(shared)}, {std::move(configuration.audit)}, messages};
    ControlServer server{proxy, Channel{duplicate(parent.fd())}};
    if (parent.send<FromProxy>(confinement)) proxy.run(server.serve());
    return 0;
  } catch (const std::exception& error) {
    static_cast<void>(parent.send<FromProxy>(Failed::of(error)));
    return 1;
  }
}

}  // namespace postern
