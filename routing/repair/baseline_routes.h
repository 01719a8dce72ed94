#pragma once

#include <map>
#include <memory>
#include <utility>
#include <vector>

#include "routing/model/job_moves.h"
#include "routing/repair/topology.h"

namespace weft::routing::repair {

/// The routes as they were before any damage, to which repaired ones return. It remembers lost switches and cables.
class BaselineRoutes {
 public:
  BaselineRoutes(const Topology& topology, Tables tables, const Load& load);

  /// The highest load, as on a cable of the topology's median speed.
  double peak_in(const Topology& topology) const { return peak_ * (topology.median_speed / median_speed_); }
  uint32_t hosts() const { return hosts_; }
  bool knows_switch(Guid guid) const;
  /// The open exits whose cable the baseline routes never had, or had at a lower rate.
  std::vector<proof::PortIndex> unknown_exits(const Topology& topology) const;
  /// The open exits whose cable is slower than the baseline routes had it.
  std::vector<proof::PortIndex> slowed_exits(const Topology& topology) const;

  /// `tables` with every switch back on its baseline route where all of that is sound.
  Tables restore(const Topology& topology, const Tables& tables, size_t size) const;
  /// The baseline rows, sound or not, and `tables` for switches that are new or silent.
  Tables overlay(const Topology& topology, const Tables& tables) const;

  /// A baseline that also has the topology's new switches, cables and LIDs, routed as in `tables`. Null if none is new.
  std::shared_ptr<BaselineRoutes> grown(const Topology& topology, const Tables& tables) const;
  /// Makes the entries in which `after` differs from `before` the baseline ones.
  void move(const Tables& before, const Tables& after);

  /// kNoRoute for a switch or a LID that it does not know.
  uint8_t entry(Guid at, Lid lid) const;
  /// This baseline with each move's entry set to `to`. It shares the rows that come out as `live` has them.
  std::shared_ptr<BaselineRoutes> with(std::vector<JobMove> moves, const Tables& live) const;
  /// The same for all baselines that have come of one.
  const std::shared_ptr<const void>& origin() const { return origin_; }

 private:
  using Cable = std::pair<PortKey, PortKey>;  ///< From one end to the other.

  static Cable cable_at(const proof::Wiring& wiring, proof::PortIndex exit);
  size_t place_of(Guid guid) const;
  float speed_of(PortKey exit) const;
  void note_speed(PortKey exit, float speed);

  Tables tables_;                    // By rising GUID.
  std::vector<Cable> cables_;        // Sorted.
  std::vector<PortKey> owners_;      // By LID: the switch port that it lies behind.
  std::map<PortKey, float> speeds_;  // Only where it is not the median.
  float median_speed_;
  double peak_;
  uint32_t hosts_;
  std::shared_ptr<const void> origin_ = std::make_shared<char>();
};

}  // namespace weft::routing::repair
