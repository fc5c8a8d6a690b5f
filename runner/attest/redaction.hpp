#pragma once

#include <boost/json/value.hpp>
#include <set>
#include <string>

namespace postern {

// Goes through the fields of a statement that hold a caller's or a workload's text, such as a command or a host
// name. Each of the `secrets` there, in any case of letters, becomes "[secret]". What is not UTF-8 is escaped.
void redact(boost::json::value& statement, const std::set<std::string>& secrets);

}  // namespace postern
