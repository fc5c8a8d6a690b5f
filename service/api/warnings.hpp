#pragma once

#include <boost/json/value.hpp>
#include <string>
#include <vector>

namespace postern {

// What a valid request asks for that has no effect. Each line starts with the field's name.
std::vector<std::string> warnings_for(const boost::json::value& request);

}  // namespace postern
