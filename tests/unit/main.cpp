#include <doctest/doctest.h>

#include <csignal>

int main(int count, char** arguments) {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  return doctest::Context{count, arguments}.run();
}
