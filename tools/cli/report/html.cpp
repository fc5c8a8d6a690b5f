#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "tools/cli/report/page_style.hpp"
#include "tools/cli/report/report.hpp"

namespace postern::report {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr size_t max_html_rows = 1000;

// The policy is a second defence: the page could load nothing and run nothing even if markup did get in.
constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Postern's network report</title>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (const char c : text) {
    switch (c) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      default: html += c;
    }
  }
  return html;
}

std::string name_of_step(milliseconds step) {
  if (step >= 24h) return counted(step / 24h, "day");
  if (step >= 1h) return counted(step / 1h, "hour");
  if (step >= 1min) return counted(step / 1min, "minute");
  return step >= 1s ? counted(step / 1s, "second") : counted(step.count(), "millisecond");
}

// With as much of the date and the time as tells one interval from another.
std::string label_of(Time time, const Timeline& timeline) {
  const std::string text = to_the_second(time);
  if (timeline.step() < 1s) return fmt::format("{}.{:03}", text.substr(11), time.time_since_epoch().count() % 1000);
  if (timeline.step() < 1min) return text.substr(11);
  return text.substr(0, timeline.step() < 24h ? 16 : 10);
}

// One request among thousands must still show.
std::string bar(uint64_t count, uint64_t most) {
  if (count == 0) return {};
  return fmt::format(R"html(<i style="height:max(2px,{:.1f}%)"></i>)html",
                     100 * static_cast<double>(count) / static_cast<double>(most));
}

std::string legend(std::string_view kind, std::string_view title, uint64_t most) {
  return fmt::format("<p class=\"legend {}\"><span><b>{}</b>{}</span></p>\n", kind, title,
                     most == 0 ? ": none" : ", at most " + grouped(most) + " in a bar");
}

// Allowed requests stand on the axis, and refused ones hang from it on a scale of their own.
void append_timeline(std::string& out, const Timeline& timeline) {
  Timeline::Interval most;
  for (Time time = timeline.start(); time < timeline.end(); time += timeline.step()) {
    const Timeline::Interval each = timeline.at(time);
    most = {std::max(most.allowed, each.allowed), std::max(most.refused, each.refused),
            std::max(most.lost, each.lost)};
  }
  out += fmt::format(
      "<section id=\"timeline\">\n<h2>Timeline</h2>\n<p>Requests by when they began, with a scale for each half. "
      "Each bar is {}.{}</p>\n",
      name_of_step(timeline.step()), most.lost > 0 ? " Hatching shows where records were lost." : "");
  out += legend("allowed", "Allowed", most.allowed);
  out += "<div class=\"chart\" role=\"img\" aria-label=\"Allowed and refused requests over time\">\n";
  for (Time time = timeline.start(); time < timeline.end(); time += timeline.step()) {
    const Timeline::Interval each = timeline.at(time);
    out += fmt::format(R"(<div{} title="{}: {} allowed, {} refused{}">)", each.lost > 0 ? R"( class="lost")" : "",
                       label_of(time, timeline), grouped(each.allowed), grouped(each.refused),
                       each.lost > 0 ? ", " + grouped(each.lost) + " lost" : "");
    out += fmt::format("<span class=\"allowed\">{}</span><span class=\"refused\">{}</span></div>\n",
                       bar(each.allowed, most.allowed), bar(each.refused, most.refused));
  }
  out += "</div>\n" + legend("refused", "Refused", most.refused) + "<div class=\"axis\">";
  for (const Time time :
       {timeline.start(), timeline.start() + (timeline.end() - timeline.start()) / 2, timeline.end()})
    out += "<span>" + label_of(time, timeline) + "</span>";
  out += "</div>\n</section>\n";
}

// The stretch of the timeline from a row's first request to its last.
std::string when_cell(const Period& period, const Timeline& timeline) {
  const auto percent = [&](milliseconds part) { return 100.0 * part / (timeline.end() - timeline.start()); };
  return fmt::format(
      R"(<td class="when"><div title="{} to {}"><i style="left:{:.1f}%;width:{:.1f}%"></i></div></td>)",
      to_the_second(period.first), to_the_second(period.last),
      std::min(percent(period.first - timeline.start()), 98.0), percent(period.last - period.first));
}

void append_html_table(std::string& out, const Section& section, const Timeline& timeline) {
  constexpr std::array classes{"literal", "number", "prose"};
  const auto class_of = [&](const Column& column) { return classes.at(static_cast<size_t>(column.kind)); };
  const bool has_periods = !section.rows[0].period.is_empty();
  out += "<div class=\"scroll\"><table>\n<tr>";
  for (const Column& column : section.columns)
    out += fmt::format(R"(<th class="{}">{}</th>)", class_of(column), column.title);
  out += has_periods ? "<th>First to last</th></tr>\n" : "</tr>\n";
  for (const Row& row : std::span{section.rows}.first(std::min(section.rows.size(), max_html_rows))) {
    out += "<tr>";
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const Column& column = section.columns[i];
      const std::string text = escaped(row.cells[i]);
      out += fmt::format(R"(<td class="{}">{}</td>)", class_of(column),
                         column.kind == Column::Kind::literal ? "<code>" + text + "</code>" : text);
    }
    out += (has_periods ? when_cell(row.period, timeline) : "") + "</tr>\n";
  }
  out += "</table></div>\n";
}

void append_lines(std::string& out, const std::vector<std::string>& lines) {
  out += "<pre>";
  for (const std::string& line : std::span{lines}.first(std::min(lines.size(), max_html_rows))) {
    const size_t comment = std::min(line.find('#'), line.size());
    out += escaped(line.substr(0, comment));
    out += comment == line.size() ? "\n" : "<span>" + escaped(line.substr(comment)) + "</span>\n";
  }
  out += "</pre>\n";
}

void append_section(std::string& out, const Section& section, const Timeline& timeline) {
  out += fmt::format("<section id=\"{}\">\n<h2>{}</h2>\n", section.id, section.title);
  if (!section.text.empty()) out += "<p>" + escaped(section.text) + "</p>\n";
  if (!section.rows.empty()) append_html_table(out, section, timeline);
  if (!section.lines.empty()) append_lines(out, section.lines);
  if (const size_t count = section.rows.size() + section.lines.size(); count > max_html_rows)
    out += "<p>" + say_cut_short(count - max_html_rows) + "</p>\n";
  out += "</section>\n";
}

}  // namespace

std::string as_html(const Report& report) {
  std::string out = fmt::format("{}<style>{}</style>\n</head>\n<body>\n<main>\n", page_head, page_style);
  out += "<h1>Postern's network report</h1>\n<p>" + escaped(report.period) + "</p>\n<dl>\n";
  for (const Figure& figure : report.figures) {
    out += fmt::format("<div{}><dt>{}</dt><dd>{}</dd></div>\n", figure.is_alarming ? R"( class="alarming")" : "",
                       figure.label, figure.value);
  }
  out += "</dl>\n";
  for (const std::string& warning : report.warnings) out += "<p class=\"note\">" + escaped(warning) + "</p>\n";
  if (!report.timeline.period().is_empty()) append_timeline(out, report.timeline);
  for (const Section& section : report.sections) append_section(out, section, report.timeline);
  return out + "</main>\n</body>\n</html>\n";
}

}  // namespace postern::report
