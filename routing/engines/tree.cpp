// Routes a tiered fabric in three steps:
// 1. Each host gets its own way down from the top, over the least-used cables.
// 2. Every switch that can join that way does. An intact tree is now perfect.
// 3. Single entries move off the cables that damage or unevenness has left well over their fair load.

#include <algorithm>
#include <map>

#include "routing/engines/all.h"
#include "routing/engines/descents.h"
#include "routing/engines/relief.h"

namespace weft::routing::engine {
namespace {

/// The parallel cables by which one switch reaches a neighbour that is not below it.
struct Feeder {
  Switch from = kNone;
  bool climbs = false;
  std::vector<Channel> channels;
  Channel first = kNone;  // Spares the look into `channels` for a single cable.
};

class Joiner {
 public:
  Joiner(const Graph& graph, const Tiers& tiers, const Ways& ways, Columns& columns)
      : graph_(graph), tiers_(tiers), ways_(ways), columns_(columns), feeders_(graph.size()) {
    for (Channel channel = 0; channel < graph.channel_count(); ++channel) {
      const Switch from = graph.from(channel), to = graph.to[channel];
      if (tiers.level[from] > tiers.level[to]) continue;
      std::vector<Feeder>& feeders = feeders_[to];
      if (feeders.empty() || feeders.back().from != from) {
        feeders.push_back({.from = from, .climbs = tiers.level[from] < tiers.level[to], .first = channel});
      }
      feeders.back().channels.push_back(channel);
    }
  }

  void join(const Group& group, std::span<const Descent> descents) const {
    const WaysTo ways = ways_.to(group.at);
    std::vector<uint32_t> joined(graph_.size(), kNone);
    std::vector<Switch> queue;
    for (const uint32_t target : group.targets()) {
      const Column column = columns_.of_target(target);
      std::ranges::copy(columns_.of_switch(group.at), column.begin());
      const Descent& descent = descents[target];
      for (const Step& step : descent) {
        const Switch at = graph_.from(step.channel);
        column[at] = static_cast<uint8_t>(step.channel - graph_.first[at]);
        joined[at] = target;
      }
      for (const Step& step : descent | std::views::reverse) {
        queue.assign(1, graph_.from(step.channel));
        for (size_t i = 0; i < queue.size(); ++i) {
          const uint32_t ordinal = ordinal_at(queue[i], descent);
          for (const Feeder& feeder : feeders_[queue[i]]) {
            if (joined[feeder.from] == target || !ways.allows(feeder.from, feeder.first)) continue;
            const size_t cables = feeder.channels.size();
            const Channel exit = cables == 1 ? feeder.first : feeder.channels[ordinal % cables];
            column[feeder.from] = static_cast<uint8_t>(exit - graph_.first[feeder.from]);
            joined[feeder.from] = target;
            if (!feeders_[feeder.from].empty()) queue.push_back(feeder.from);
          }
        }
      }
      if (group.offset > 0) part_from_siblings(target, ways);
    }
  }

 private:
  uint32_t ordinal_at(Switch at, const Descent& descent) const {
    for (const Step& step : descent) {
      if (tiers_.level[graph_.from(step.channel)] >= tiers_.level[at]) return step.ordinal;
    }
    return 0;
  }

  /// Senders that could not join, or that met on parallel cables, may have taken the exit of an earlier LID.
  void part_from_siblings(uint32_t target, const WaysTo& ways) const {
    const Column column = columns_.of_target(target);
    for (const Group& senders : graph_.layer(0)) {
      const Switch at = senders.at;
      if (column[at] == kNoExit) continue;
      const uint32_t present = column[at];
      int least = columns_.shared_with_siblings(target, at, graph_.first[at] + present);
      for (uint32_t i = 1; least > 0 && i < graph_.degree(at); ++i) {
        const Channel exit = graph_.first[at] + (present + i) % graph_.degree(at);
        if (!ways.allows(at, exit)) continue;
        const int shared = columns_.shared_with_siblings(target, at, exit);
        if (shared >= least) continue;
        least = shared;
        column[at] = static_cast<uint8_t>(exit - graph_.first[at]);
      }
    }
  }

