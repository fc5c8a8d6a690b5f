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

class Redactor {
 public:
  explicit Redactor(const std::set<std::string>& secrets) {
    std::set<std::string> spellings;
    // Messages hold outside text in its escaped form, and a value that was read from a file may end in a line feed.
    for (const std::string& secret : secrets)
      spellings.insert({secret, printable(secret, SIZE_MAX), std::string(trim(secret))});
    spellings.erase("");
    if (spellings.empty()) return;
    std::vector<std::string> patterns;
    patterns.reserve(spellings.size());
    for (const std::string& spelling : spellings) patterns.push_back(RE2::QuoteMeta(spelling));
    RE2::Options options{RE2::Latin1};
    options.set_case_sensitive(false);
    options.set_longest_match(true);
    options.set_log_errors(false);
    options.set_max_mem(int64_t{256} << 20);
    if (!any_secret_.emplace(join(patterns, "|"), options).ok())
      throw Error("the secrets are too large to be kept out of a statement");
  }

  // NOLINTNEXTLINE(misc-no-recursion): as deep as a statement, whose shape is ours.
  void visit(json::value& value, bool is_text) const {
    if (json::object* object = value.if_object()) {
      for (auto& field : *object)
        visit(field.value(), std::ranges::count(text_fields, std::string_view{field.key()}) != 0);
    } else if (json::array* array = value.if_array()) {
      for (json::value& element : *array) visit(element, is_text);
    } else if (value.is_string()) {
      std::string text{value.get_string()};
      if (is_text && any_secret_) RE2::GlobalReplace(&text, *any_secret_, "[secret]");
      value = valid_utf8_prefix(text) == text.size() ? text : printable(text, SIZE_MAX);
    }
  }

 private:
  std::optional<RE2> any_secret_;
};

}  // namespace

void redact(json::value& statement, const std::set<std::string>& secrets) {
  Redactor{secrets}.visit(statement, false);
}

}  // namespace postern
