#include "sm/policy/lane_tables.h"

#include <algorithm>
#include <cmath>

namespace weft::sm {
namespace {

/// In units of 64 bytes.
constexpr int kHeaviestEntry = 255;
constexpr int kLargestPacketWeight = 64;

int entries_needed(const std::vector<int>& weights) {
  int entries = 0;
  for (const int weight : weights) entries += (weight + kHeaviestEntry - 1) / kHeaviestEntry;
  return entries;
}

/// An entry sends whole packets until its weight is spent, so small weights are rounded up a lot. The largest share
/// therefore gets several entries where there is room, until the smallest is worth a few packets.
std::vector<int> lane_weights(const std::vector<double>& shares, int capacity) {
  const auto [least, most] = std::ranges::minmax(shares);
  const double ideal = std::ceil(most / least * 2 * kLargestPacketWeight / kHeaviestEntry);
  std::vector<int> weights(shares.size());
  for (int entries = static_cast<int>(std::min<double>(ideal, capacity));; --entries) {
    for (size_t lane = 0; lane < shares.size(); ++lane) {
      weights[lane] = std::max(1, static_cast<int>(std::lround(shares[lane] / most * entries * kHeaviestEntry)));
    }
    if (entries <= 1 || entries_needed(weights) <= capacity) return weights;
  }
}

}  // namespace

mad::Attribute level_to_lane_table(const LanePlan& plan, int port_lanes) {
  mad::Attribute table{};
  for (size_t level = 0; level < plan.lane_of_level.size(); ++level) {
    table[level / 2] |= (plan.lane_of_level[level] % port_lanes) << (level % 2 == 0 ? 4 : 0);
  }
  return table;
}

mad::Attribute arbitration_table(const LanePlan& plan, int port_lanes, int capacity) {
  capacity = std::min(capacity, kArbitrationEntriesPerBlock);
  std::vector<double> shares(std::min<size_t>(plan.shares.size(), port_lanes));
  for (size_t lane = 0; lane < plan.shares.size(); ++lane) shares[lane % port_lanes] += std::max(plan.shares[lane], 1U);
  std::vector<int> weights = lane_weights(shares, capacity);
  mad::Attribute table{};
  const int entries = std::min(entries_needed(weights), capacity);
  for (int entry = 0, lane = 0; entry < entries; lane = (lane + 1) % static_cast<int>(weights.size())) {
    const int weight = std::min(weights[lane], kHeaviestEntry);
    if (weight == 0) continue;
    table[2 * entry] = lane;
    table[2 * entry + 1] = weight;
    weights[lane] -= weight;
    ++entry;
  }
  return table;
}

}  // namespace weft::sm
