#pragma once

#include <boost/json/value.hpp>
#include <map>
#include <string>
#include <string_view>

#include "service/protocol/messages.hpp"

// A caller's bytes become a Job here. Whatever is wrong throws a Refusal that names the field.

namespace postern {

inline constexpr size_t max_request_bytes = size_t{16} << 20;

// The body of POST /v1/runs.
Job parse_run_request(std::string_view body);
Job parse_service_request(std::string_view body);

// Any body. An empty one is an empty object. An error gives the line and column.
boost::json::value parse_json(std::string_view body);

// Throws unless `request` fits that schema of conf/openapi.json.
void require_schema(const boost::json::value& request, const char* schema);

// These check their schemas too.
Job read_run_request(boost::json::value request);
StartSession read_session_request(boost::json::value request);
ChangeSession read_session_change(const std::string& id, const boost::json::value& request);
RunControl read_run_control(const boost::json::value& message);

using Query = std::map<std::string, std::string>;
Query parse_query(std::string_view text);

// Of that parameter, if it is given.
std::optional<uint64_t> number_in(const Query& query, const std::string& name, uint64_t least, uint64_t most);

// A path within a workspace, relative to it and without "." or "..". Empty for the workspace itself.
std::string workspace_path(std::string_view path, const std::string& field);

}  // namespace postern
