#include "base/error.hpp"

#include <cerrno>
#include <system_error>

namespace postern {

SystemError::SystemError(std::string_view action, int number)
    : SystemError(action, number, std::generic_category().message(number)) {}

SystemError::SystemError(std::string_view action, int number, std::string_view cause)
    : Error("cannot " + std::string(action) + ": " + std::string(cause)), number_(number) {}

void throw_errno(std::string_view action, std::string_view subject) {
  const int number = errno;
  std::string what(action);
  if (!subject.empty()) what.append(" ").append(subject);
  throw SystemError(what, number);
}

}  // namespace postern
