#include "runner/container/common/own_program.hpp"

#include <link.h>
#include <sys/auxv.h>

#include <algorithm>

#include "base/file.hpp"
#include "runner/inside/protocol/init.hpp"
#include "runner/view/tree_walk.hpp"

namespace postern {

Tool own_program_link() { return {Tool::Kind::link, init::postern_link, init::program_path}; }

bool wants_own_program(const SandboxSpec& spec) { return std::ranges::count(spec.tools, own_program_link()) != 0; }

std::map<std::string, std::string> own_program_files() {
  std::map<std::string, std::string> files{{join_path(init::postern_folder, "postern"), "/proc/self/exe"}};
  const auto add = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    const std::string name = library->dlpi_addr == ::getauxval(AT_BASE) ? "ld.so" : name_of(library->dlpi_name);
    if (library->dlpi_name[0] == '/')
      static_cast<decltype(files)*>(found)->emplace(join_path(init::postern_folder, name), library->dlpi_name);
    return 0;
  };
  ::dl_iterate_phdr(add, &files);
  for (auto& [path, source] : files) source = real_path(source);
  return files;
}

}  // namespace postern
