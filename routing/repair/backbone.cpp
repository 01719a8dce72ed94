#include "routing/repair/backbone.h"

#include <algorithm>
#include <queue>

#include "routing/proof/walk.h"

namespace weft::routing::repair {
namespace {

constexpr uint32_t kOutside = UINT32_MAX;

NodeIndex switch_behind(const proof::Wiring& wiring, proof::PortIndex exit) { return wiring.near_end(exit).node; }

/// The switches in the order of their distance from `sources`. Each repair may wait for this, so it builds no graph.
std::vector<NodeIndex> nearest_first(const proof::Wiring& wiring, std::vector<NodeIndex> sources,
                                     std::vector<uint32_t>& hops) {
  hops.assign(wiring.size(), kOutside);
  for (const NodeIndex at : sources) hops[at] = 0;
  for (size_t i = 0; i < sources.size() && sources.size() < wiring.size(); ++i) {
    for (proof::PortIndex exit = wiring.first[sources[i]]; exit < wiring.first[sources[i] + 1]; ++exit) {
      const NodeIndex next = wiring.hops[exit].node;
      if (next == kNoNode || hops[next] != kOutside) continue;
      hops[next] = hops[sources[i]] + 1;
      sources.push_back(next);
    }
  }
  return sources;
}

/// Joins one switch after another by the cheapest path whose turns are admitted. Turns that unicast takes already are
/// free, since every other takes a choice from later repairs.
class BackboneGrower {
 public:
  BackboneGrower(const Topology& topology, AcyclicDependencies& order)
      : topology_(topology),
        wiring_(*topology.wiring),
        order_(order),
        depth_(wiring_.size(), kOutside),
        cables_(wiring_.size()),
        passed_(wiring_.size()) {}

  std::optional<Backbone> run(const Backbone& start, const Workers& workers) {
    if (!order_.admit(start.turns(wiring_))) return std::nullopt;
    backbone_.roots = start.roots;
    for (const NodeIndex root : start.roots) depth_[root] = 0;
    for (const proof::PortIndex exit : start.uplinks) add(exit);
    std::vector<uint32_t> hops;
    std::vector<NodeIndex> left = nearest_first(wiring_, start.roots, hops);
    std::erase_if(left, [&](NodeIndex at) { return wiring_.hosts[at] == 0; });
    // A switch that cannot be joined now may be once its neighbours are.
    while (!left.empty()) {
      workers.check_stop();
      if (std::erase_if(left, [&](NodeIndex at) { return depth_[at] != kOutside || join(at); }) == 0)
        return std::nullopt;
    }
    prune();
    return std::move(backbone_);
  }

 private:
  struct Step {
    proof::PortIndex exit;
    uint32_t before;  // An index into `steps_`.
  };
  using Offer = std::pair<float, uint32_t>;

  void add(proof::PortIndex exit) {
    const proof::Hop parent = wiring_.hops[exit];
    const NodeIndex child = switch_behind(wiring_, exit);
    depth_[child] = depth_[parent.node] + 1;
    cables_[child].push_back(exit);
    cables_[parent.node].push_back(parent.index);
    backbone_.uplinks.push_back(exit);
  }

  void prune() {
    std::vector<uint32_t> wanted = wiring_.hosts;
    std::ranges::reverse(backbone_.uplinks);
    std::erase_if(backbone_.uplinks, [&](proof::PortIndex exit) {
      if (wanted[switch_behind(wiring_, exit)] == 0) return true;
      wanted[wiring_.hops[exit].node] = 1;
      return false;
    });
    std::ranges::reverse(backbone_.uplinks);
  }

  /// Lists the turns both ways between two ports of a switch.
  void list_turns(NodeIndex at, proof::PortIndex a, proof::PortIndex b) {
    turns_.push_back({0, {at, a}, wiring_.port_of({at, b})});
    turns_.push_back({0, {at, b}, wiring_.port_of({at, a})});
  }

