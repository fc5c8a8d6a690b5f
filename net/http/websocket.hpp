#pragma once

#include <string>

#include "net/http/head.hpp"
#include "net/io/stream.hpp"

namespace postern {

// Asks for a WebSocket (RFC 6455) at `target`, with the further header `fields`, which are whole lines.
//
// If the server agrees, the WebSocket becomes the stream's layer: each fill() then gives one message, and each
// write() sends one binary message. Otherwise this gives false, and the server's response is left to be read from
// the stream.
Awaitable<bool> open_websocket(Stream& stream, std::string host, std::string target, std::string fields);

bool asks_for_websocket(const Head& request);

// The server's side of that, for such a request. Each write() then sends one text message, and end_sending() closes
// the WebSocket. A message of more than `max_bytes` fails the stream.
Awaitable<bool> accept_websocket(Stream& stream, const Head& request, size_t max_bytes);

}  // namespace postern
