#include "routing/engines/order.h"

#include <algorithm>
#include <numeric>
#include <queue>
#include <tuple>

namespace weft::routing::engine {
namespace {

/// How much further each switch is from the hosts than its neighbours are: about 1 for a leaf, below 0 for the top.
std::vector<double> outwardness(const Graph& graph) {
  const std::vector<double> remote = remoteness(graph);
  std::vector<double> outward(graph.size(), 1);
  for (const Switch at : graph.switches()) {
    double around = 0;
    for (const Channel exit : graph.exits(at)) around += remote[graph.to[exit]];
    if (graph.degree(at) > 0) outward[at] = remote[at] - around / graph.degree(at);
  }
  return outward;
}

/// Having hosts does not make a leaf, nor does lacking them make a spine. The fullest switches are leaves; their
/// neighbours are not; the others are if they lie at the fabric's edge.
std::vector<Switch> find_leaves(const Graph& graph, std::span<const double> outward) {
  std::vector<Switch> fullest_first(graph.size());
  std::iota(fullest_first.begin(), fullest_first.end(), 0);
  std::ranges::sort(fullest_first, {}, [&](Switch at) { return std::tuple(-graph.hosts[at], -outward[at], at); });
  std::vector<int32_t> most_hosts(graph.hosts_in_piece.size(), -1);
  std::vector<bool> beside_leaf(graph.size());
  std::vector<Switch> leaves;
  for (const Switch at : fullest_first) {
    int32_t& most = most_hosts[graph.piece[at]];
    const bool full = 2 * graph.hosts[at] > most;
    most = std::max(most, graph.hosts[at]);
    if (beside_leaf[at] || (!full && outward[at] < (graph.hosts[at] > 0 ? 0.1 : 0.5))) continue;
    leaves.push_back(at);
    for (const Channel exit : graph.exits(at)) beside_leaf[graph.to[exit]] = true;
  }
  return leaves;
}

/// In the pieces that hold listed roots, levels count down from those.
bool level_from_roots(const Graph& graph, const Selector& roots, std::vector<uint32_t>& level) {
  std::vector<Switch> tops;
  for (const Switch at : graph.switches()) {
    const Node& node = graph.fabric.node(graph.node[at]);
    if (roots.matches(node.description, node.guid, node.ports[0].guid)) tops.push_back(at);
  }
  const std::vector<uint32_t> depth = hops_from(graph, tops);
  uint32_t deepest = 0;
  for (const uint32_t hops : depth) deepest = hops == kNone ? deepest : std::max(deepest, hops);
  for (const Switch at : graph.switches()) {
    if (depth[at] != kNone) level[at] = deepest - depth[at];
  }
  return !tops.empty();
}

/// Places each switch after all those above it, except where that would leave it with no neighbour before it.
class TierOrdering {
 public:
  TierOrdering(const Graph& graph, const Tiers& tiers)
      : graph_(graph), level_(tiers.level), waiting_(graph.size()), placed_(graph.size()), touched_(graph.size()) {
    for (Channel channel = 0; channel < graph.channel_count(); ++channel)
      waiting_[graph.from(channel)] += rises(channel);
  }

  Order run() && {
    for (Switch begin = 0, end = 0; begin < graph_.size(); begin = end) {
      while (end < graph_.size() && graph_.piece[end] == graph_.piece[begin]) ++end;
      grow_from(choose_hub(begin, end));
      while (order_.size() < end) grow_from(choose_foothold(begin, end));
    }
    return std::move(order_);
  }

 private:
  bool rises(Channel channel) const { return level_[graph_.to[channel]] > level_[graph_.from(channel)]; }

  /// The switch and the unplaced ones above it, lowest first.
  std::vector<Switch> cone(Switch base) const {
    std::vector<Switch> found{base};
    std::vector<bool> seen = placed_;
    for (size_t i = 0; i < found.size(); ++i) {
      for (const Channel exit : graph_.exits(found[i])) {
        const Switch above = graph_.to[exit];
        if (seen[above] || level_[above] <= level_[found[i]]) continue;
        seen[above] = true;
        found.push_back(above);
      }
    }
    return found;
  }

  Switch choose_hub(Switch begin, Switch end) const {
    // The widest cone is nearly always over one of the switches with the most cables upwards.
    constexpr size_t kCandidates = 64;
    std::vector<Switch> candidates(end - begin);
    std::iota(candidates.begin(), candidates.end(), begin);
    std::ranges::sort(candidates, {},
                      [&](Switch at) { return std::tuple(graph_.hosts[at] == 0, level_[at], -waiting_[at], at); });
    candidates.resize(std::min(candidates.size(), kCandidates));
    return std::ranges::max(candidates, {}, [&](Switch at) { return cone(at).size(); });
  }

