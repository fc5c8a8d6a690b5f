#pragma once

#include <optional>
#include <string>

namespace postern::shell {

// The JSON object that protocol/shell.hpp describes. Nothing if there is no such file.
std::optional<std::string> describe_entry(const std::string& path);

bool is_folder(const std::string& path);  // A link is not.

void print_line(const std::string& line);

}  // namespace postern::shell
