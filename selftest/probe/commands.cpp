#include "selftest/probe/commands.hpp"

#include <unistd.h>

#include <cstring>

#include "base/error.hpp"
#include "base/failure_text.hpp"
#include "base/file.hpp"
#include "base/text.hpp"
#include "runner/inside/protocol/init.hpp"

namespace postern::probe {

std::string verdict_in(std::string_view head) {
  if (head.empty()) return "no answer";
  const size_t details = head.find("details=\"");
  std::string_view reason = details == std::string::npos ? "" : head.substr(details + 9);
  return std::string(head.substr(9, 3)) + (reason.empty() ? "" : " ") + std::string(take_until(reason, '"'));
}

bool is_in_sandbox() { return ::getppid() == 1 && exists(init::program_path); }

void require_sandbox() {
  if (!is_in_sandbox()) throw Error("this order is for a sandbox only");
}

uint64_t number(const std::string& word) { return parse_number<uint64_t>(word).value(); }

std::string errno_name(int error) {
  const char* name = ::strerrorname_np(error);
  return name != nullptr ? name : std::to_string(error);
}

std::string carry_out(std::string_view order) {
  Commands commands;
  for (Commands more :
       {network_commands(), https_commands(), file_commands(), process_commands(), system_call_commands()})
    commands.merge(more);
  try {
    const std::vector<std::string_view> words = split(order, " ");
    return printable(commands.at(words.at(0))({words.begin() + 1, words.end()}));
  } catch (const SystemError& error) {
    return errno_name(error.number());
  } catch (const std::exception& error) {
    return "the order failed: " + printable(failure_text(error));
  }
}

}  // namespace postern::probe
