#include "json.h"

// Most files of the runner, and of the folders after it, include these, so a change to one compiles them again anyway.
#include "base/claim.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/spec/launcher.hpp"
#include "runner/view/view.hpp"
