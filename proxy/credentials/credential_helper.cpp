#include "proxy/credentials/credential_helper.hpp"

#include <algorithm>

#include "allowlist/base64.hpp"
#include "base/embed.hpp"
#include "base/text.hpp"
#include "net/io/admission.hpp"
#include "net/io/async_channel.hpp"
#include "net/io/hang_up_watch.hpp"
#include "proxy/credentials/foreign_keys.hpp"
#include "proxy/credentials/protocol.hpp"
#include "proxy/credentials/scrubbed_origin.hpp"
#include "proxy/credentials_seccomp_path.inc"
#include "proxy/http/explain.hpp"
#include "proxy/inspection/origin_trust.hpp"
#include "proxy/inspection/summary.hpp"
#include "proxy/messages/client_connection.hpp"
#include "proxy/messages/exchange.hpp"

POSTERN_EMBED(credentials_seccomp_program, SECCOMP_PATH)

namespace postern {
namespace {

using namespace credentials;

constexpr size_t max_message_bytes = 65536;

struct Secrets {
  explicit Secrets(Configure& given) : all(std::move(given.secrets)), trust(make_origin_trust(given.trusted)) {
    for (const Secret& secret : all) {
      hosts.push_back(list_hosts(secret.placeholder.hosts));
      echoes.add(secret.value, secret.placeholder);
    }
    streams = {given.max_head_bytes, [this] { return take_shared(wide_windows, {}); }};
  }

  std::vector<Secret> all;
  std::vector<std::shared_ptr<const Allowlist>> hosts;  // Of each.
  Echoes echoes;
  TlsContext trust;
  Admission wide_windows{2 * Http2Connection::max_wide_windows, Http2Connection::max_wide_windows};
  StreamSettings streams;
};

bool replace_all(std::string& text, const Secret& secret) {
  const std::string& placeholder = secret.placeholder.text;
  const size_t first = text.find(placeholder);
  for (size_t at = first; at != std::string::npos; at = text.find(placeholder, at + placeholder.size()))
    text.replace(at, placeholder.size(), secret.value);
  return first != std::string::npos;
}

void put_in(MessageFields& fields, const Secret& secret) {
  for (MessageField& field : fields) {
    std::optional<std::string> login = basic_credentials(field.value);
    if (replace_all(field.value, secret)) {
      field.is_sensitive = true;
    } else if (login && replace_all(*login, secret)) {
      field = {field.name, "Basic " + to_base64(*login), true};
    }
  }
}

// One connection to an origin, and the one from the proxy that stands for it. Either ends the other.
class Passage {
 public:
  Passage(const Executor& executor, const Secrets& secrets, TakeOver order)
      : secrets_(secrets),
        order_(std::move(order)),
        near_(std::make_shared<Stream>(executor, std::move(order_.proxy))),
        far_(std::make_shared<Stream>(executor, std::move(order_.origin))) {}

  static Awaitable<void> serve(std::shared_ptr<Passage> self) {
    const Secrets& secrets = self->secrets_;
    self->near_watch_.emplace(*self->near_, [far = self->far_] { far->interrupt(); });
    const OriginHandshake handshake = co_await agree_with_origin(*self->far_, self->order_.protocol, secrets.trust,
                                                                 self->order_.target.host.text());
    PacketWriter answer{encode(handshake)};
    const bool is_told = answer.write_to(self->near_->socket().native_handle()) == Transfer::complete;
    if (!is_told || handshake.reason != Reason::listed) co_return;

    self->origin_.emplace(self->far_, handshake.is_http2, secrets.streams, self->order_.parent);
    const auto proxy = std::make_shared<ClientConnection>(
        self->near_, handshake.is_http2, secrets.streams.max_head_bytes, std::bind_front(&Passage::relay, self));
    // The proxy must learn at once that an idle connection has ended, or it would send a request into it.
    const std::function<void()> shut_down = [weak = std::weak_ptr{proxy}] {
      if (const auto alive = weak.lock()) alive->shut_down();
    };
    self->origin_->on_going_away(shut_down);
    std::optional<HangUpWatch> far_watch;
    if (!handshake.is_http2) far_watch.emplace(*self->far_, shut_down);
    co_await proxy->serve();
  }

