#include "routing/score/network.h"

#include <algorithm>

namespace weft::routing::scoring {

Network::Network(const Fabric& fabric, const Tables& tables) : fabric(fabric), tables(tables) {
  for (NodeIndex index = 0; index < fabric.switch_count(); ++index) {
    first.push_back(static_cast<uint32_t>(exits.size()));
    for (const Port& port : fabric.node(index).ports) add_port({index, port.number}, port);
  }
  first.push_back(static_cast<uint32_t>(exits.size()));
  std::ranges::stable_sort(hosts, {},
                           [&](const Host& host) { return std::string_view(fabric.node(host.own.node).description); });
  // A link of unknown rate is taken to be as fast as the fastest.
  const double fastest = gbps.empty() ? 0 : std::ranges::max(gbps);
  rates_known = fastest > 0;
  std::ranges::replace(gbps, 0.0, rates_known ? fastest : 1);
  for (Host& host : hosts) host.gbps = gbps[index_of(host.at)];
}

void Network::add_port(PortRef here, const Port& port) {
  exits.push_back(here);
  gbps.push_back(port.rate.data_gbps());
  next.push_back(fabric.is_switch(port.peer.node) ? port.peer.node : kNoNode);
  if (!port.peer || fabric.is_switch(port.peer.node) || fabric.node(port.peer.node).is_aggregation_node()) return;
  if (const Lid lid = fabric.port(port.peer).lid; is_unicast(lid)) hosts.push_back({port.peer, here, lid});
}

bool Network::follow(NodeIndex at, const Host& to, std::vector<uint32_t>& path) const {
  const size_t start = path.size();
  while (at != kNoNode && path.size() - start < fabric.switch_count()) {
    const uint32_t taken = exit(at, to.lid);
    if (taken == index_of(to.at)) return true;
    path.push_back(taken);
    at = next[taken];
  }
  path.resize(start);
  return false;
}

}  // namespace weft::routing::scoring
