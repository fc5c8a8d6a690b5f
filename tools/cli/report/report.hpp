#pragma once

#include <string>
#include <vector>

#include "tools/cli/report/timeline.hpp"

// A report in words, apart from its format. All of its text is printable ASCII.

namespace postern::report {

struct Column {
  // Whatever comes from a log or a list is a literal.
  enum class Kind { literal, number, prose };

  std::string title;
  Kind kind;
};

struct Row {
  std::vector<std::string> cells;
  Period period{};  // When its requests began, if it is about requests.
};

// A sentence or two, and then a table, the lines of an allowlist, or nothing.
struct Section {
  std::string id;
  std::string title;
  std::string text{};
  std::vector<Column> columns{};
  std::vector<Row> rows{};
  std::vector<std::string> lines{};
};

struct Figure {
  std::string label;
  std::string value;
  bool is_alarming = false;
};

struct Report {
  std::string period;  // A sentence.
  std::vector<Figure> figures;
  std::vector<std::string> warnings;  // What makes the figures incomplete or inexact.
  Timeline timeline;
  std::vector<Section> sections;
};

std::string as_plain_text(const Report& report);
std::string as_markdown(const Report& report);  // GitHub's dialect, within the 1 MiB that it shows of a summary.
std::string as_html(const Report& report);      // One page, which loads nothing and has no script.

// "1,234"
std::string grouped(uint64_t number);

// "1 request", "1,234 requests"
std::string counted(uint64_t number, std::string_view noun);

// "2026-01-31 23:59:59"
std::string to_the_second(Time time);

// What a format says below a table or a list that it has cut short.
std::string say_cut_short(size_t left_out);

}  // namespace postern::report
