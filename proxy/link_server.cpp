#include "proxy/link_server.hpp"

#include <netinet/in.h>

#include <map>

#include "allowlist/ceiling.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "proxy/io/listener.hpp"
#include "proxy/proxy.hpp"
#include "proxy/session.hpp"

namespace postern {
namespace {

using Words = std::vector<std::string>;

// A workload may write its last bytes and exit at once. They get this long to pass.
constexpr std::chrono::seconds last_bytes_time{1};
constexpr std::chrono::seconds message_time{10};

struct Link {
  std::shared_ptr<LinkedRun> run;
  std::unique_ptr<Listener> listener;
};

class LinkServer {
 public:
  LinkServer(Proxy& proxy, const Channel& channel) : proxy_(proxy), channel_(channel) {}

  Task<void> serve() {
    const Descriptor watch{proxy_.loop(), duplicate(channel_.fd())};
    for (;;) {
      co_await until_ready(watch, Direction::read);
      std::optional<Message> order = channel_.receive(Clock::now() + message_time);
      if (!order) break;
      Words answer;
      if (order->is("detach")) {
        answer = co_await detach(order->word(1));
      } else {
        answer = obey(*order);
      }
      if (order->is("ceiling")) co_await proxy_.set_lists(lists_);
      if (!channel_.send(answer)) break;
    }
    links_.clear();
    const Engine::Filter all = [](const Session&) { return true; };
    co_await proxy_.stop_all(all, Reason::shutting_down);
  }

 private:
  Words obey(Message& order) {
    try {
      if (order.is("attach")) attach(order);
      if (order.is("connection"))
        proxy_.accept(std::move(order.descriptors.at(0)),
                      {Address::v4(INADDR_LOOPBACK), links_.at(order.word(1)).run});
      if (order.is("ceiling")) set_ceiling(order);
      if (order.is("vet")) vet(order);
      return {"done"};
    } catch (const Refusal& refusal) {
      return {"refused", refusal.code(), refusal.what()};
    } catch (const Error& error) {
      return {"failed", error.what()};
    }
  }

  std::shared_ptr<const Allowlist> read_rules(const Message& order, ptrdiff_t first,
                                              const std::string& source) const {
    ListReader reader{proxy_.settings().lists};
    reader.add_rules({order.words.begin() + first, order.words.end()}, source);
    return reader.finish();
  }

  void attach(Message& order) {
    const auto run = std::make_shared<LinkedRun>();
    run->id = order.word(1);
    run->learning = order.word(2) == "learning";
    if (links_.contains(run->id)) throw Error("the run id " + run->id + " is in use");
    run->rules = read_rules(order, 3, "allow");
    const auto accept = [this, run](Fd socket, const Address& client) {
      proxy_.accept(std::move(socket), {client, run});
    };
    std::unique_ptr<Listener> listener;
    if (!order.descriptors.empty())
      listener = std::make_unique<Listener>(proxy_.loop(), std::move(order.descriptors[0]), accept);
    links_[run->id] = {run, std::move(listener)};
  }

  void set_ceiling(const Message& order) {
    const auto list = order.word(1) == "sound" ? read_rules(order, 2, "ceiling") : nullptr;
    lists_.ceiling = list;
    ceiling_.reset();
    if (list) ceiling_ = std::make_unique<Ceiling>(list, proxy_.settings().lists.default_ports);
  }

  void vet(const Message& order) const {
    if (!ceiling_)
      throw Refusal("allowlist_error", "the ceiling is broken; no run gets a network until the operator mends it");
    for (const std::string& text :
         refusing_as("bad_request", [&] { return read_rules(order, 1, "allow"); })->rules()) {
      const Rule rule = parse_rule(text);
      const auto tier = rule.kind == Rule::Kind::range && !rule.exception
                            ? proxy_.settings().tiers.refuses_all_of(rule.range)
                            : std::nullopt;
      if (tier)
        throw Refusal("over_ceiling",
                      "allow: the rule " + quote(text) + " names no public host: " + std::string(token(*tier)));
      if (!ceiling_->covers(rule))
        throw Refusal("over_ceiling",
                      "allow: the rule " + quote(text) + " asks for more than the operator's ceiling");
    }
  }

  Task<Words> detach(std::string id) {
    const std::shared_ptr<LinkedRun> run = links_.at(id).run;
    if (const auto& listener = links_.at(id).listener) listener->accept_waiting();
    links_.erase(id);
    const Engine::Filter its_own = [run](const Session& session) { return session.caller().link == run; };
    const Engine::Filter sending = [its_own](const Session& session) {
      return its_own(session) && session.has_last_words();
    };
    Task<void> last_bytes = proxy_.everywhere(
        [sending](Engine& each) { return each.wait_until_none(sending, Clock::now() + last_bytes_time); });
    co_await last_bytes;
    co_await proxy_.stop_all(its_own, Reason::client_closed);
    co_return report(run->traffic.traffic());
  }

  static Words report(const Traffic& traffic) {
    Words words{"traffic", std::to_string(traffic.left_out)};
    for (const Traffic::Destination& destination : traffic.destinations) {
      words.push_back(destination.target.text());
      words.emplace_back(token(destination.reason));
      words.push_back(std::to_string(destination.requests));
    }
    return words;
  }

  Proxy& proxy_;
  const Channel& channel_;
  Lists lists_ = proxy_.lists();
  std::map<std::string, Link> links_;
  std::unique_ptr<Ceiling> ceiling_;
};

}  // namespace

void serve_links(const Channel& channel, const ProxySettings& settings, std::shared_ptr<const Allowlist> shared,
                 Fd audit) {
  MessageLog messages;
  Proxy proxy{settings, {std::move(shared)}, {std::move(audit)}, messages};
  LinkServer server{proxy, channel};
  proxy.run(server.serve());
}

}  // namespace postern
