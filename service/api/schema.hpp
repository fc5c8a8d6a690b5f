#pragma once

#include <boost/json/value.hpp>
#include <string>

// The worker holds requests and results to the very schemas that it ships.

namespace postern {

namespace json = boost::json;

// What is wrong with `value`, starting with the field's name. Empty if nothing is. It never repeats a value.
//
// It knows the part of JSON Schema that those files use: $ref within the document, type, const, enum,
// properties, required, additionalProperties, propertyNames, items, allOf, oneOf, if, then, else, pattern, an
// empty `not`, whose title is the problem, and the bounds on numbers, lengths and counts.
std::string schema_problem(const json::value& document, std::string_view schema_pointer, const json::value& value);

const json::value& openapi_document();
const json::value& result_schema();

}  // namespace postern
