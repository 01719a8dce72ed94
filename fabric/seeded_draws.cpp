#include "fabric/seeded_draws.h"

#include <bit>
#include <numeric>
#include <unordered_set>

namespace weft {
namespace {

/// The Mersenne Twister's seeding from a key array, for a key of one word.
struct OneWordKey {
  using result_type = uint32_t;
  uint32_t key;

  void generate(uint32_t* state, const uint32_t* end) const {
    const auto size = static_cast<uint32_t>(end - state);
    const auto mixed = [&](uint32_t at) { return state[at - 1] ^ (state[at - 1] >> 30); };
    state[0] = 19650218;
    for (uint32_t i = 1; i < size; ++i) state[i] = 1812433253 * mixed(i) + i;
    uint32_t at = 1;
    for (uint32_t step = 0; step < 2 * size - 1; ++step) {
      state[at] = step < size ? (state[at] ^ (mixed(at) * 1664525)) + key : (state[at] ^ (mixed(at) * 1566083941)) - at;
      if (++at < size) continue;
      state[0] = state[size - 1];
      at = 1;
    }
    state[0] = 0x80000000;
  }
};

}  // namespace

SeededDraws::SeededDraws(uint32_t seed) {
  OneWordKey key{seed};
  twister_.seed(key);
}

uint32_t SeededDraws::below(uint32_t bound) {
  for (;;) {
    const auto drawn = static_cast<uint32_t>(twister_() >> std::countl_zero(bound));
    if (drawn < bound) return drawn;
  }
}

std::vector<uint32_t> SeededDraws::sample(uint32_t bound, uint32_t count) {
  uint64_t table_size = count > 5 ? 1 : 0;
  while (count > 5 && table_size < uint64_t{3} * count) table_size *= 4;
  std::vector<uint32_t> drawn;
  if (bound <= 21 + table_size) {
    std::vector<uint32_t> pool(bound);
    std::iota(pool.begin(), pool.end(), 0);
    for (uint32_t left = bound; drawn.size() < count; --left) {
      uint32_t& chosen = pool[below(left)];
      drawn.push_back(chosen);
      chosen = pool[left - 1];
    }
    return drawn;
  }
  std::unordered_set<uint32_t> seen;
  while (drawn.size() < count) {
    if (const uint32_t number = below(bound); seen.insert(number).second) drawn.push_back(number);
  }
  return drawn;
}

}  // namespace weft
