#include "sim/traffic.h"

#include <algorithm>
#include <limits>

namespace weft::sim {
namespace {

constexpr double kBytesInWord = 4;
constexpr double kBytesInTick = 8;
constexpr double kBytesInPacket = 4096;

double capacity_of(const Fabric& fabric, PortRef port) { return fabric.port(port).rate.data_gbps() * 1e9 / 8; }

// In the order of the switch ports that they are cabled to, so that neighbours in the list are neighbours in the
// fabric.
std::vector<PortRef> traffic_hosts(const Fabric& fabric, size_t at_least) {
  std::vector<PortRef> hosts;
  for (const Node& node : fabric.switches()) {
    for (const Port& port : node.external_ports()) {
      if (!port.peer || fabric.is_switch(port.peer.node) || fabric.node(port.peer.node).is_aggregation_node()) continue;
      if (is_unicast(fabric.port(port.peer).lid)) hosts.push_back(port.peer);
    }
  }
  if (hosts.size() < at_least) throw Error("This pattern needs " + std::to_string(at_least) + " hosts that are up.");
  return hosts;
}

TrafficPattern converging_traffic(const Fabric& fabric, PortRef target, size_t senders) {
  std::vector<PortRef> hosts = traffic_hosts(fabric, 3);
  if (!target) target = hosts[hosts.size() / 2];
  if (std::erase(hosts, target) == 0) throw Error(fabric.name(target) + " is not a host's port that is up.");
  TrafficPattern pattern{.focus = fabric.key(fabric.port(target).peer)};
  senders = std::min(senders, hosts.size());
  for (size_t i = 0; i < senders; ++i) {
    pattern.flows.push_back({fabric.key(hosts[i * hosts.size() / senders]), fabric.key(target)});
  }
  return pattern;
}

std::vector<Flow> flows_through(const Fabric& fabric, const Tables& tables, PortRef exit, std::vector<PortRef> hosts) {
  constexpr size_t kFlows = 3;
  std::vector<Flow> flows;
  for (const PortRef to : std::vector(hosts)) {
    const Lid lid = fabric.port(to).lid;
    if (tables.port(exit.node, lid) != raw(exit.port)) continue;
    const auto from = std::ranges::find_if(hosts, [&](PortRef host) {
      const Trace route = trace(fabric, tables, host, lid);
      return route.end == TraceEnd::Arrived && std::ranges::count(route.exits, exit) > 0;
    });
    if (from == hosts.end()) continue;
    flows.push_back({fabric.key(*from), fabric.key(to)});
    hosts.erase(from);
    if (flows.size() == kFlows) break;
  }
  return flows;
}

/// A link's sending end, or the adapter behind a link (by its own port, marked as `intake`).
struct Bottleneck {
  PortRef port;
  bool intake = false;
  auto operator<=>(const Bottleneck&) const = default;
};

struct RoutedFlow {
  std::vector<Bottleneck> way;
  double demand = 0;
  double rate = 0;
  bool settled = false;
  size_t held_at = 0;  // Into `way`; the ports before it wait.
};

// Raises all flows together, and settles each when it has what it wants or meets a full link.
void share_fairly(std::vector<RoutedFlow>& flows, std::map<Bottleneck, double> room) {
  constexpr double kNothing = 1;  // Bytes a second.
  while (!std::ranges::all_of(flows, &RoutedFlow::settled)) {
    std::map<Bottleneck, int> sharers;
    double step = std::numeric_limits<double>::max();
    for (const RoutedFlow& flow : flows) {
      if (flow.settled) continue;
      step = std::min(step, flow.demand - flow.rate);
      for (const Bottleneck& place : flow.way) ++sharers[place];
    }
    for (const auto& [place, count] : sharers) step = std::min(step, room[place] / count);
    for (const auto& [place, count] : sharers) room[place] -= step * count;
    for (RoutedFlow& flow : flows) {
      if (flow.settled) continue;
      flow.rate += step;
      const auto full = std::ranges::find_if(flow.way, [&](const Bottleneck& place) { return room[place] < kNothing; });
      const bool content = flow.demand - flow.rate < kNothing;
      flow.settled = content || full != flow.way.end();
      if (flow.settled && !content) flow.held_at = full - flow.way.begin();
    }
  }
}

std::vector<RoutedFlow> route_flows(const Fabric& fabric, const Tables& tables, const TrafficPattern& pattern) {
  std::vector<RoutedFlow> flows;
  std::map<Bottleneck, double> room;
  for (const Flow& flow : pattern.flows) {
    const PortRef from = fabric.find(flow.from);
    const PortRef to = fabric.find(flow.to);
    if (!from || !to || !fabric.port(from).peer) continue;
    const Trace route = trace(fabric, tables, from, fabric.port(to).lid);
    if (route.end != TraceEnd::Arrived) continue;
    RoutedFlow& routed = flows.emplace_back(RoutedFlow{.demand = flow.demand * capacity_of(fabric, from)});
    for (const PortRef exit : route.exits) room[routed.way.emplace_back(Bottleneck{exit})] = capacity_of(fabric, exit);
    if (const auto drain = pattern.drains.find(flow.to); drain != pattern.drains.end()) {
      room[routed.way.emplace_back(Bottleneck{to, true})] = drain->second * capacity_of(fabric, to);
    }
  }
  share_fairly(flows, std::move(room));
  return flows;
}

}  // namespace

TrafficPattern background_traffic(const Fabric& fabric) {
  const std::vector<PortRef> hosts = traffic_hosts(fabric, 2);
  TrafficPattern pattern;
  for (size_t i = 0; i < hosts.size(); ++i) {
    const double demand = 0.03 * static_cast<double>(1 + i * 7 % 5);
    pattern.flows.push_back({fabric.key(hosts[i]), fabric.key(hosts[(i + hosts.size() / 2) % hosts.size()]), demand});
  }
  return pattern;
}

TrafficPattern overloaded_link(const Fabric& fabric, const Tables& tables, PortRef place) {
  const std::vector<PortRef> hosts = traffic_hosts(fabric, 4);
  for (const auto& [a, b] : fabric.links()) {
    for (const PortRef exit : {a, b}) {
      if (!fabric.is_switch(b.node) || (place && place != exit)) continue;
      std::vector<Flow> flows = flows_through(fabric, tables, exit, hosts);
      if (flows.size() > 1) return {.flows = std::move(flows), .focus = fabric.key(exit)};
    }
  }
  throw Error(place ? fabric.name(place) + " does not start a link between switches that two pairs of hosts share."
                    : "No link between switches is shared by two pairs of hosts.");
}

TrafficPattern incast(const Fabric& fabric, PortRef place) { return converging_traffic(fabric, place, 8); }

TrafficPattern slow_adapter(const Fabric& fabric, PortRef place) {
  TrafficPattern pattern = converging_traffic(fabric, place, 2);
  pattern.drains[pattern.flows[0].to] = 0.2;
  return pattern;
}

void Traffic::run(TrafficPattern pattern) {
  pattern_ = std::move(pattern);
  refresh();
}

void Traffic::refresh() {
  if (pattern_.flows.empty() && rates_.empty()) return;
  const std::shared_ptr<const Fabric> fabric = network_.fabric();
  std::map<PortRef, std::pair<double, bool>> loads;  // Bytes a second, and whether it waits.
  for (const RoutedFlow& flow : route_flows(*fabric, network_.tables(), pattern_)) {
    for (size_t hop = 0; hop < flow.way.size() && !flow.way[hop].intake; ++hop) {
      auto& [bytes, waits] = loads[flow.way[hop].port];
      bytes += flow.rate;
      waits = waits || hop < flow.held_at;
    }
  }
  for (auto& [counter, rate] : rates_) rate = 0;
  for (const auto& [port, load] : loads) {
    const auto [bytes, waits] = load;
    const PortKey near = fabric->key(port);
    const PortKey far = fabric->key(fabric->port(port).peer);
    rates_[{near, Counter::TransmitData}] = rates_[{far, Counter::ReceiveData}] = bytes / kBytesInWord;
    rates_[{near, Counter::TransmitPackets}] = rates_[{far, Counter::ReceivePackets}] = bytes / kBytesInPacket;
    rates_[{near, Counter::UnicastTransmitPackets}] = rates_[{far, Counter::UnicastReceivePackets}] =
        bytes / kBytesInPacket;
    if (waits) rates_[{near, Counter::TransmitWait}] = std::max(0.0, capacity_of(*fabric, port) - bytes) / kBytesInTick;
  }
  for (const auto& [counter, rate] : rates_) network_.set_counter_rate(counter.first, counter.second, rate);
  std::erase_if(rates_, [](const auto& entry) { return entry.second == 0; });
}

}  // namespace weft::sim
