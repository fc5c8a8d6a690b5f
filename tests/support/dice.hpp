#pragma once

#include <random>
#include <string>
#include <vector>

namespace postern::test {

// Seeded, so that a failure can be repeated.
class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t below(size_t bound) { return random_() % bound; }

  template <typename Choice>
  Choice one_of(const std::vector<Choice>& choices) {
    return choices[below(choices.size())];
  }

  // Changes, drops or repeats bytes in up to three places, from `first` on.
  std::string spoil(std::string bytes, size_t first = 0) {
    for (size_t left = 1 + below(3); left > 0 && bytes.size() > first; --left) {
      const size_t at = first + below(bytes.size() - first);
      const size_t how = below(3);
      if (how == 0) bytes[at] = static_cast<char>(below(256));
      if (how == 1) bytes.erase(at, 1 + below(4));
      if (how == 2) bytes.insert(at, bytes.substr(below(bytes.size()), 4));
    }
    return bytes;
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace postern::test
