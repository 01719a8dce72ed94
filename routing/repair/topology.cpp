#include "routing/repair/topology.h"

#include <algorithm>
#include <map>

#include "fabric/graph.h"

namespace weft::routing::repair {
namespace {

/// Sums `value(exit)` over the open cables of each tier, which is the sum of both ends' hops from the nearest hosts.
template <class Value>
std::map<uint32_t, double> sum_by_tier(const Topology& topology, Value value) {
  const proof::Wiring& wiring = *topology.wiring;
  std::vector<SwitchGraph::Arc> arcs;
  std::vector<proof::PortIndex> exits;
  for (proof::PortIndex exit = 0; exit < wiring.hops.size(); ++exit) {
    if (!topology.open(exit)) continue;
    arcs.push_back({wiring.near_end(exit).node, wiring.hops[exit].node});
    exits.push_back(exit);
  }
  const std::vector<uint32_t> level = SwitchGraph(wiring.size(), arcs).hops_from(wiring.with_hosts);
  std::map<uint32_t, double> sums;
  for (size_t i = 0; i < arcs.size(); ++i) sums[level[arcs[i].from] + level[arcs[i].to]] += value(exits[i]);
  return sums;
}

}  // namespace

Topology::Topology(const Problem& problem)
    : wiring(std::make_shared<proof::Wiring>(problem)), avoided(wiring->hops.size()) {
  for (const PortRef end : problem.avoided_links) {
    const proof::Hop* far = end.node < wiring->size() ? wiring->hop(end.node, raw(end.port)) : nullptr;
    if (far == nullptr || avoided[far->index] != 0) continue;
    for (const proof::PortIndex exit : {far->index, wiring->hops[far->index].index}) {
      avoided[exit] = 1;
      avoided_exits.push_back(exit);
    }
  }
  std::ranges::sort(avoided_exits);
  measure_speeds();
  if (!avoided_exits.empty()) count_crossings();
}

void Topology::measure_speeds() {
  const std::vector<LinkRate>& rates = wiring->rates;
  slowness.assign(rates.size(), 1);
  // Neighbouring ports mostly have one rate, so they are taken in runs.
  struct Run {
    size_t begin, end;
    float speed;
  };
  std::vector<Run> runs;
  std::map<float, size_t> cables_at;
  size_t known = 0;
  for (size_t begin = 0, end = 0; begin < rates.size(); begin = end) {
    while (end < rates.size() && rates[end] == rates[begin]) ++end;
    if (!rates[begin].known()) continue;
    runs.push_back({begin, end, static_cast<float>(rates[begin].data_gbps())});
    cables_at[runs.back().speed] += end - begin;
    known += end - begin;
  }
  size_t slower = 0;
  for (const auto& [speed, cables] : cables_at) {
    if (slower <= known / 2) median_speed = speed;
    slower += cables;
  }
  for (const Run& run : runs) {
    if (run.speed != median_speed) std::fill_n(&slowness[run.begin], run.end - run.begin, median_speed / run.speed);
  }
}

void Topology::count_crossings() {
  std::vector<SwitchGraph::Arc> in_use, spare;
  for (NodeIndex at = 0; at < wiring->size(); ++at) {
    for (proof::PortIndex exit = wiring->first[at]; exit < wiring->first[at + 1]; ++exit) {
      if (wiring->hops[exit].node != kNoNode) (open(exit) ? in_use : spare).push_back({at, wiring->hops[exit].node});
    }
  }
  SwitchGraph::Components regions = SwitchGraph(wiring->size(), in_use).components();
  regions_ = regions.count;
  region_ = std::move(regions.of);
  for (SwitchGraph::Arc& arc : spare) arc = {region_[arc.from], region_[arc.to]};
  const SwitchGraph between_regions(regions_, spare);
  for (uint32_t goal = 0; goal < regions_; ++goal) {
    for (const uint32_t hops : between_regions.hops_from({&goal, 1})) {
      crossings_.push_back(static_cast<uint16_t>(std::min<uint32_t>(hops, UINT16_MAX)));
    }
  }
}

double Topology::load_bound() const {
  std::vector<double> hosts_in_component(wiring->size());
  for (const NodeIndex at : wiring->with_hosts) hosts_in_component[wiring->component[at]] += wiring->hosts[at];
  double bound = 1;
  for (const NodeIndex at : wiring->with_hosts) {
    double capacity = 0;
    for (proof::PortIndex exit = wiring->first[at]; exit < wiring->first[at + 1]; ++exit) {
      if (open(exit)) capacity += 1 / slowness[exit];
    }
    const double pairs = wiring->hosts[at] * (hosts_in_component[wiring->component[at]] - wiring->hosts[at]);
    if (capacity > 0) bound = std::max(bound, pairs / capacity);
  }
  return bound;
}

double Topology::tier_load(const Topology& earlier, const Load& earlier_load) const {
  const double hosts_left = std::min(1.0, wiring->host_count() / std::max<double>(1, earlier.wiring->host_count()));
  std::map<uint32_t, double> carried = sum_by_tier(earlier, [&](proof::PortIndex exit) { return earlier_load[exit]; });
  double busiest = 0;
  for (const auto& [tier, capacity] : sum_by_tier(*this, [&](proof::PortIndex exit) { return 1 / slowness[exit]; })) {
    busiest = std::max(busiest, hosts_left * hosts_left * carried[tier] / capacity);
  }
  return busiest;
}

double Topology::peak(const Load& load) const {
  double highest = 0;
  for (proof::PortIndex exit = 0; exit < load.size(); ++exit) {
    highest = std::max(highest, static_cast<double>(load[exit]) * slowness[exit]);
  }
  return highest;
}

}  // namespace weft::routing::repair
