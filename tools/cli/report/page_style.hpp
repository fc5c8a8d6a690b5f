#pragma once

#include <string_view>

namespace postern::report {

// Allowed and refused differ in place and in brightness as well as in hue.
inline constexpr std::string_view page_style = R"css(
:root {
  color-scheme: light dark;
  --page: #f6f7f9; --card: #fff; --text: #1c2330; --faint: #5b6576; --line: #e1e5eb; --track: #eef0f4;
  --allowed: #2f6fbd; --refused: #c8401f; --note: #fff6dd; --lost: #b07c00;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #12161d; --card: #1a202a; --text: #e4e8ef; --faint: #9aa5b6; --line: #2c3542; --track: #252d39;
    --allowed: #6aa5ec; --refused: #f58563; --note: #332b14; --lost: #e0b040;
  }
}
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0; background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1180px; margin: 0 auto; padding: 32px 16px 48px; }
h1 { margin: 0; font-size: 26px; }
h2 { margin: 0; font-size: 17px; }
p { margin: 4px 0 0; color: var(--faint); }
code, pre { font: 13px/1.6 ui-monospace, "DejaVu Sans Mono", monospace; }
section, dl div { background: var(--card); border: 1px solid var(--line); border-radius: 8px; }
section { margin-top: 16px; padding: 16px 20px; }
dl { display: grid; grid-template-columns: repeat(auto-fit, minmax(176px, 1fr)); gap: 12px; margin: 20px 0 16px; }
dl div { padding: 12px 20px; }
dt { color: var(--faint); font-size: 13px; }
dd { margin: 0; font-size: 24px; font-weight: 600; }
.alarming dd { color: var(--refused); }
.note { margin-top: 8px; padding: 8px 16px; border-left: 4px solid var(--lost); background: var(--note); color: inherit; }
pre { margin: 12px 0 0; padding: 12px 16px; border-radius: 6px; background: var(--track); overflow-x: auto; }
pre span { color: var(--faint); }
.scroll { margin-top: 8px; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 14px; }
th, td { padding: 6px 20px 6px 0; text-align: left; vertical-align: baseline; }
th:last-child, td:last-child { padding-right: 0; }
th { color: var(--faint); font-size: 13px; font-weight: 500; white-space: nowrap; }
td { border-top: 1px solid var(--line); }
td code { display: block; width: max-content; max-width: min(46ch, 40vw); overflow-wrap: anywhere; }
td.prose { min-width: 220px; color: var(--faint); }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; }
td.when { width: 140px; }
.when div { position: relative; width: 140px; height: 8px; border-radius: 2px; background: var(--track); }
.when i { position: absolute; height: 100%; min-width: 3px; border-radius: 2px; background: var(--allowed); }
#refused .when i { background: var(--refused); }
.legend { display: flex; justify-content: space-between; gap: 16px; margin: 8px 0 4px; font-size: 13px; }
.legend.allowed b { color: var(--allowed); }
.legend.refused b { color: var(--refused); }
.chart { display: flex; }
.chart div { flex: 1; min-width: 0; }
.chart div:hover { background: var(--track); }
.chart .lost { background: repeating-linear-gradient(135deg, var(--lost) 0 2px, transparent 2px 6px); }
.chart span { display: flex; justify-content: center; }
.chart i { width: 80%; max-width: 48px; }
.chart .allowed { height: 120px; align-items: flex-end; border-bottom: 1px solid var(--faint); }
.chart .allowed i { background: var(--allowed); }
.chart .refused { height: 60px; }
.chart .refused i { background: var(--refused); }
.axis { display: flex; justify-content: space-between; gap: 12px; color: var(--faint); font-size: 12px; }
)css";

}  // namespace postern::report
