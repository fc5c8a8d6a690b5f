#include "service/api/schema.hpp"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <cmath>
#include <map>
#include <mutex>

#include "base/text.hpp"
#include "runner/programs/embedded.hpp"

namespace postern {
namespace {

// NOLINTBEGIN(misc-no-recursion): no deeper than our own schemas.

bool has_type(const json::value& value, const json::value& type) {
  if (type.is_array())
    return std::ranges::any_of(type.get_array(), [&](const json::value& one) { return has_type(value, one); });
  if (type == "integer")
    return value.is_number() && std::floor(value.to_number<double>()) == value.to_number<double>();
  if (type == "number") return value.is_number();
  return type == (value.is_bool() ? "boolean" : json::to_string(value.kind()));
}

bool matches(const std::string& pattern, std::string_view text) {
  static std::mutex turn;
  static std::map<std::string, RE2> compiled;
  std::unique_lock lock{turn};
  const RE2& expression = compiled.try_emplace(pattern, pattern).first->second;
  lock.unlock();
  return RE2::PartialMatch({text.data(), text.size()}, expression);
}

std::string problem_with_keyword(const json::object& schema, std::string_view keyword, const json::value& rule,
                                 const json::value& value) {
  const auto shown = [&] {
    return rule.is_double() ? fmt::format("{}", rule.get_double()) : json::serialize(rule);
  };
  if (keyword == "type" && !has_type(value, rule)) return "must be of the type " + shown();
  if (keyword == "not" && rule.as_object().empty()) return std::string(schema.at("title").as_string());
  if (keyword == "const" && value != rule) return "must be " + shown();
  if (keyword == "enum" && std::ranges::find(rule.as_array(), value) == rule.as_array().end())
    return "must be one of " + shown();
  if (keyword == "pattern" && value.is_string() && !matches(std::string(rule.as_string()), value.get_string())) {
    return "must be " +
           (schema.contains("title") ? std::string(schema.at("title").as_string()) : "like " + shown());
  }
  if (!rule.is_number()) return {};
  const auto bound = rule.to_number<double>();
  const auto check = [&](std::string_view least, std::string_view most, double size, std::string_view unit) {
    if (keyword == least && size < bound) return fmt::format("must be at least {}{}", shown(), unit);
    return keyword == most && size > bound ? fmt::format("must be at most {}{}", shown(), unit) : "";
  };
  if (value.is_number()) return check("minimum", "maximum", value.to_number<double>(), "");
  if (value.is_string())
    return check("minLength", "maxLength", static_cast<double>(value.get_string().size()), " bytes long");
  if (value.is_array())
    return check("minItems", "maxItems", static_cast<double>(value.get_array().size()), " items long");
  return value.is_object() ? check("minProperties", "maxProperties", static_cast<double>(value.get_object().size()),
                                   " fields long")
                           : "";
}

class Validator {
 public:
  explicit Validator(const json::value& document) : document_(document) {}

  // Keywords are taken in the schema's order, and the first problem stands.
  std::string problem(const json::value& schema, const json::value& value, const std::string& name) const {
    if (schema.is_bool()) return schema.get_bool() ? "" : name + ": there is no such field here";
    for (const auto& entry : schema.as_object()) {
      std::string found = problem_with_keyword(schema.get_object(), entry.key(), entry.value(), value);
      if (!found.empty()) return (name.empty() ? "the body" : name) + ": " + found;
      found = problem_within(schema.get_object(), entry.key(), entry.value(), value, name);
      if (!found.empty()) return found;
    }
    return {};
  }

 private:
  static std::string field(const std::string& name, std::string_view key) {
    return name + (name.empty() ? "" : ".") + printable(key, 100);
  }

  std::string problem_within(const json::object& schema, std::string_view keyword, const json::value& rule,
                             const json::value& value, const std::string& name) const {
    if (keyword == "$ref") return problem(document_.at_pointer(rule.as_string().subview(1)), value, name);
    if (keyword == "if") {
      const json::value* branch = schema.if_contains(problem(rule, value, name).empty() ? "then" : "else");
      return branch != nullptr ? problem(*branch, value, name) : "";
    }
    std::string found;
    if (keyword == "allOf" || keyword == "oneOf") {
      size_t fitting = 0;
      for (const json::value& part : rule.as_array()) {
        const std::string against = problem(part, value, name);
        fitting += against.empty() ? 1 : 0;
        if (found.empty()) found = against;
      }
      if (keyword == "oneOf" && fitting > 0) return fitting == 1 ? "" : name + ": is ambiguous";
    }
    for (size_t i = 0; keyword == "items" && value.is_array() && i < value.get_array().size() && found.empty();
         ++i) {
      found = problem(rule, value.at(i), fmt::format("{}[{}]", name, i));
    }
    return found.empty() && value.is_object() ? problem_in_object(schema, keyword, rule, value.get_object(), name)
                                              : found;
  }

  std::string problem_in_object(const json::object& schema, std::string_view keyword, const json::value& rule,
                                const json::object& object, const std::string& name) const {
    for (const json::value& key : keyword == "required" ? rule.as_array() : json::array{}) {
      if (!object.contains(key.as_string())) return field(name, key.as_string()) + ": is missing";
    }
    if (keyword != "properties" && keyword != "additionalProperties" && keyword != "propertyNames") return {};
    const json::value* properties = schema.if_contains("properties");
    for (const auto& entry : object) {
      const json::value* own = properties != nullptr ? properties->as_object().if_contains(entry.key()) : nullptr;
      std::string found;
      if (keyword == "propertyNames") found = problem(rule, entry.key(), field(name, entry.key()));
      if (keyword == (own != nullptr ? "properties" : "additionalProperties"))
        found = problem(own != nullptr ? *own : rule, entry.value(), field(name, entry.key()));
      if (!found.empty()) return found;
    }
    return {};
  }

  const json::value& document_;
};

// NOLINTEND(misc-no-recursion)

}  // namespace

std::string schema_problem(const json::value& document, std::string_view schema_pointer, const json::value& value) {
  return Validator{document}.problem(document.at_pointer(schema_pointer), value, "");
}

const json::value& openapi_document() {
  static const json::value document = json::parse(openapi_text());
  return document;
}

const json::value& result_schema() {
  static const json::value document = json::parse(result_schema_text());
  return document;
}

}  // namespace postern
