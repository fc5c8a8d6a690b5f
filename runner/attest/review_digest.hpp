#pragma once

#include <boost/json/object.hpp>

#include "runner/review/review.hpp"

namespace postern {

// The `review` of a statement: how the review differs from the project, with a digest of each file in place of its
// content, which may hold a secret. It needs namespace privilege.
boost::json::object digest_review(Review& review);

}  // namespace postern
