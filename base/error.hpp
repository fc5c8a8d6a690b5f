#pragma once

#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "base/error_code.hpp"
#include "base/failure_text.hpp"

namespace postern {

// Set-up failed, or input was bad. The message is one line: what failed and, if known, what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An Error that came from the kernel.
class SystemError : public Error {
 public:
  SystemError(std::string_view action, int number);
  SystemError(std::string_view action, int number,
              std::string_view cause);  // For when the error number is not enough to explain it.
  int number() const { return number_; }

 private:
  int number_;
};

// An Error with a code that scripts may rely on, such as `proxy_only_unavailable`.
class Refusal : public Error {
 public:
  Refusal(ErrorCode code, const std::string& message) : Error(message), code_(code) {}
  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

// Runs `step`. What it throws becomes a Refusal with `code`, unless it is a Refusal already.
template <typename Step>
auto refusing_as(ErrorCode code, const Step& step) {
  try {
    return step();
  } catch (const Refusal&) {
    throw;
  } catch (const std::exception& error) {
    throw Refusal(code, failure_text(error));
  }
}

// Throws "cannot ACTION SUBJECT: <errno in words>".
[[noreturn]] void throw_errno(std::string_view action, std::string_view subject = {});

// Passes on the result of a system call, or throws if it is negative.
template <typename Result>
Result checked(Result result, std::string_view action, std::string_view subject = {}) {
  if (result < 0) throw_errno(action, subject);
  return result;
}

}  // namespace postern
