#pragma once

// Proved tables in which single entries are being moved. A move keeps every route whole, closes no credit loop, and
// keeps the load in step, so the proof that follows has little to do and nothing to refuse.

#include <optional>
#include <vector>

#include "routing/jobs/traffic.h"
#include "routing/repair/acyclic_dependencies.h"
#include "routing/repair/context.h"
#include "routing/repair/distances.h"
#include "routing/repair/route_checker.h"
#include "routing/repair/table_editor.h"

namespace weft::routing::jobs {

using proof::PortIndex;
using repair::Path;

class Draft {
 public:
  /// The tables must have no credit loop and one lane. Every move is booked in `traffic`.
  Draft(const repair::VerifiedTables& verified, Traffic& traffic, const Workers& workers);

  const repair::Topology& topology() const { return topology_; }
  const proof::Wiring& wiring() const { return wiring_; }
  const Workers& workers() const { return workers_; }
  const Traffic& traffic() const { return traffic_; }
  const repair::Load& pairs() const { return pairs_; }
  /// Valid until the next move.
  proof::Column column(Lid lid) const { return editor_.column(raw(lid)); }
  NodeIndex switch_of(Lid lid) const { return wiring_.destination(raw(lid)).node; }
  NodeIndex start_of(PortIndex exit) const { return wiring_.near_end(exit).node; }
  /// Makes distances() know the switches of these members, and no others.
  void aim_at(const Members& members);
  /// By switch, the hops to `goal`.
  const uint16_t* distances(NodeIndex goal) const { return distances_->to(goal); }
  /// From 0 to 1. The switches of one plane of a tree have the same.
  float plane_of(NodeIndex at) const { return planes_[at]; }
  size_t blocks_changed() const { return blocks_changed_; }

  /// Appends the route from a switch. False if it does not arrive, or crosses an avoided cable.
  bool follow(Lid lid, NodeIndex from, Path& path) const;
  /// Whether traffic may go from one cable on to the next.
  bool admits(PortIndex in, PortIndex out);
  /// Makes `path` the route from its first switch, whose entry alone may differ from it. `inflow` has followed the
  /// LID. False if that switch is silent, or a turn is not admitted.
  bool move(Lid lid, NodeIndex at, const Path& path, Inflow& inflow);
  /// Moves each entry along `path` that differs, as far as it can.
  void lay(Lid lid, const Path& path, Inflow& inflow);

  repair::Candidate finish() &&;

 private:
  void find_planes();
  void carry(NodeIndex at, const Path& path, Flow flow, Inflow& inflow);

  const repair::Topology& topology_;
  const proof::Wiring& wiring_;
  const Workers& workers_;
  Traffic& traffic_;
  size_t size_;
  repair::TableEditor editor_;
  repair::Load pairs_;
  repair::AcyclicDependencies order_;
  std::optional<repair::Distances> distances_;
  std::vector<uint16_t> levels_;  // By switch, the hops to the nearest one with hosts.
  std::vector<float> planes_;
  std::vector<bool> changed_;  // By switch and block.
  size_t blocks_changed_ = 0;
  Path old_path_;
};

}  // namespace weft::routing::jobs