  /// Lists the turns that a step adds at the switch that it leaves, and at the next if that is on the backbone.
  void list_turns(Step step) {
    if (step.before != kOutside) {
      const proof::Hop entry = wiring_.hops[steps_[step.before].exit];
      list_turns(entry.node, entry.index, step.exit);
    }
    const proof::Hop far = wiring_.hops[step.exit];
    for (const proof::PortIndex other : cables_[far.node]) list_turns(far.node, far.index, other);
  }

  /// None if one of its turns is refused.
  std::optional<float> price(Step step) {
    constexpr float kNewTurn = 0.4F, kUphillTurn = 3, kDepth = 0.01F, kShunned = 1000;
    turns_.clear();
    list_turns(step);
    float turn_price = 0;
    for (const proof::Turn turn : turns_) {
      if (order_.has(turn)) continue;
      if (order_.refuses(turn)) return std::nullopt;
      turn_price = std::max(turn_price, order_.descends(turn) ? kNewTurn : kUphillTurn);
    }
    const NodeIndex next = wiring_.hops[step.exit].node;
    const bool shunned = topology_.avoided[step.exit] != 0 || wiring_.silent[next] != 0;
    const float depth = depth_[next] == kOutside ? 0 : kDepth * static_cast<float>(depth_[next]);
    return topology_.slowness[step.exit] + turn_price + depth + (shunned ? kShunned : 0);
  }

  bool join(NodeIndex from) {
    std::priority_queue<Offer, std::vector<Offer>, std::greater<>> offers;
    const auto expand = [&](NodeIndex at, uint32_t step, float cost) {
      for (proof::PortIndex exit = wiring_.first[at]; exit < wiring_.first[at + 1]; ++exit) {
        if (wiring_.hops[exit].node == kNoNode || passed_.has(wiring_.hops[exit].node)) continue;
        const std::optional<float> more = price({exit, step});
        if (!more) continue;
        offers.emplace(cost + *more, static_cast<uint32_t>(steps_.size()));
        steps_.push_back({exit, step});
      }
    };
    steps_.clear();
    passed_.clear();
    passed_.add(from);
    for (expand(from, kOutside, 0); !offers.empty();) {
      const auto [cost, last] = offers.top();
      offers.pop();
      const NodeIndex at = wiring_.hops[steps_[last].exit].node;
      if (depth_[at] != kOutside) {
        if (take(last)) return true;
      } else if (passed_.add(at)) {
        expand(at, last, cost);
      }
    }
    return false;
  }

  bool take(uint32_t last) {
    turns_.clear();
    for (uint32_t step = last; step != kOutside; step = steps_[step].before) list_turns(steps_[step]);
    const int64_t most_work = 100'000 + 50 * std::ssize(wiring_.hops);
    if (order_.work() > work_before_ + most_work || !order_.admit(turns_)) return false;
    for (uint32_t step = last; step != kOutside; step = steps_[step].before) add(steps_[step].exit);
    return true;
  }

