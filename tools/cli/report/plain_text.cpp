#include <fmt/format.h>

#include <algorithm>

#include "base/text.hpp"
#include "tools/cli/report/report.hpp"

namespace postern::report {
namespace {

// A longer cell pushes the rest of its own row aside, and leaves the others as they are.
constexpr size_t max_column_width = 60;

void append_table(std::string& out, const Section& section) {
  Row head;
  std::vector<size_t> widths;
  for (const Column& column : section.columns) {
    head.cells.push_back(column.title);
    widths.push_back(column.title.size());
  }
  for (const Row& row : section.rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      if (row.cells[i].size() <= max_column_width) widths[i] = std::max(widths[i], row.cells[i].size());
    }
  }
  const auto append_row = [&](const Row& row) {
    for (size_t i = 0; i < widths.size(); ++i) {
      const bool is_number = section.columns[i].kind == Column::Kind::number;
      const std::string padding(widths[i] - std::min(widths[i], row.cells[i].size()), ' ');
      out += "  " + (is_number ? padding + row.cells[i] : row.cells[i] + (i + 1 < widths.size() ? padding : ""));
    }
    out += '\n';
  };
  append_row(head);
  for (const Row& row : section.rows) append_row(row);
}

}  // namespace

std::string as_plain_text(const Report& report) {
  std::vector<std::string> figures;
  figures.reserve(report.figures.size());
  for (const Figure& figure : report.figures) figures.push_back(figure.label + ": " + figure.value);
  std::string out = fmt::format("{}\n{}\n", report.period, join(figures, "   "));
  for (const std::string& warning : report.warnings) out += "Note: " + warning + '\n';
  for (const Section& section : report.sections) {
    out += '\n' + section.title + '\n' + std::string(section.title.size(), '-') + '\n';
    if (!section.text.empty()) out += section.text + '\n';
    if (!section.rows.empty()) append_table(out, section);
    for (const std::string& line : section.lines) out += "  " + line + '\n';
  }
  return out;
}

}  // namespace postern::report
