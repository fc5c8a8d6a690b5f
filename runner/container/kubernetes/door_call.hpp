#pragma once

#include "runner/container/common/container_channel.hpp"
#include "runner/container/kubernetes/door_messages.hpp"

namespace postern {

// Throws if the door has failed, or gives another kind of answer.
template <typename Wanted = Done>
Wanted ask_door(ContainerChannel& line, const door::Request& request) {
  return expect<Wanted>(line.ask<door::Request, door::Answer>(request));
}

}  // namespace postern
