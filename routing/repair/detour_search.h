#pragma once

// The thorough way to repair a route: an A* search that may change the entries of any broken switches, and of no sound
// one. Of the paths with the fewest hops it takes the cheapest, where a cable's price rises steeply with its load and
// each changed entry has a price too. It is written by hand because prices depend on the turn and change with every
// route that is booked, and a failure may need thousands of searches that each visit a few switches.

#include <cstdint>
#include <optional>
#include <vector>

#include "routing/repair/acyclic_dependencies.h"
#include "routing/repair/route_checker.h"

namespace weft::routing::repair {

class DetourSearch {
 public:
  /// `checker` and `load` are the caller's, who keeps them up to date. Rules explains `favoured_entry`.
  DetourSearch(const Topology& topology, RouteChecker& checker, const Load& load,
               std::optional<uint8_t> favoured_entry);

  /// Aims at the LID that `checker` has begun. `fair_load` is what a cable of median speed should carry.
  /// `following` is the traffic that is expected to join a route on its last cable.
  void aim(double fair_load, int32_t following = 0);
  /// Estimates the cost from each source, and from the broken switches on their ways, to guide find().
  void survey(std::span<const NodeIndex> sources);
  /// As of the last survey(); infinite where there is no way.
  double estimate(NodeIndex from) const { return region_.has(from) ? estimates_[from] : 0; }
  /// False if every way has a turn that `order`, if given, refuses.
  bool find(NodeIndex from, int lane, const AcyclicDependencies* order, Path& path);
  /// The exits that all searches so far have looked at.
  int64_t work() const { return work_; }

 private:
  struct Step {
    proof::PortIndex exit;
    uint32_t before;  ///< An index into steps_.
    double cost;
  };
  struct Offer {
    double total;
    uint32_t index;
    bool operator<(const Offer& other) const {
      return total != other.total ? total > other.total : index < other.index;
    }
  };

  bool may_leave(NodeIndex at, proof::PortIndex exit) const;
  double price(proof::PortIndex exit, int32_t flow) const;
  double price_of_choice(NodeIndex at, proof::PortIndex exit) const;
  double price_of_turn(proof::Hop entry, proof::PortIndex exit) const;
  double price_onwards(proof::Hop entry) const;
  void offer(double total, uint32_t index);
  Offer take_best();
  void expand(NodeIndex at, uint32_t step);
  bool passes(uint32_t step, NodeIndex at) const;

  const Topology& topology_;
  const proof::Wiring& wiring_;
  RouteChecker& checker_;
  const Load& load_;
  std::optional<uint8_t> favoured_entry_;

  proof::Destination to_;
  double scale_ = 1;
  int32_t following_ = 0;
  proof::Marks region_;  // The broken switches that the sources can get to.
  std::vector<double> estimates_;
  proof::Marks trunk_;  // The switches on the routes found for hosts, which later ones join if traffic is `following`.

  int64_t work_ = 0;

  int lane_ = 0;
  int32_t flow_ = 0;
  const AcyclicDependencies* order_ = nullptr;
  proof::Marks taken_;  // Exits.
  std::vector<Step> steps_;
  std::vector<Offer> offers_;
};

}  // namespace weft::routing::repair
