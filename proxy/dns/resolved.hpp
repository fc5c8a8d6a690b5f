#pragma once

#include <string>
#include <vector>

#include "deny/address.hpp"
#include "deny/reason.hpp"

namespace postern {

struct Resolved {
  std::vector<Address> addresses{};    // Not vetted.
  Reason failure = Reason::dns_error;  // If there are none.
  std::string problem{};
};

}  // namespace postern
