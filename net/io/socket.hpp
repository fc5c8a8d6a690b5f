#pragma once

#include <boost/asio/basic_stream_socket.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "deny/address.hpp"
#include "net/io/async.hpp"

namespace postern {

// A connected stream socket, which never blocks. It may also be a Unix socket, whose addresses nobody asks for.
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
Socket make_socket(const Executor& executor, Fd fd);

// Whether a connection on which nothing is expected is still open, with nothing to read.
bool is_quiet(Socket& socket);

// Accepted sockets inherit both from their listener.
void send_without_delay(int socket);
void send_keep_alive_probes(int socket);

// For a listener whose clients are all on this machine. The host's congestion control may be BBR, which sets a
// timer for each packet to spare a bottleneck that such a link does not have. Reno does not, and every user may
// choose it.
void send_without_pacing(int listener);

// Call it before connecting. It saves a packet, but the server hears of a caller that stays silent 200 ms later.
void end_handshake_with_first_bytes(int socket);

// How many bytes the peer has not acknowledged. None if the connection is dead, or is not TCP.
int unacknowledged_bytes(int socket);

// Connects to an endpoint that the operator has named. Nothing vets it. Throws a SystemError.
Awaitable<Fd> async_connect_to(Endpoint endpoint, Deadline deadline);

}  // namespace postern
