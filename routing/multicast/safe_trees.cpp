#include "routing/multicast/safe_trees.h"

#include <algorithm>

#include "routing/proof/tree_turns.h"
#include "routing/repair/routing_state.h"

namespace weft::routing::multicast {

struct Clearance {
  proof::Heights heights;
};

namespace {

class SafeTreePlanner {
 public:
  SafeTreePlanner(const MulticastProblem& problem, Footing& footing)
      : problem_(problem), footing_(footing), anywhere_(problem, nullptr) {}

  /// Searches the whole graph, with `more` turns. If it has no cycle, its heights serve from now on.
  bool find_clearance(const TreeTurns& more = {}) {
    if (footing_.routes == nullptr) return false;
    const proof::Proof& unicast = *footing_.routes->state->verified.proof;
    proof::ChannelDependencies graph = unicast.host_turns;
    for (const TreeTurns* turns : {footing_.turns.get(), &more}) {
      for (const proof::Turn turn : turns_on(*unicast.wiring, *turns)) graph.add(turn);
    }
    std::optional<proof::Heights> heights = proof::CycleFinder(*unicast.wiring).heights(graph);
    if (heights) footing_.clearance = std::make_shared<const Clearance>(Clearance{std::move(*heights)});
    return heights.has_value();
  }

  Tree plan(const TreeRequest& request) {
    if (footing_.backbone == nullptr) return anywhere_.plan(request);
    // A group that has had to move stays, since every move drops its packets for a moment.
    std::optional<Tree> fallback;
    if (request.on_backbone) fallback = plan_on_backbone(request);
    if (fallback && !fallback->makeshift && admit(*fallback, request, false)) return std::move(*fallback);
    Tree best = anywhere_.plan(request);
    if (admit(best, request, false)) return best;
    if (!fallback) fallback = plan_on_backbone(request);
    if (!fallback->makeshift && admit(*fallback, request, false)) return std::move(*fallback);
    // The backbone lacks a member's switch or is too slow, or a silent switch sends into the tree.
    if (admit(best, request, true)) return best;
    // Its own turns are the backbone's, so only what a silent switch holds can fail.
    if (!admit(*fallback, request, true)) fence_off_silent_switches(*fallback, request);
    return std::move(*fallback);
  }

 private:
  Tree plan_on_backbone(const TreeRequest& request) {
    if (!on_backbone_) on_backbone_.emplace(problem_, footing_.backbone.get());
    Tree tree = on_backbone_->plan(request);
    tree.on_backbone = true;
    return tree;
  }

  /// A switch that cannot be written goes on forwarding by the entry that it has.
  TreeEntries entries_in_force(const Tree& tree, const TreeRequest& request) const {
    TreeEntries entries = tree.entries;
    for (const auto& [guid, mask] : request.present) {
      const NodeIndex at = fabric_.find_node(guid);
      if (fabric_.is_switch(at) && problem_.mft_capacity[at] == 0) entries[guid] = mask;
    }
    return entries;
  }

  /// Those that are not in use yet.
  TreeTurns new_turns(const TreeEntries& entries) const {
    TreeTurns turns;
    proof::add_tree_turns(fabric_, entries, turns);
    for (auto& [entry, exits] : turns) {
      if (const auto known = footing_.turns->find(entry); known != footing_.turns->end()) exits &= ~known->second;
    }
    std::erase_if(turns, [](const auto& each) { return each.second.none(); });
    return turns;
  }

  bool admit(const Tree& tree, const TreeRequest& request, bool may_search) {
    return admit(new_turns(entries_in_force(tree, request)), may_search);
  }

  bool admit(const TreeTurns& turns, bool may_search) {
    if (turns.empty()) return true;
    if (footing_.routes == nullptr) return false;
    const proof::Wiring& wiring = *footing_.routes->state->verified.proof->wiring;
    const auto is_downhill = [&](proof::Turn turn) { return descends(wiring, footing_.clearance->heights, turn); };
    if (!std::ranges::all_of(turns_on(wiring, turns), is_downhill) && !(may_search && find_clearance(turns)))
      return false;
    if (!grown_) footing_.turns = grown_ = std::make_shared<TreeTurns>(*footing_.turns);
    for (const auto& [entry, exits] : turns) (*grown_)[entry] |= exits;
    return true;
  }

