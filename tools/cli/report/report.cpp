#include "tools/cli/report/report.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

namespace postern::report {

std::string grouped(uint64_t number) {
  std::string text = std::to_string(number);
  for (size_t at = text.size(); at > 3; at -= 3) text.insert(at - 3, ",");
  return text;
}

std::string counted(uint64_t number, std::string_view noun) {
  return fmt::format("{} {}{}", grouped(number), noun, number == 1 ? "" : "s");
}

std::string to_the_second(Time time) {
  return fmt::format("{:%F %T}", fmt::gmtime(time.time_since_epoch().count() / 1000));
}

std::string say_cut_short(size_t left_out) {
  return fmt::format("And {} more, which the text format lists.", grouped(left_out));
}

}  // namespace postern::report
