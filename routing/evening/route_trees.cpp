#include "routing/evening/route_trees.h"

#include <ranges>

namespace weft::routing::evening {

repair::Backbone tree_of_routes(const repair::Topology& topology, const Tables& tables, NodeIndex root,
                                Heading heading) {
  const proof::Wiring& wiring = *topology.wiring;
  std::vector<Lid> host_on(wiring.size(), kNoLid);
  for (size_t lid = 1; lid < wiring.destinations.size(); ++lid) {
    if (wiring.destinations[lid].host) host_on[wiring.destinations[lid].node] = static_cast<Lid>(lid);
  }
  // The exits of a route, or none if it is broken.
  const auto route = [&](NodeIndex from, NodeIndex to) {
    std::vector<proof::PortIndex> exits;
    for (NodeIndex at = from; at != to; at = wiring.hops[exits.back()].node) {
      const uint8_t port = tables.port(at, host_on[to]);
      if (wiring.hop(at, port) == nullptr || !topology.open(wiring.first[at] + port) || exits.size() == wiring.size())
        return std::vector<proof::PortIndex>();
      exits.push_back(wiring.first[at] + port);
    }
    return exits;
  };
  repair::Backbone tree{.roots = {root}};
  std::vector<bool> joined(wiring.size());
  joined[root] = true;
  const auto join = [&](proof::PortIndex uplink) {
    const NodeIndex child = wiring.near_end(uplink).node;
    if (!joined[child]) tree.uplinks.push_back(uplink);
    joined[child] = true;
  };
  for (const NodeIndex at : wiring.with_hosts) {
    if (joined[at]) continue;
    if (heading == Heading::ToRoot) {
      for (const proof::PortIndex exit : route(at, root) | std::views::reverse) join(exit);
    } else {
      for (const proof::PortIndex exit : route(root, at)) join(wiring.hops[exit].index);
    }
  }
  return tree;
}

}  // namespace weft::routing::evening