 private:
  // Nothing here relies on the proxy: the certificate has proved the target, and the request must name that too.
  bool prepare(MessageHead& request) const {
    const auto summary = summarize(request, order_.target);
    if (std::holds_alternative<Objection>(summary)) return false;
    ScrubbedOrigin::ask_for_plain_response(request);
    // A TRACE asks for its own fields back (RFC 9110, section 9.3.8).
    const auto is_trace = [](const std::string& method) { return equal_ignoring_case(method, "TRACE"); };
    if (std::ranges::any_of(std::get<RequestSummary>(summary).methods, is_trace)) return true;
    for (size_t i = 0; i < secrets_.all.size() && order_.protocol.is_tls; ++i) {
      if (secrets_.hosts[i]->match(order_.target).allowed()) put_in(request.fields, secrets_.all[i]);
    }
    return true;
  }

  static Awaitable<void> relay(std::shared_ptr<Passage> self, std::shared_ptr<MessageStream> proxy) {
    Part first = co_await proxy->read();
    if (!first.head || !self->prepare(*first.head)) co_return;
    const auto origin = std::make_shared<ScrubbedOrigin>(self->origin_->open_stream(), self->secrets_.echoes);
    proxy->on_cancel([weak = std::weak_ptr{origin}] {
      if (const auto alive = weak.lock()) alive->interrupt();
    });
    // A WebSocket's last frames may come together with the proxy's end, and must still pass.
    PartFilter note_switch = [self](Flow /*flow*/, const Part& part) {
      if (part.head && part.head->is_websocket) self->near_watch_.reset();
      return true;
    };
    const ExchangeEnd end = co_await relay_exchange(proxy, origin, first, std::move(note_switch));
    if (is_declined(end.fault)) proxy->decline(end.fault);
    if (end.fault == Part::Fault::none || end.status != 0 || !end.has_answered || end.side == Side::client)
      co_return;
    Part reply = Part::of(explain(Reason::bad_response, self->order_.target, end.problem));
    reply.head->closes = true;
    co_await proxy->write(reply);
  }

  const Secrets& secrets_;
  TakeOver order_;
  std::shared_ptr<Stream> near_;
  std::shared_ptr<Stream> far_;
  std::optional<HangUpWatch> near_watch_;
  std::optional<OriginConnection> origin_;
};

Awaitable<void> take_connections(Executor executor, Channel channel, const Secrets& secrets) {
  const OnEnd closes_both = [](const std::exception_ptr& /*failure*/) {};
  for (AsyncChannel proxy{executor, std::move(channel), max_message_bytes};;) {
    std::optional<TakeOver> order = co_await proxy.receive<TakeOver>();
    if (!order) co_return;
    start_coroutine(executor, Passage::serve(std::make_shared<Passage>(executor, secrets, std::move(*order))),
                    closes_both);
  }
}

Awaitable<void> until_closed(Descriptor parent) { co_await until_ready(parent, Direction::read); }

}  // namespace

int run_credential_helper(Channel parent) {
  try {
    drop_helper_privilege(credentials_user_under_root);
    raise_descriptor_limit();
    std::optional<Configure> given = parent.receive<Configure>(no_deadline);
    if (!given) return 0;
    const Secrets secrets{*given};  // OpenSSL reads its configuration now, while it can.
    asio::io_context context{one_io_thread};
    const Executor executor = context.get_executor();
    if (!parent.send<Start>(confine_to_descriptors(credentials_seccomp_program()))) return 0;
    if (!given->trusted.empty()) warm_up(secrets.trust, given->trusted.back());
    start_coroutine(executor, take_connections(executor, Channel{std::move(given->proxy)}, secrets));
    run_until_done(context, until_closed(make_descriptor(executor, parent.release())));
    return 0;
  } catch (const std::exception& error) {
    if (parent.fd() >= 0) static_cast<void>(parent.send<Start>(Failed::of(error)));
    return 1;
  }
}

}  // namespace postern