  Switch choose_foothold(Switch begin, Switch end) const {
    return std::ranges::max(std::views::iota(begin, end), {}, [&](Switch at) {
      return std::tuple(touched_[at] && !placed_[at], level_[at], waiting_[at]);
    });
  }

  void grow_from(Switch base) {
    size_t next = order_.size();
    for (const Switch at : cone(base)) place(at);
    for (; next < order_.size(); ++next) {
      for (const Channel exit : graph_.exits(order_[next])) {
        const Switch neighbour = graph_.to[exit];
        touched_[neighbour] = true;
        if (rises(graph_.back[exit]) && --waiting_[neighbour] == 0 && !placed_[neighbour]) place(neighbour);
      }
    }
  }

  void place(Switch at) {
    placed_[at] = true;
    order_.push_back(at);
  }

  const Graph& graph_;
  const std::vector<uint32_t>& level_;
  std::vector<int> waiting_;  // Cables to unplaced switches above.
  std::vector<bool> placed_, touched_;
  Order order_;
};

}  // namespace

Tiers find_tiers(const Graph& graph, const Selector& roots) {
  const std::vector<double> outward = outwardness(graph);
  const std::vector<Switch> leaves = find_leaves(graph, outward);
  Tiers tiers{.level = hops_from(graph, leaves)};
  tiers.from_roots = !roots.empty() && level_from_roots(graph, roots, tiers.level);
  for (const uint32_t level : tiers.level) tiers.count = std::max(tiers.count, level + 1);

  // Most hosts are on leaves, and those lie at the edge, as they do not in a sparsely populated torus.
  int on_leaves = 0;
  double edge = 0;
  for (const Switch leaf : leaves) {
    on_leaves += graph.hosts[leaf];
    edge += graph.hosts[leaf] * outward[leaf];
  }
  const int hosts = std::reduce(graph.hosts.begin(), graph.hosts.end());
  const bool small = tiers.count <= 2 || leaves.size() <= 4;
  tiers.plausible = tiers.from_roots || (3 * on_leaves >= 2 * hosts && (small || edge >= 0.25 * on_leaves));
  return tiers;
}

Order order_by_tiers(const Graph& graph, const Tiers& tiers) { return TierOrdering(graph, tiers).run(); }

Order order_from_centre(const Graph& graph) {
  const std::vector<double> remote = remoteness(graph);
  std::vector<Switch> centres(graph.hosts_in_piece.size(), kNone);
  for (const Switch at : graph.switches()) {
    Switch& centre = centres[graph.piece[at]];
    if (centre == kNone || remote[at] < remote[centre]) centre = at;
  }
  const std::vector<uint32_t> hops = hops_from(graph, centres);

  // Next comes the switch with the most cables to those placed. That evens out the cables that point up from each
  // switch, and the forbidden turns grow with the square of their number.
  std::vector<int> cables(graph.size());
  std::vector<bool> placed(graph.size());
  std::priority_queue<std::tuple<int, uint32_t, Switch>, std::vector<std::tuple<int, uint32_t, Switch>>, std::greater<>>
      next;
  for (const Switch centre : centres) next.emplace(0, 0, centre);
  Order order;
  while (!next.empty()) {
    const Switch at = std::get<2>(next.top());
    next.pop();
    if (placed[at]) continue;
    placed[at] = true;
    order.push_back(at);
    for (const Channel exit : graph.exits(at)) {
      const Switch neighbour = graph.to[exit];
      if (!placed[neighbour]) next.emplace(-++cables[neighbour], hops[neighbour], neighbour);
    }
  }
  return order;
}

Order choose_order(const Graph& graph, const Tiers& tiers) {
  return tiers.plausible ? order_by_tiers(graph, tiers) : order_from_centre(graph);
}

std::vector<uint32_t> places_in(const Order& order) {
  std::vector<uint32_t> place(order.size());
  for (uint32_t i = 0; i < order.size(); ++i) place[order[i]] = i;
  return place;
}

std::vector<int> ranks_of(const Graph& graph, const Order& order) {
  std::vector<int> ranks(graph.size(), -1);
  for (const Switch at : order) {
    int highest = -1;
    for (const Channel exit : graph.exits(at)) highest = std::max(highest, ranks[graph.node[graph.to[exit]]]);
    ranks[graph.node[at]] = highest + 1;
  }
  return ranks;
}

}  // namespace weft::routing::engine
