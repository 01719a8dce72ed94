#include "routing/waves/backbone_walk.h"

#include <utility>

namespace weft::routing::waves {
namespace {

constexpr proof::PortIndex kAtTheRoot = UINT32_MAX;

/// A tree that reaches every switch.
struct SpanningTree {
  std::vector<proof::PortIndex> uplink;  ///< By switch.
  std::vector<NodeIndex> parents_first;
};

/// The backbone as it hangs on `root`. The switches without hosts that it lacks hang on it by open cables.
SpanningTree span_from(const repair::Topology& topology, const repair::Backbone& backbone, NodeIndex root) {
  const proof::Wiring& wiring = *topology.wiring;
  std::vector<bool> on_backbone(wiring.hops.size()), joined(wiring.size());
  for (const proof::PortIndex exit : backbone.uplinks) on_backbone[exit] = on_backbone[wiring.hops[exit].index] = true;
  SpanningTree tree{std::vector(wiring.size(), kAtTheRoot), {root}};
  joined[root] = true;
  for (const bool only_backbone : {true, false}) {
    for (size_t i = 0; i < tree.parents_first.size(); ++i) {
      const NodeIndex at = tree.parents_first[i];
      for (proof::PortIndex exit = wiring.first[at]; exit < wiring.first[at + 1]; ++exit) {
        const proof::Hop child = wiring.hops[exit];
        if (!(only_backbone ? on_backbone[exit] : topology.open(exit)) || joined[child.node]) continue;
        joined[child.node] = true;
        tree.uplink[child.node] = child.index;
        tree.parents_first.push_back(child.node);
      }
    }
  }
  return tree;
}

void add_turns_of(const proof::Wiring& wiring, std::vector<proof::PortIndex> uplinks,
                  proof::ChannelDependencies& turns) {
  std::erase(uplinks, kAtTheRoot);
  for (const proof::Turn turn : repair::Backbone{.uplinks = std::move(uplinks)}.turns(wiring)) turns.add(turn);
}

bool hangs_on(const proof::Wiring& wiring, const std::vector<proof::PortIndex>& uplink, NodeIndex at, NodeIndex above) {
  while (at != above && uplink[at] != kAtTheRoot) at = wiring.hops[uplink[at]].node;
  return at == above;
}

/// Gives as many switches their parent in `goal` as fit beside the tree as it is.
void change_parents(const proof::Wiring& wiring, std::vector<proof::PortIndex>& uplink, const SpanningTree& goal) {
  proof::ChannelDependencies before(wiring, 1);
  add_turns_of(wiring, uplink, before);
  for (const NodeIndex at : goal.parents_first) {
    if (uplink[at] == goal.uplink[at] || hangs_on(wiring, uplink, wiring.hops[goal.uplink[at]].node, at)) continue;
    const proof::PortIndex old = std::exchange(uplink[at], goal.uplink[at]);
    proof::ChannelDependencies both = before;
    add_turns_of(wiring, uplink, both);
    if (!proof::CycleFinder(wiring).find(both).empty()) uplink[at] = old;
  }
}

Tables routes_along(const proof::Wiring& wiring, const std::vector<proof::PortIndex>& uplink, size_t row_size) {
  std::vector rows(wiring.size(), std::vector<uint8_t>(row_size, kNoRoute));
  for (size_t lid = 1; lid < wiring.destinations.size(); ++lid) {
    const proof::Destination to = wiring.destinations[lid];
    if (to.node == kNoNode) continue;
    for (NodeIndex at = 0; at < wiring.size(); ++at) {
      if (uplink[at] != kAtTheRoot) rows[at][lid] = wiring.port_of({at, uplink[at]});
    }
    rows[to.node][lid] = to.port;
    for (NodeIndex at = to.node; uplink[at] != kAtTheRoot; at = wiring.hops[uplink[at]].node)
      rows[wiring.hops[uplink[at]].node][lid] = wiring.port_of(wiring.hops[uplink[at]]);
  }
  Tables tables{.switches = wiring.switches};
  for (std::vector<uint8_t>& row : rows) tables.rows.push_back(std::make_shared<const Lft>(std::move(row)));
  return tables;
}

}  // namespace

std::vector<Tables> walk_between(const repair::Topology& topology, const repair::Backbone& from,
                                 const repair::Backbone& to, size_t row_size, size_t most) {
  const proof::Wiring& wiring = *topology.wiring;
  if (from.roots.size() != 1 || to.roots.size() != 1 || wiring.with_hosts.empty()) return {};
  const NodeIndex root = wiring.with_hosts.front();
  SpanningTree tree = span_from(topology, from, root);
  const SpanningTree goal = span_from(topology, to, root);
  if (tree.parents_first.size() != wiring.size() || goal.parents_first.size() != wiring.size()) return {};
  std::vector<std::vector<proof::PortIndex>> trees{tree.uplink};
  while (tree.uplink != goal.uplink) {
    if (trees.size() >= most) return {};
    change_parents(wiring, tree.uplink, goal);
    trees.push_back(tree.uplink);
  }
  std::vector<Tables> walk;
  walk.reserve(trees.size());
  for (const auto& uplink : trees) walk.push_back(routes_along(wiring, uplink, row_size));
  return walk;
}

}  // namespace weft::routing::waves
