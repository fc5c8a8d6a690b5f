#pragma once

#include <boost/json/object.hpp>

#include "base/error.hpp"
#include "service/protocol/job.hpp"

namespace postern {

// What the worker expects of a result.
struct Expectation {
  std::string run_id;
  bool production_only = false;
  std::optional<NetworkMode> network{};
};

// A run in a session has that session's.
inline std::optional<NetworkMode> network_of(const Job& job) {
  return job.session.empty() ? std::optional{job.network} : std::nullopt;
}

// The API's result for a record, but for its output. Throws a Refusal, `invalid_evidence`, unless its evidence is
// valid and is that of the expected run.
boost::json::object checked_result(const Record& record, const Expectation& expected);

// The same for a session.
boost::json::object checked_session(const std::string& text, bool production_only);

// The `error` of such a result.
Refusal refusal_in(const boost::json::value& error);

// Why a run of capability-shell or the browser adapter failed, if it did.
std::optional<Refusal> capability_failure(const boost::json::object& result, const std::string& errors);

}  // namespace postern
