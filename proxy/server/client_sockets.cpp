#include "proxy/server/client_sockets.hpp"

#include "net/io/socket.hpp"
#include "net/sockets/listen.hpp"
#include "proxy/ingress/proxy_port.hpp"

namespace postern {

void ClientSockets::listen(Fd listener, const Ingress& ingress) {
  if (caller_.link || local_endpoint(listener).address.is_loopback()) send_without_pacing(listener.get());
  listeners_.emplace_back(proxy_.executor(), std::move(listener),
                          [this, &ingress](Fd socket, const Address& client) {
                            Caller caller = caller_;
                            caller.address = client;
                            proxy_.accept(std::move(socket), std::move(caller), ingress);
                          });
}

void ClientSockets::serve_proxy_port(Fd listener) { listen(std::move(listener), proxy_port_ingress()); }

void ClientSockets::serve_transparently(TransparentSockets sockets, Interception interception) {
  listen(std::move(sockets.connections), transparent_ingress(interception));
  listen(std::move(sockets.dns_tcp), dns_ingress());
  stub_.emplace(proxy_.first_engine(), std::move(sockets.dns_udp), caller_);
}

void ClientSockets::accept_waiting() {
  for (Listener& listener : listeners_) listener.accept_waiting();
}

}  // namespace postern