  /// Takes out of the tree each port by which the entries of silent switches would close a credit loop: the one that
  /// feeds such a switch, or the one that would carry its packets on. Some members then miss packets.
  void fence_off_silent_switches(Tree& tree, const TreeRequest& request) {
    tree.makeshift = true;
    const TreeTurns turns = new_turns(proof::entries_in_reach(fabric_, entries_in_force(tree, request)));
    if (admit(turns, true)) return;
    for (const auto& [entry, exits] : turns) {
      const bool writable = tree.entries.contains(entry.node);
      if (!writable) {
        const PortRef feeder = fabric_.port(fabric_.find(entry)).peer;
        if (feeder && !admit({{entry, exits}}, true)) remove_port(tree, fabric_.key(feeder));
      }
      for (size_t exit = 1; writable && exit < exits.size(); ++exit) {
        if (exits[exit] && !admit({{entry, PortMask().set(exit)}}, true))
          remove_port(tree, {entry.node, static_cast<PortNumber>(exit)});
      }
    }
    std::erase_if(tree.entries, [](const auto& each) { return each.second.none(); });
  }

  static void remove_port(Tree& tree, PortKey port) {
    if (const auto entry = tree.entries.find(port.node); entry != tree.entries.end())
      entry->second.reset(raw(port.port));
  }

  const MulticastProblem& problem_;
  const Fabric& fabric_ = *problem_.unicast.fabric;
  Footing& footing_;
  TreePlanner anywhere_;
  std::optional<TreePlanner> on_backbone_;
  std::shared_ptr<TreeTurns> grown_;  // The footing's turns, once they are this planner's own copy.
};

}  // namespace

std::optional<std::vector<Tree>> plan_safe_trees(const MulticastProblem& problem, std::span<const TreeRequest> requests,
                                                 Footing& footing) {
  SafeTreePlanner planner(problem, footing);
  if (footing.routes && footing.backbone && !footing.clearance && !planner.find_clearance()) return std::nullopt;
  std::vector<Tree> trees;
  trees.reserve(requests.size());
  for (const TreeRequest& request : requests) trees.push_back(planner.plan(request));
  return trees;
}

std::optional<TreeEntries> backbone_of(const Routes& routes) {
  const repair::VerifiedTables& verified = routes.state->verified;
  if (verified.backbone == nullptr) return std::nullopt;
  const proof::Wiring& wiring = *verified.proof->wiring;
  TreeEntries entries;
  for (const proof::PortIndex exit : verified.backbone->uplinks) {
    for (const proof::Hop end : {wiring.hops[exit], wiring.near_end(exit)}) {
      entries[wiring.switches[end.node]].set(wiring.port_of(end));
    }
  }
  return entries;
}

void add_backbone_turns(const TreeEntries& backbone, TreeTurns& turns) {
  for (const auto& [guid, ports] : backbone) {
    for (size_t port = 1, left = ports.count() > 1 ? ports.count() : 0; left > 0; ++port) {
      if (!ports[port]) continue;
      turns[{guid, static_cast<PortNumber>(port)}] |= PortMask(ports).reset(port);
      --left;
    }
  }
}

TreeEntries broadcast_tree(const Fabric& fabric, const Routes& routes) {
  std::optional<TreeEntries> backbone = backbone_of(routes);
  if (!backbone) return {};
  TreeEntries entries = std::move(*backbone);
  for (const PortRef host : std::span(fabric.endpoints()).subspan(fabric.switch_count())) {
    const PortRef attachment = fabric.port(host).peer;
    if (fabric.is_switch(attachment.node) && !fabric.node(host.node).is_aggregation_node())
      entries[fabric.node(attachment.node).guid].set(raw(attachment.port));
  }
  return entries;
}

}  // namespace weft::routing::multicast
