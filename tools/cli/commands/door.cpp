#include "runner/container/kubernetes/door.hpp"

#include "base/file.hpp"
#include "tools/cli/commands/commands.hpp"

namespace postern {

int door_command(const Arguments& arguments) {
  const std::string part = arguments.empty() ? "" : arguments[0];
  if (part == "install") {
    door::install();
  } else if (part == "keep") {
    door::keep();
  } else if (part == "enter") {
    door::enter();
  } else if (part == "resolvers") {
    print(read_file("/etc/resolv.conf", 65536));
  } else {
    throw Error("door is for the Pods of --runtime kubernetes, which start it themselves");
  }
  return 0;
}

}  // namespace postern
