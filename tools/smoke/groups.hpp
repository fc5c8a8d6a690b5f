#pragma once

#include "tools/smoke/trial.hpp"

namespace postern::smoke {

// No way out but the proxy, and through it only what is listed. It ends by stopping the proxy.
void check_egress(const Trial& trial);

// The parts of the hostile battery.
void check_resources(const Trial& trial);
void check_files(const Trial& trial);
void check_processes(const Trial& trial);

}  // namespace postern::smoke
