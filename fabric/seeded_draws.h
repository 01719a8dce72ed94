#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace weft {

/// Draws the numbers that Python's random.Random(seed) draws, so that a seed means one fabric in every tool.
class SeededDraws {
 public:
  explicit SeededDraws(uint32_t seed);

  uint32_t below(uint32_t bound);
  /// `count` different numbers below `bound`.
  std::vector<uint32_t> sample(uint32_t bound, uint32_t count);

 private:
  std::mt19937 twister_;
};

}  // namespace weft
