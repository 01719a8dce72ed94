#pragma once

#include <cstdint>
#include <string>

namespace weft::testing {

struct TrialResult {
  std::string failure;  ///< Empty if every promise held.
  uint64_t faults = 0;
  uint64_t writes_judged = 0;
};

/// One seed's life of a subnet. Every fourth is calm: one fault at a time, and no working path may break. The others
/// are storms. `verbose` prints each fault and event.
TrialResult run_trial(uint32_t seed, bool verbose);

}  // namespace weft::testing
