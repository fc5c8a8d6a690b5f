#include "proxy/dns/ares_channel.hpp"

#include <ares.h>

#include <algorithm>
#include <climits>

#include "base/error.hpp"
#include "base/text.hpp"
#include "deny/socket_address.hpp"

namespace postern {
namespace {

// c-ares doubles the wait with each round, so one server gets 1 + 2 + 4 seconds.
constexpr int first_timeout_ms = 1000;
constexpr int rounds = 3;

struct Query {
  asio::io_context& loop;
  std::function<void(DnsReply)> done;
};

DnsReply to_reply(int status, const ares_addrinfo* info) {
  using Status = DnsReply::Status;
  if (status == ARES_ETIMEOUT) return {Status::timed_out};
  if (status == ARES_ENOTFOUND || status == ARES_ENODATA) return {Status::nothing};
  if (status != ARES_SUCCESS || info == nullptr) return {Status::failed, {}, {}, ares_strerror(status)};

  DnsReply reply;
  int ttl = INT_MAX;
  for (const auto* alias = info->cnames; alias != nullptr; alias = alias->next) ttl = std::min(ttl, alias->ttl);
  for (const auto* node = info->nodes; node != nullptr; node = node->ai_next) {
    ttl = std::min(ttl, node->ai_ttl);
    const auto endpoint = to_endpoint(node->ai_addr);
    if (endpoint && reply.addresses.size() < AresChannel::max_addresses)
      reply.addresses.push_back(endpoint->address);
  }
  reply.status = reply.addresses.empty() ? Status::nothing : Status::found;
  reply.ttl = std::chrono::seconds{ttl};
  return reply;
}

// No exception may cross c-ares, and `done` must not run inside it.
void on_reply(void* context, int status, int /*timeouts*/, ares_addrinfo* info) noexcept {
  const std::unique_ptr<Query> query{static_cast<Query*>(context)};
  const std::unique_ptr<ares_addrinfo, FreeWith<ares_freeaddrinfo>> owner{info};
  if (status == ARES_EDESTRUCTION) return;
  post_to(query->loop, [done = std::move(query->done), reply = to_reply(status, info)] { done(reply); });
}

void check(int status) {
  if (status != ARES_SUCCESS) throw Error(std::string("cannot set up the DNS resolver: ") + ares_strerror(status));
}

}  // namespace

// A socket that c-ares owns. Its number can be reused at once, so handlers hold this and not the number.
struct AresChannel::Watch {
  struct Direction {
    bool wanted = false;
    bool armed = false;
  };

  Descriptor descriptor;
  Direction read{};
  Direction write{};
};

AresChannel::AresChannel(asio::io_context& loop, const std::vector<Endpoint>& servers)
    : loop_(loop), timer_(std::make_shared<asio::steady_timer>(loop)) {
  std::string only_dns = "b";
  ares_options options{};
  options.flags = ARES_FLAG_NOSEARCH | ARES_FLAG_NOALIASES;
  options.timeout = first_timeout_ms;
  options.tries = rounds;
  options.lookups = only_dns.data();
  options.sock_state_cb_data = this;
  options.sock_state_cb = [](void* self, ares_socket_t socket, int read, int write) noexcept {
    static_cast<AresChannel*>(self)->set_interest(socket, read != 0, write != 0);
  };
  // ARES_OPT_DOMAINS with none: version 1.18 ignores NOSEARCH in ares_getaddrinfo.
  const int given = ARES_OPT_FLAGS | ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_LOOKUPS | ARES_OPT_DOMAINS |
                    ARES_OPT_SOCK_STATE_CB;
  check(ares_init_options(&channel_, &options, given));
  if (servers.empty()) return;
  std::vector<std::string> texts;
  texts.reserve(servers.size());
  for (const Endpoint& server : servers) texts.push_back(server.text());
  const int status = ares_set_servers_ports_csv(channel_, join(texts, ",").c_str());
  if (status != ARES_SUCCESS) ares_destroy(channel_);
  check(status);
}

AresChannel::~AresChannel() { ares_destroy(channel_); }

void AresChannel::query(const std::string& name, int family, std::function<void(DnsReply)> done) {
  ares_addrinfo_hints hints{};
  hints.ai_family = family;
  hints.ai_flags = ARES_AI_NOSORT;  // Sorting would connect a socket to each answer before it is vetted.
  ares_getaddrinfo(channel_, (name + '.').c_str(), nullptr, &hints, on_reply, new Query{loop_, std::move(done)});
  arm_timer();
}

void AresChannel::set_interest(int socket, bool read, bool write) {
  std::shared_ptr<Watch>& slot = watches_[socket];
  if (!slot) slot = std::make_shared<Watch>(Watch{Descriptor{loop_, socket}});
  const std::shared_ptr<Watch> watch = slot;
  watch->read.wanted = read;
  watch->write.wanted = write;
  if (!read && !write) {  // c-ares is about to close it.
    watch->descriptor.release();
    watches_.erase(socket);
  }
  arm(watch, Descriptor::wait_read);
  arm(watch, Descriptor::wait_write);
}

// NOLINTNEXTLINE(misc-no-recursion): the handler runs later, from the loop.
void AresChannel::arm(const std::shared_ptr<Watch>& watch, Descriptor::wait_type what) {
  const bool reading = what == Descriptor::wait_read;
  Watch::Direction& direction = reading ? watch->read : watch->write;
  if (!direction.wanted || std::exchange(direction.armed, true)) return;
  watch->descriptor.async_wait(what, [this, watch, what, reading, &direction](boost::system::error_code /*error*/) {
    direction.armed = false;
    if (!direction.wanted) return;  // The channel may be gone too.
    const int socket = watch->descriptor.native_handle();
    process(reading ? socket : ARES_SOCKET_BAD, reading ? ARES_SOCKET_BAD : socket);
    arm(watch, what);
  });
}

void AresChannel::process(int readable, int writable) {
  ares_process_fd(channel_, readable, writable);
  arm_timer();
}

void AresChannel::arm_timer() {
  timeval left{};
  if (ares_timeout(channel_, nullptr, &left) == nullptr) return;
  timer_->expires_after(std::chrono::seconds{left.tv_sec} + std::chrono::microseconds{left.tv_usec});
  timer_->async_wait([this, alive = std::weak_ptr{timer_}](boost::system::error_code error) {
    if (!error && !alive.expired()) process(ARES_SOCKET_BAD, ARES_SOCKET_BAD);
  });
}

}  // namespace postern
