#pragma once

#include <exception>
#include <new>

namespace postern {

// What a person is told of any exception. A lack of memory would otherwise read "std::bad_alloc".
inline const char* failure_text(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? "out of memory" : error.what();
}

}  // namespace postern