  const Topology& topology_;
  const proof::Wiring& wiring_;
  AcyclicDependencies& order_;
  int64_t work_before_ = order_.work();
  Backbone backbone_;
  std::vector<uint32_t> depth_;                        // By switch.
  std::vector<std::vector<proof::PortIndex>> cables_;  // By switch, its ports on the backbone.
  proof::Marks passed_;
  std::vector<Step> steps_;
  std::vector<proof::Turn> turns_;
};

/// The switches of the pieces with hosts. First come those that can be written, then those farthest from the hosts,
/// which in a tree are the top ones, then those with the most cables.
std::vector<NodeIndex> likeliest_roots_first(const Topology& topology) {
  const proof::Wiring& wiring = *topology.wiring;
  std::vector<uint32_t> level;
  std::vector<NodeIndex> found = nearest_first(wiring, wiring.with_hosts, level);
  std::vector<float> capacity(wiring.size());
  for (proof::PortIndex exit = 0; exit < wiring.hops.size(); ++exit) {
    if (topology.open(exit)) capacity[switch_behind(wiring, exit)] += 1 / topology.slowness[exit];
  }
  std::ranges::sort(found, {}, [&](NodeIndex at) {
    return std::tuple(wiring.silent[at], capacity[at] < 2, ~level[at], -capacity[at], at);
  });
  return found;
}

/// Gives each piece that has no root the `choice`th of its `candidates`, or its last.
void add_roots(const proof::Wiring& wiring, std::span<const NodeIndex> candidates, size_t choice, Backbone& backbone) {
  std::vector<size_t> seen(wiring.size());
  std::vector<NodeIndex> chosen(wiring.size(), kNoNode);
  for (const NodeIndex at : candidates) {
    if (seen[wiring.component[at]]++ <= choice) chosen[wiring.component[at]] = at;
  }
  for (const NodeIndex root : backbone.roots) chosen[wiring.component[root]] = kNoNode;
  std::ranges::copy_if(chosen, std::back_inserter(backbone.roots), [](NodeIndex at) { return at != kNoNode; });
}

}  // namespace

Backbone Backbone::carried_over(const proof::WiringDelta& delta, const Topology& topology) const {
  Backbone left;
  std::vector<bool> hangs(delta.after.size()), has_root(delta.after.size());
  for (const NodeIndex root : roots) {
    const NodeIndex at = delta.now[root];
    if (at == kNoNode || delta.after.silent[at] != 0 || has_root[delta.after.component[at]]) continue;
    left.roots.push_back(at);
    hangs[at] = has_root[delta.after.component[at]] = true;
  }
  for (const proof::PortIndex old_exit : uplinks) {
    const proof::Hop old_parent = delta.before.hops[old_exit], old_child = delta.before.hops[old_parent.index];
    const NodeIndex child = delta.now[old_child.node], parent = delta.now[old_parent.node];
    if (child == kNoNode || parent == kNoNode || !hangs[parent] || delta.after.silent[parent] != 0) continue;
    const proof::PortIndex exit = delta.after.first[child] + delta.before.port_of(old_child);
    if (!topology.open(exit) || delta.after.hops[exit].node != parent) continue;
    left.uplinks.push_back(exit);
    hangs[child] = true;
  }
  return left;
}

std::vector<proof::Turn> Backbone::turns(const proof::Wiring& wiring) const {
  std::vector<proof::Hop> ends;
  for (const proof::PortIndex exit : uplinks)
    ends.insert(ends.end(), {wiring.hops[exit], {switch_behind(wiring, exit), exit}});
  std::ranges::sort(ends, {}, &proof::Hop::index);
  std::vector<proof::Turn> found;
  for (size_t i = 0; i < ends.size(); ++i) {
    for (size_t j = i + 1; j < ends.size() && ends[j].node == ends[i].node; ++j) {
      found.push_back({0, ends[i], wiring.port_of(ends[j])});
      found.push_back({0, ends[j], wiring.port_of(ends[i])});
    }
  }
  return found;
}

bool Backbone::joins_all_hosts(const proof::Wiring& wiring) const {
  std::vector<bool> joined(wiring.size());
  for (const NodeIndex root : roots) joined[root] = true;
  for (const proof::PortIndex exit : uplinks) joined[switch_behind(wiring, exit)] = true;
  return std::ranges::all_of(wiring.with_hosts, [&](NodeIndex at) { return joined[at]; });
}

std::optional<Backbone> grow_backbone(const Topology& topology, const Backbone& start,
                                      std::optional<AcyclicDependencies>& order, const Workers& workers) {
  const proof::Wiring& wiring = *topology.wiring;
  const std::vector<NodeIndex> candidates = likeliest_roots_first(topology);
  const auto attempt = [&](Backbone from, size_t choice) {
    add_roots(wiring, candidates, choice, from);
    AcyclicDependencies own = *order;
    std::optional<Backbone> grown = BackboneGrower(topology, own).run(from, workers);
    if (grown) order.emplace(std::move(own));
    return grown;
  };
  std::optional<Backbone> grown = start.roots.empty() ? std::nullopt : attempt(start, 0);
  constexpr size_t kMostRoots = 8;
  const size_t tries = std::min(candidates.size(), kMostRoots);
  // The first few are the likeliest, and the others are spread over the whole fabric.
  for (size_t i = 0; !grown && i < tries; ++i) grown = attempt({}, i < 3 ? i : i * candidates.size() / tries);
  return candidates.empty() ? Backbone{} : grown;
}

}  // namespace weft::routing::repair
