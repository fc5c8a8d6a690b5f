#include "runner/attest/redaction.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/error.hpp"
#include "base/text.hpp"

namespace postern {
namespace {

namespace json = boost::json;

// The other fields hold only Postern's own words, times and digests, which a short secret must not garble.
constexpr std::array<std::string_view, 11> text_fields{
    "command", "degradedReasons", "folder", "hide", "host", "list", "message", "notes", "path", "project", "rule"};

constexpr const char* mark = "[secret]";
constexpr size_t least_word_bytes = 8;
constexpr size_t longest_cut_text = 4096;

class Redactor {
 public:
  explicit Redactor(const std::set<std::string>& secrets) {
    for (const std::string& secret : secrets) {
      // Messages hold outside text in its escaped form, and a value that was read from a file may end in a line
      // feed.
      spellings_.insert({lower(secret), lower(printable(secret, SIZE_MAX)), lower(trim(secret))});
      // A shell may have split it.
      for (const std::string_view word : split(secret, " \t\r\n")) {
        if (word.size() >= least_word_bytes) spellings_.insert(lower(word));
      }
    }
    spellings_.erase("");
    if (spellings_.empty()) return;
    std::vector<std::string> patterns;
    patterns.reserve(spellings_.size());
    for (const std::string& spelling : spellings_) patterns.push_back(RE2::QuoteMeta(spelling));
    RE2::Options options{RE2::Latin1};
    options.set_case_sensitive(false);
    options.set_longest_match(true);
    options.set_log_errors(false);
    options.set_max_mem(int64_t{256} << 20);
    if (!any_secret_.emplace(join(patterns, "|"), options).ok())
      throw Error("the secrets are too large to be kept out of a statement");
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as a statement, whose shape is ours.
  void visit(json::value& value, std::string_view field) const {
    if (json::object* object = value.if_object()) {
      for (auto& member : *object) visit(member.value(), member.key());
    } else if (json::array* array = value.if_array()) {
      for (json::value& element : *array) visit(element, field);
    } else if (value.is_string()) {
      std::string text{value.get_string()};
      if (any_secret_ && std::ranges::count(text_fields, field) != 0) {
        if (field == "message" || field == "notes") redact_cut_secrets(text);
        RE2::GlobalReplace(&text, *any_secret_, mark);
      }
      value = valid_utf8_prefix(text) == text.size() ? text : printable(text, SIZE_MAX);
    }
  }

 private:
  // A message cuts a long text short with "...", perhaps within a secret.
  void redact_cut_secrets(std::string& text) const {
    for (size_t cut = text.rfind("..."); cut != std::string::npos && cut > 0; cut = text.rfind("...", cut - 1)) {
      const size_t from = cut - std::min(cut, longest_cut_text);
      const std::string before = lower(text.substr(from, cut - from));
      for (std::string_view end = before; !end.empty(); end.remove_prefix(1)) {
        const auto next = spellings_.lower_bound(end);
        if (next == spellings_.end() || !next->starts_with(end)) continue;
        text.replace(cut -= end.size(), end.size(), mark);
        break;
      }
      if (cut == 0) break;
    }
  }

  std::set<std::string, std::less<>> spellings_;  // In lower case.
  std::optional<RE2> any_secret_;
};

}  // namespace

void redact(json::value& statement, const std::set<std::string>& secrets) {
  Redactor{secrets}.visit(statement, "");
}

}  // namespace postern
