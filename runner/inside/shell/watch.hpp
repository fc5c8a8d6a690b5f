#pragma once

#include <string>

namespace postern::shell {

// Prints what protocol/shell.hpp describes for `file watch`, until the folder is gone.
void watch_folder(const std::string& path, bool is_recursive);

}  // namespace postern::shell
