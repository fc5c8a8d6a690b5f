#include "bare.h"

#include <fmt/format.h>
