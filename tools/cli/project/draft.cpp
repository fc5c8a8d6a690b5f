#include "tools/cli/project/draft.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "runner/project/hiding.hpp"

namespace postern {
namespace {

constexpr size_t max_file_bytes = size_t{64} << 20;
constexpr size_t line_width = 110;

constexpr std::array<std::pair<const char*, const char*>, 6> drafted_keys{{
    {"allow", "The hosts that the workload may reach. `postern allow ID HOST --save` adds one during a run."},
    {"allow-private", "Your mirrors, which may be on a private network."},
    {"host-port", "Your mirrors on this machine."},
    {"env", "Variables that lead the package managers to your mirrors. Credentials are left out."},
    {"ro", "Your toolchains, read-only."},
    {"hide", "What the workload can neither read nor change, as in .gitignore."},
}};

}  // namespace

void Draft::add(const std::string& key, const std::string& value, const std::string& comment) {
  auto& list = lists_[key];
  if (std::ranges::none_of(list, [&](const auto& entry) { return entry.first == value; }))
    list.emplace_back(value, comment);
}

void Draft::suggest(const std::string& line) { suggestions_.push_back(line); }

std::string Draft::text() const {
  std::string text =
      "# The flags of `postern run --project`; `postern run --help` lists them. After a change, run `postern "
      "trust`.\n";
  for (const auto& [key, explanation] : drafted_keys) {
    const auto list = lists_.find(key);
    if (list == lists_.end() && key != drafted_keys[0].first) continue;
    text += std::string("\n# ") + explanation + '\n' + key + " = [\n";
    std::string line;
    const auto end_line = [&] { text += line.empty() ? "" : ' ' + std::exchange(line, {}) + '\n'; };
    for (const auto& [value, comment] : list == lists_.end() ? decltype(list->second){} : list->second) {
      if (!comment.empty() || line.size() + value.size() > line_width) end_line();
      line += ' ' + json_string(value) + ',' + (comment.empty() ? "" : "  # " + printable(comment));
      if (!comment.empty()) end_line();
    }
    end_line();
    text += "]\n";
  }
  text += '\n';
  for (const std::string& line : suggestions_) text += "# " + line + '\n';
  return text;
}

std::string read_if_plain(const std::string& path) try {
  const std::optional<FileStamp> stamp = stamp_of(path);
  return stamp && stamp->regular ? decode_text(read_file(path, max_file_bytes), path) : "";
} catch (const Error&) {
  return {};
}

std::vector<std::string> exceptions_for_installed_packages() {
  return {"!**/node_modules/**", "!**/site-packages/**"};
}

std::vector<std::string> find_own_files(const std::string& folder, std::vector<std::string> patterns) {
  for (std::string& exception : exceptions_for_installed_packages()) patterns.push_back(std::move(exception));
  std::vector<std::string> found = find_matches(folder, patterns);
  std::erase_if(found, [&](const std::string& path) {
    return !exists(folder + '/' + path) || !is_within(real_path(folder + '/' + path), folder);
  });
  return found;
}

std::string find_installed(const std::string& name, const std::string& project) {
  const std::string path = variable("PATH");
  for (const std::string_view folder : split(path, ":")) {
    std::string program = std::string(folder) + '/' + name;
    if (folder.starts_with('/') && ::access(program.c_str(), X_OK) == 0 &&
        !is_within(real_path(std::string(folder)), project))
      return program;
  }
  return {};
}

}  // namespace postern
