#pragma once

#include <boost/json/value.hpp>
#include <string>

#include "runner/view/view.hpp"

// A run's container as data, before it is sent to the engine.

namespace postern {

struct EngineFacts {
  boost::json::value runsc;  // Its settings for that runtime. Null if it has none.
  bool maps_users = false;   // It is rootless or has userns-remap, so a container's users own nothing on the host.
};

// The body of POST /containers/create. Neither the command nor its variables are in it. `image` is what the engine
// says of the image.
boost::json::value describe_container(const RunSpec& spec, const View& view, const boost::json::value& image,
                                      const EngineFacts& engine);

// The view's files and links, as a tar archive to unpack in /sandbox.
std::string archive_own_folder(const View& view);

}  // namespace postern
