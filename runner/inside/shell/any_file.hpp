#pragma once

#include <string>
#include <vector>

// The files of a whole sandbox, with the workload's own rights.

namespace postern::shell {

// As a shell would read it: a relative path starts at $PWD, and "~" at $HOME.
std::string absolute_path(std::string_view path);

// Removes a file, a link or a whole folder.
void remove_any(const std::string& path);

// What follows the verb `file`.
void run_file_verb(const std::vector<std::string>& arguments);

}  // namespace postern::shell
