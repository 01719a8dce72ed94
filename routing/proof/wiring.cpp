#include "routing/proof/wiring.h"

#include <algorithm>
#include <numeric>

#include "routing/model/kept_lids.h"

namespace weft::routing::proof {

Wiring::Wiring(const Problem& problem) {
  const Fabric& fabric = *problem.fabric;
  first.push_back(0);
  for (const Node& node : fabric.switches()) {
    switches.push_back(node.guid);
    silent.push_back(node.answering ? 0 : 1);
    first.push_back(first.back() + static_cast<PortIndex>(node.ports.size()));
  }
  hosts.resize(size());
  destinations.reserve(fabric.endpoints().size() + kLidsPerBlock);
  hops.resize(first.back());
  rates.resize(first.back());
  for (NodeIndex at = 0; at < size(); ++at) add_switch(fabric, at);
  constexpr NodeIndex kAhead = 16;
  for (NodeIndex at = size(); at < fabric.node_count(); ++at) {
    if (at + kAhead < fabric.node_count()) __builtin_prefetch(&fabric.node(at + kAhead).ports.back());
    add_endnode(fabric.node(at));
  }
  for (const AbsentHost& absent : problem.absent_hosts) {
    const auto [at, port] = absent.switch_port;
    if (!fabric.is_switch(at) || raw(port) >= port_limit(at)) continue;
    if (fabric.port(absent.switch_port).peer || fabric.find_lid(absent.lid)) continue;
    place(absent.lid, absent.lmc, {at, raw(port), true});
    inactive.push_back(first[at] + raw(port));
  }
  for (const KeptLid& kept : problem.kept_lids) {
    const Destination host = destination(raw(host_lid_of(fabric, kept)));
    if (host.node == kNoNode || destination(raw(kept.lid)).node != kNoNode) continue;
    place(kept.lid, 0, {});
    destinations[raw(kept.lid)] = host;  // It is one more LID, and not one more host.
  }
  for (const PortRef manager : problem.managers) {
    if (!manager) continue;
    const size_t lid = raw(fabric.port(manager).lid);
    if (destination(lid).node != kNoNode) destinations[lid].manager = true;
  }
  list_switches_with_hosts();
  find_components();
}

void Wiring::add_switch(const Fabric& fabric, NodeIndex at) {
  const Node& node = fabric.node(at);
  place(node.ports[0].lid, node.ports[0].lmc, {.node = at});
  const NodeIndex count = size();
  for (const Port& port : node.external_ports()) {
    if (!port.peer) continue;
    const PortIndex index = first[at] + raw(port.number);
    // A cable between switches carries data one way as soon as that end is Active, so it can be part of a credit loop.
    const bool half_active =
        port.state == PortState::Armed && port.peer.node < count && fabric.port(port.peer).state == PortState::Active;
    if (port.state != PortState::Active && !half_active) inactive.push_back(index);
    if (port.peer.node >= count) continue;
    hops[index] = {port.peer.node, first[port.peer.node] + raw(port.peer.port)};
    rates[index] = port.rate;
  }
}

void Wiring::add_endnode(const Node& node) {
  for (const Port& port : node.external_ports()) {
    const auto [at, switch_port] = port.peer;
    if (at >= size() || !is_unicast(port.lid)) continue;
    place(port.lid, port.lmc, {at, raw(switch_port), !node.is_aggregation_node()});
    if (port.state == PortState::Active) continue;
    hosts_wait = true;
    inactive.push_back(first[at] + raw(switch_port));
  }
}

std::optional<Wiring> Wiring::before_activation(const Tables& installed) const {
  std::vector<PortIndex> shut = inactive;
  for (NodeIndex at = 0; at < size(); ++at) {
    for (PortIndex index = first[at] + 1; installed.rows[at] == nullptr && index < first[at + 1]; ++index)
      shut.push_back(index);
  }
  if (shut.empty()) return std::nullopt;
  Wiring live = *this;
  std::vector<bool> is_shut(hops.size()), host_counted(hops.size());
  bool cables_wait = false;
  for (const PortIndex index : shut) {
    is_shut[index] = true;
    if (hops[index].node == kNoNode) continue;
    live.hops[index] = live.hops[hops[index].index] = {};
    cables_wait = true;
  }
  for (Destination& to : live.destinations) {
    if (to.node == kNoNode || !is_shut[first[to.node] + to.port]) continue;
    if (to.host && !host_counted[first[to.node] + to.port]) --live.hosts[to.node];
    host_counted[first[to.node] + to.port] = true;
    to = {};
  }
  live.list_switches_with_hosts();
  if (cables_wait) live.find_components();
  return live;
}

uint32_t Wiring::host_count() const { return std::accumulate(hosts.begin(), hosts.end(), 0U); }

bool Wiring::operator==(const Wiring& other) const {
  return switches == other.switches && first == other.first && hosts == other.hosts && silent == other.silent &&
         hops == other.hops && destinations == other.destinations;
}

void Wiring::list_switches_with_hosts() {
  with_hosts.clear();
  for (NodeIndex at = 0; at < size(); ++at) {
    if (hosts[at] != 0) with_hosts.push_back(at);
  }
}

void Wiring::find_components() {
  component = label_components(true);
  any_silent = false;
  for (NodeIndex at = 0; at < size(); ++at) any_silent |= silent[at] != 0 && !is_vacant(at);
  writable_component = any_silent ? label_components(false) : component;
}

bool Wiring::is_vacant(NodeIndex at) const {
  return silent[at] != 0 && hosts[at] == 0 &&
         std::all_of(hops.begin() + first[at], hops.begin() + first[at + 1],
                     [](Hop far) { return far.node == kNoNode; });
}

void Wiring::place(Lid base, int lmc, Destination destination) {
  if (!is_unicast(base)) return;
  const size_t end = std::min<size_t>(raw(base) + (size_t{1} << (lmc & 7)), raw(kFirstMulticastLid));
  if (destinations.size() < end) destinations.resize((end + kLidsPerBlock - 1) / kLidsPerBlock * kLidsPerBlock);
  for (size_t lid = raw(base); lid < end; ++lid) destinations[lid] = destination;
  if (destination.host) ++hosts[destination.node];
}

/// Every repair waits for this search, and building a Boost.Graph view would take several times as long as it does.
std::vector<NodeIndex> Wiring::label_components(bool cross_silent) const {
  std::vector<NodeIndex> found(size(), kNoNode);
  std::vector<NodeIndex> open;
  for (NodeIndex root = 0; root < size(); ++root) {
    if (found[root] != kNoNode) continue;
    found[root] = root;
    if (cross_silent || silent[root] == 0) open.push_back(root);
    while (!open.empty()) {
      const NodeIndex at = open.back();
      open.pop_back();
      for (PortIndex index = first[at]; index < first[at + 1]; ++index) {
        const NodeIndex next = hops[index].node;
        if (next == kNoNode || found[next] != kNoNode || (!cross_silent && silent[next] != 0)) continue;
        found[next] = root;
        open.push_back(next);
      }
    }
  }
  return found;
}

PortRef Wiring::port_at(PortIndex index) const {
  const auto node = static_cast<NodeIndex>(std::ranges::upper_bound(first, index) - first.begin() - 1);
  return {node, static_cast<PortNumber>(index - first[node])};
}

}  // namespace weft::routing::proof
