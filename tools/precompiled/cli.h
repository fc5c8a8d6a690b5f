#include "json.h"

// As in runner.h.
#include "base/file.hpp"
#include "base/text.hpp"
#include "proxy/control/protocol.hpp"
#include "runner/spec/launcher.hpp"
#include "tools/cli/options/command.hpp"
