#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "routing/proof/wiring.h"

namespace weft::routing::repair {

/// By port index, the host pairs whose sound route leaves there.
using Load = std::vector<int32_t>;

/// The wiring, and what repair must know beyond it: which cables to avoid, and how fast each is.
class Topology {
 public:
  explicit Topology(const Problem& problem);

  /// Whether a route to the switch `goal` may leave `at` by a cabled port. An avoided cable serves only to get nearer
  /// to a goal that cannot be reached without one.
  bool allows(NodeIndex at, proof::PortIndex exit, NodeIndex goal) const {
    if (avoided[exit] == 0 || wiring->silent[at] != 0) return true;
    const uint16_t* crossings = &crossings_[size_t{region_[goal]} * regions_];
    return crossings[region_[wiring->hops[exit].node]] < crossings[region_[at]];
  }
  /// Whether a port has a cable to a switch that is not avoided.
  bool open(proof::PortIndex exit) const { return wiring->hops[exit].node != kNoNode && avoided[exit] == 0; }
  /// The host pairs that a route from a switch stands for.
  int32_t senders(NodeIndex from, proof::Destination to) const {
    return to.host ? static_cast<int32_t>(wiring->hosts[from]) : 0;
  }
  /// In Gb/s. Unlike `slowness` it can be compared between topologies, whose medians may differ.
  float speed(proof::PortIndex exit) const {
    return slowness[exit] == 1 ? median_speed : static_cast<float>(wiring->rates[exit].data_gbps());
  }
  /// The load on a cable of median speed that the most crowded switch cannot stay under.
  double load_bound() const;
  /// The mean load in the busiest tier of cables, if each tier has to carry what it carried in `earlier`.
  /// It is a bound where load_bound() misses one, as when half the core switches are lost.
  double tier_load(const Topology& earlier, const Load& earlier_load) const;
  double peak(const Load& load) const;
  bool operator==(const Topology& other) const {
    return avoided == other.avoided && slowness == other.slowness && *wiring == *other.wiring;
  }

  std::shared_ptr<const proof::Wiring> wiring;
  std::vector<uint8_t> avoided;                 ///< By port index.
  std::vector<proof::PortIndex> avoided_exits;  ///< The same as a sorted list.
  std::vector<float> slowness;                  ///< By port index: the median cable's speed over this one's.
  float median_speed = 1;                       ///< A cable of unknown rate counts as having it.

 private:
  void measure_speeds();
  void count_crossings();

  uint32_t regions_ = 0;
  std::vector<uint32_t> region_;     // By switch: the components that are left without the avoided cables.
  std::vector<uint16_t> crossings_;  // The fewest avoided cables between two regions.
};

}  // namespace weft::routing::repair
