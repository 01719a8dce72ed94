#pragma once

// Steady traffic for the simulator's counters. Flows follow the programmed tables and share links max-min fairly.
// A flow that gets less than it wants backs up: each port before its bottleneck waits whenever it is not sending.
// Flows that merely pass a waiting port are not slowed, as they would be on hardware.

#include <map>
#include <vector>

#include "sim/network.h"

namespace weft::sim {

struct Flow {
  PortKey from, to;
  double demand = 1;  ///< As a share of the sender's link.
};

struct TrafficPattern {
  std::vector<Flow> flows;
  std::map<PortKey, double> drains;  ///< Hosts that take in only this share of their link's rate.
  PortKey focus;                     ///< The sending end of the link that the pattern congests, if any.
};

// These throw Error where the fabric or `place` does not allow the pattern. An absent `place` is chosen.

/// Every host sends to one other, too gently to congest anything.
TrafficPattern background_traffic(const Fabric& fabric);
/// Several pairs of hosts whose routes share the link between switches that starts at `place`.
TrafficPattern overloaded_link(const Fabric& fabric, const Tables& tables, PortRef place = {});
/// Up to eight hosts send to the host port `place`.
TrafficPattern incast(const Fabric& fabric, PortRef place = {});
/// Two hosts send to the host port `place`, which takes a fifth of its link's rate.
TrafficPattern slow_adapter(const Fabric& fabric, PortRef place = {});

class Traffic {
 public:
  explicit Traffic(Network& network) : network_(network) {}

  /// Replaces what was flowing.
  void run(TrafficPattern pattern);
  /// Follows a change of cables or routes.
  void refresh();

 private:
  Network& network_;
  TrafficPattern pattern_;
  std::map<std::pair<PortKey, Counter>, double> rates_;
};

}  // namespace weft::sim
