#include "service/supervisor/shared_programs.hpp"

#include <sys/statvfs.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "runner/inside/protocol/browser.hpp"
#include "runner/inside/protocol/shell.hpp"
#include "runner/programs/embedded.hpp"

namespace postern {

SharedPrograms::SharedPrograms(const HostSettings& host) {
  const std::string state = real_path(host.resources.state_folder);
  struct statvfs disk {};
  if (takes_image(runtime_of(host)) || ::statvfs(state.c_str(), &disk) != 0 || (disk.f_flag & ST_NOEXEC) != 0)
    return;
  const std::string folder = state + "/programs";
  try {
    make_folder(folder, 0700);
    replace_file(folder + '/' + name_of(shell::program_path), capability_shell_program(), 0555);
    replace_file(folder + '/' + name_of(browser::adapter_path), browser_adapter_program(), 0555);
    folder_ = folder;
  } catch (const Error&) {
    // The disk is full, which must not keep the supervisor from starting.
  }
}

void SharedPrograms::use_in(SandboxSpec& sandbox) const {
  for (Tool& tool : sandbox.tools) {
    if (tool.kind == Tool::Kind::carried && !folder_.empty())
      tool = {Tool::Kind::host_path, tool.path, folder_ + '/' + name_of(tool.path)};
  }
}

}  // namespace postern
