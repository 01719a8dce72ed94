#include "routing/engines/distances.h"

#include <algorithm>
#include <bit>

namespace weft::routing::engine {
namespace {

/// Adds the distances from up to 64 switches' hosts, in one search with a bit for each.
void add_distances(const Graph& graph, std::span<const Group> batch, std::vector<double>& total) {
  std::vector<uint64_t> seen(graph.size());
  for (size_t i = 0; i < batch.size(); ++i) seen[batch[i].at] = uint64_t{1} << i;
  std::vector<uint64_t> next = seen;
  for (int hops = 1;; ++hops) {
    for (const Switch at : graph.switches()) {
      uint64_t near = 0;
      for (const Channel exit : graph.exits(at)) near |= seen[graph.to[exit]];
      int64_t hosts = 0;
      for (uint64_t fresh = near & ~seen[at]; fresh != 0; fresh &= fresh - 1) {
        hosts += graph.hosts[batch[std::countr_zero(fresh)].at];
      }
      total[at] += static_cast<double>(hosts * hops);
      next[at] |= near;
    }
    if (next == seen) return;
    seen = next;
  }
}

}  // namespace

std::vector<uint32_t> hops_from(const Graph& graph, std::span<const Switch> sources) {
  std::vector<uint32_t> hops(graph.size(), kNone);
  std::vector<Switch> queue(sources.begin(), sources.end());
  for (const Switch source : sources) hops[source] = 0;
  for (size_t i = 0; i < queue.size(); ++i) {
    for (const Channel exit : graph.exits(queue[i])) {
      if (hops[graph.to[exit]] != kNone) continue;
      hops[graph.to[exit]] = hops[queue[i]] + 1;
      queue.push_back(graph.to[exit]);
    }
  }
  return hops;
}

std::vector<double> remoteness(const Graph& graph) {
  std::vector<double> mean(graph.size());
  const std::span<const Group> sources = graph.layer(0);
  for (size_t i = 0; i < sources.size(); i += 64) {
    add_distances(graph, sources.subspan(i, std::min<size_t>(64, sources.size() - i)), mean);
  }
  for (const Switch at : graph.switches()) mean[at] /= std::max(1, graph.hosts_in_piece[graph.piece[at]]);
  return mean;
}

}  // namespace weft::routing::engine
