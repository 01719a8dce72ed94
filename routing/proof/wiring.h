#pragma once

// The flat view of a problem that proofs work on. It is built from the Problem alone: no engine, and no part of
// repair, has a hand in it, so that a mistake of theirs cannot hide from the proof.

#include <cstdint>
#include <optional>
#include <vector>

#include "routing/model/problem.h"

namespace weft::routing::proof {

/// Numbers every port of every switch, port 0 included.
using PortIndex = uint32_t;

/// The far end of a cable between switches.
struct Hop {
  NodeIndex node = kNoNode;
  PortIndex index = 0;  ///< The port by which traffic enters it.
  bool operator==(const Hop&) const = default;
};

/// Where a LID is delivered.
struct Destination {
  NodeIndex node = kNoNode;  ///< The last switch; kNoNode if nobody owns the LID.
  uint8_t port = 0;
  bool host = false;
  bool manager = false;
  bool operator==(const Destination&) const = default;
};

struct Wiring {
  /// Everything that is cabled, with the absent hosts in their places.
  explicit Wiring(const Problem& problem);

  /// What carries traffic before activation: Active cables, on switches that have a table in `installed`.
  /// None if that is everything.
  std::optional<Wiring> before_activation(const Tables& installed) const;

  NodeIndex size() const { return static_cast<NodeIndex>(switches.size()); }
  uint32_t host_count() const;
  uint32_t port_limit(NodeIndex at) const { return first[at + 1] - first[at]; }
  /// Null unless the port leads to a switch.
  const Hop* hop(NodeIndex at, uint8_t port) const {
    if (port >= port_limit(at)) return nullptr;
    const Hop& far = hops[first[at] + port];
    return far.node == kNoNode ? nullptr : &far;
  }
  /// The end at which a cable leaves its switch. `exit` must lead to a switch.
  Hop near_end(PortIndex exit) const { return hops[hops[exit].index]; }
  uint8_t port_of(const Hop& end) const { return static_cast<uint8_t>(end.index - first[end.node]); }
  Destination destination(size_t lid) const { return lid < destinations.size() ? destinations[lid] : Destination{}; }
  /// Whether a switch needs a route to a destination: for its hosts, or to reach a manager.
  bool must_reach(NodeIndex from, Destination to) const {
    return to.node != kNoNode && component[from] == component[to.node] && (hosts[from] != 0 || to.manager);
  }
  /// A lost switch that keeps its index: it is silent, and has no cable and no host. See model/vacancies.h.
  bool is_vacant(NodeIndex at) const;
  PortRef port_at(PortIndex index) const;
  /// Whether the same routes are needed and possible. Rates, and what is Active, do not count.
  bool operator==(const Wiring& other) const;

  // By switch.
  std::vector<Guid> switches;
  std::vector<PortIndex> first;  ///< With one more entry at the end.
  std::vector<uint32_t> hosts;
  std::vector<uint8_t> silent;
  std::vector<NodeIndex> component;           ///< The lowest switch that it is cabled to, however indirectly.
  std::vector<NodeIndex> writable_component;  ///< The same without crossing a silent switch.

  bool any_silent = false;                ///< Vacant switches do not count.
  std::vector<NodeIndex> with_hosts;      ///< The switches with hosts.
  std::vector<Hop> hops;                  ///< By port index.
  std::vector<Destination> destinations;  ///< By LID, in whole blocks.

  std::vector<LinkRate> rates;      ///< By port index, for cables between switches. Only repair reads them.
  std::vector<PortIndex> inactive;  ///< The ports whose cable is not Active yet, or whose host is absent.
  bool hosts_wait = false;          ///< Some host that has a LID is not Active yet.

 private:
  void add_switch(const Fabric& fabric, NodeIndex at);
  void add_endnode(const Node& node);
  void find_components();
  void place(Lid base, int lmc, Destination destination);
  std::vector<NodeIndex> label_components(bool cross_silent) const;
  void list_switches_with_hosts();
};

}  // namespace weft::routing::proof
