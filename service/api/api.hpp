#pragma once

#include "service/api/call.hpp"

namespace postern {

// Checks a request's token, finds its route, and answers it, with an error if need be. Throws only PeerGone. If a
// streamed response had to be left without its end, this gives the cause.
Awaitable<std::string> serve_api(Exchange& exchange, WorkerContext& worker, const std::string& token);

// What `serve` throws, if anything. PeerGone is thrown on.
Awaitable<std::optional<Refusal>> refusal_of(std::function<Awaitable<void>()> serve);

int status_for(ErrorCode code);

// The response for an error, with the status that its code has.
Reply error_reply(const Refusal& refusal, std::string fields = {});

}  // namespace postern
