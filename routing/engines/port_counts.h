#pragma once

#include <algorithm>
#include <array>
#include <iterator>
#include <tuple>

#include "routing/engines/columns.h"

namespace weft::routing::engine {

/// Fills every target's column switch by switch: of the exits that pass the test `allowed(at, goal)`, each takes the
/// one that has the fewest targets so far.
template <class Allowed>
void balance_by_port_counts(const Graph& graph, Columns& columns, const Workers& workers, Allowed allowed) {
  constexpr Switch kTile = 64;
  workers.run((graph.size() + kTile - 1) / kTile, [&](size_t tile, size_t) {
    const auto begin = static_cast<Switch>(tile * kTile);
    const Switch end = std::min(begin + kTile, graph.size());
    struct Count {
      float all = 1;
      std::array<float, 3> by_role{1, 1, 1};
    };
    std::vector<Count> counts;
    std::vector<Channel> exits;
    const auto choose = [&](uint32_t target, Switch at) {
      const size_t role = raw(graph.targets[target].role);
      const Channel exit = exits.size() == 1 ? exits[0] : std::ranges::min(exits, {}, [&](Channel candidate) {
        const Count& count = counts[candidate - graph.first[begin]];
        return std::tuple(columns.shared_with_siblings(target, at, candidate),
                          count.by_role[role] / graph.speed[candidate], count.all / graph.speed[candidate]);
      });
      ++counts[exit - graph.first[begin]].all;
      ++counts[exit - graph.first[begin]].by_role[role];
      return static_cast<uint8_t>(exit - graph.first[at]);
    };
    for (int offset = 0; offset < graph.layer_count(); ++offset) {
      counts.assign(graph.first[end] - graph.first[begin], {});
      for (const Group& group : graph.layer(offset)) {
        for (Switch at = begin; at < end; ++at) {
          exits.clear();
          std::ranges::copy_if(graph.exits(at), std::back_inserter(exits), allowed(at, group.at));
          for (const uint32_t target : group.targets())
            columns.of_target(target)[at] = exits.empty() ? kNoExit : choose(target, at);
        }
      }
    }
  });
}

}  // namespace weft::routing::engine
