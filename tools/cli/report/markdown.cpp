#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "tools/cli/report/report.hpp"

namespace postern::report {
namespace {

// A report has six sections, so this leaves room within 1 MiB for what a CI job writes around it.
constexpr size_t max_section_bytes = size_t{128} << 10;
constexpr size_t max_markdown_rows = 200;

std::string as_prose(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (std::string_view{"\\`*_[]<>|~&$"}.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

// Only in a code span does a name become no link, mention or emoji. Renderers disagree on how what would end the
// span or its cell is escaped, so that is written as printable() writes other bytes.
std::string as_code(std::string_view text) {
  std::string code = "`";
  for (const char c : text) {
    const bool is_markup = c == '`' || c == '|' || c == '<' || c == '>';
    code += is_markup ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return code + '`';
}

std::string as_table_row(const Row& row, const std::vector<Column>& columns) {
  std::string line = "|";
  for (size_t i = 0; i < columns.size(); ++i)
    line +=
        ' ' + (columns[i].kind == Column::Kind::literal ? as_code(row.cells[i]) : as_prose(row.cells[i])) + " |";
  return line;
}

// Appends the first lines, and then `ending`.
void append_some(std::string& out, size_t count, const std::function<std::string(size_t)>& line_at,
                 std::string_view ending) {
  const size_t most_bytes = out.size() + max_section_bytes;
  size_t shown = 0;
  while (shown < std::min(count, max_markdown_rows) && out.size() < most_bytes) out += line_at(shown++) + '\n';
  out += ending;
  if (shown < count) out += '\n' + say_cut_short(count - shown) + '\n';
}

void append_markdown_table(std::string& out, const Section& section) {
  out += "\n|";
  for (const Column& column : section.columns) out += ' ' + column.title + " |";
  out += "\n|";
  for (const Column& column : section.columns) out += column.kind == Column::Kind::number ? " ---: |" : " --- |";
  out += '\n';
  append_some(
      out, section.rows.size(), [&](size_t i) { return as_table_row(section.rows[i], section.columns); }, "");
}

}  // namespace

std::string as_markdown(const Report& report) {
  std::string out = "## Postern's network report\n\n" + as_prose(report.period) + '\n';
  Section figures;
  figures.rows.emplace_back();
  for (const Figure& figure : report.figures) {
    figures.columns.push_back({figure.label, Column::Kind::number});
    figures.rows[0].cells.push_back(figure.value);
  }
  append_markdown_table(out, figures);
  for (const std::string& warning : report.warnings) out += "\n> **Note:** " + as_prose(warning) + '\n';
  for (const Section& section : report.sections) {
    out += "\n### " + section.title + '\n';
    if (!section.text.empty()) out += '\n' + as_prose(section.text) + '\n';
    if (!section.rows.empty()) append_markdown_table(out, section);
    if (section.lines.empty()) continue;
    // Each line starts as a rule or a comment does, so none can close the fence.
    out += "\n```text\n";
    append_some(
        out, section.lines.size(), [&](size_t i) { return section.lines[i]; }, "```\n");
  }
  return out;
}

}  // namespace postern::report