  const Graph& graph_;
  const Tiers& tiers_;
  const Ways& ways_;
  Columns& columns_;
  std::vector<std::vector<Feeder>> feeders_;
};

/// The load of a median-speed cable when each switch's own hosts spread evenly over its cables.
std::vector<double> own_shares(const Graph& graph) {
  std::vector<double> share(graph.size());
  for (const Switch at : graph.switches()) {
    double capacity = 0;
    for (const Channel exit : graph.exits(at)) capacity += graph.speed[exit];
    const double others = graph.hosts_in_piece[graph.piece[at]] - graph.hosts[at];
    if (capacity > 0) share[at] = graph.hosts[at] * others / capacity;
  }
  return share;
}

/// The mean load in the tier of cables where it is highest.
double busiest_tier(const Graph& graph, const Tiers& tiers, std::span<const int32_t> load) {
  std::vector<double> total(2 * size_t{tiers.count}), capacity(total.size());
  for (Channel channel = 0; channel < graph.channel_count(); ++channel) {
    if (load[channel] == 0 && load[graph.back[channel]] == 0) continue;
    const uint32_t tier = tiers.level[graph.from(channel)] + tiers.level[graph.to[channel]];
    total[tier] += load[channel];
    capacity[tier] += graph.speed[channel];
  }
  double busiest = 1;
  for (size_t tier = 0; tier < total.size(); ++tier) {
    if (capacity[tier] > 0) busiest = std::max(busiest, total[tier] / capacity[tier]);
  }
  return busiest;
}

/// What each channel may carry before entries move off it. Moves spoil the pattern that keeps permutations apart,
/// so there is slack. One badly cabled switch raises the limit only for its own cables.
std::vector<double> load_limits(const Graph& graph, const Tiers& tiers, std::span<const int32_t> load) {
  constexpr double kSlack = 1.06, kOutlier = 1.5;
  const std::vector<double> own = own_shares(graph);
  const double usual = busiest_tier(graph, tiers, load);
  double fair = usual;
  for (const double share : own) {
    if (share < kOutlier * usual) fair = std::max(fair, share);
  }
  std::vector<double> limit(graph.channel_count());
  for (Channel channel = 0; channel < limit.size(); ++channel) {
    limit[channel] = kSlack * graph.speed[channel] * std::max({fair, own[graph.from(channel)], own[graph.to[channel]]});
  }
  return limit;
}

}  // namespace

Proposal route_tree(const Problem& problem, const Options& options) {
  const Workers workers(options.threads);
  const Graph graph(problem, options.roles);
  const Tiers tiers = find_tiers(graph, options.roots);
  if (!tiers.plausible) {
    throw Refusal("the switches form no tiers with the hosts at the bottom; if they do, list the top ones as roots");
  }
  const Order order = order_by_tiers(graph, tiers);
  Columns columns(graph);
  const Ways ways(graph, order, columns, workers);
  const std::vector<Descent> descents = choose_descents(graph, tiers, order, ways);
  const Joiner joiner(graph, tiers, ways, columns);
  for (int offset = 0; offset < graph.layer_count(); ++offset) {
    const std::span<const Group> groups = graph.layer(offset);
    workers.run(groups.size(), [&](size_t index, size_t) { joiner.join(groups[index], descents); });
    std::vector<int32_t> load = measure_load(graph, ways, columns, groups, workers);
    const std::vector<double> limit = load_limits(graph, tiers, load);
    relieve(graph, ways, columns, groups, std::move(load), limit);
  }
  return {.tables = columns.to_tables(workers), .ranks = ranks_of(graph, order)};
}

}  // namespace weft::routing::engine
