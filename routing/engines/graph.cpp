#include "routing/engines/graph.h"

#include <algorithm>
#include <bitset>
#include <numeric>
#include <tuple>

#include "routing/engines/disjoint_sets.h"

namespace weft::routing::engine {
namespace {

using PortSet = std::bitset<256>;

struct Attachment {
  PortRef at;
  Lid lid = kNoLid;
  uint8_t lmc = 0;
  bool service = false;
  Role role = Role::Compute;
};

std::vector<Attachment> find_attachments(const Problem& problem, const Roles& roles) {
  const Fabric& fabric = *problem.fabric;
  std::vector<Attachment> found;
  for (const PortRef endpoint : fabric.endpoints()) {
    const Node& node = fabric.node(endpoint.node);
    const Port& port = fabric.port(endpoint);
    const PortRef at = node.is_switch() ? endpoint : port.peer;
    if (!is_unicast(port.lid) || !fabric.is_switch(at.node)) continue;
    const bool service = node.is_switch() || node.is_aggregation_node();
    found.push_back({at, port.lid, port.lmc, service, roles.of(node.description, node.guid, port.guid)});
  }
  for (const AbsentHost& host : problem.absent_hosts) {
    if (!is_unicast(host.lid) || fabric.find_lid(host.lid) || !fabric.is_switch(host.switch_port.node)) continue;
    const bool service = Node{.description = host.description}.is_aggregation_node();
    const Role role = roles.of(host.description, host.port_guid, host.port_guid);
    found.push_back({host.switch_port, host.lid, host.lmc, service, role});
  }
  return found;
}

/// Switches by name, which unlike the GUID survives a replacement.
std::vector<NodeIndex> switches_by_name(const Fabric& fabric) {
  std::vector<NodeIndex> order(fabric.switch_count());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(
      order, {}, [&](NodeIndex index) { return std::pair(std::string_view(fabric.node(index).description), index); });
  return order;
}

/// The ports of each switch that routes may use.
std::vector<PortSet> usable_ports(const Problem& problem, std::span<const NodeIndex> order,
                                  std::span<const Attachment> attachments) {
  const Fabric& fabric = *problem.fabric;
  std::vector<PortSet> avoided(order.size()), usable(order.size());
  std::vector<bool> has_hosts(order.size());
  for (const Attachment& attachment : attachments) {
    if (!attachment.service) has_hosts[attachment.at.node] = true;
  }
  for (const PortRef end : problem.avoided_links) {
    if (fabric.is_switch(end.node)) avoided[end.node].set(raw(end.port));
  }
  // A silent switch cannot be told of new routes, so none should pass through it.
  for (const NodeIndex index : order) {
    if (!fabric.node(index).answering && !has_hosts[index]) avoided[index].set();
  }

  DisjointSets pieces(order.size());
  const auto use = [&](Link link) {
    usable[link.a.node].set(raw(link.a.port));
    usable[link.b.node].set(raw(link.b.port));
  };
  std::vector<Link> spare;
  for (const NodeIndex index : order) {
    for (const Port& port : fabric.node(index).external_ports()) {
      if (!fabric.is_switch(port.peer.node) || port.peer.node == index) continue;
      const Link link{{index, port.number}, port.peer};
      if (avoided[index][raw(port.number)] || avoided[port.peer.node][raw(port.peer.port)]) {
        spare.push_back(link);
      } else {
        use(link);
        pieces.join(index, port.peer.node);
      }
    }
  }
  // Pieces with hosts are joined to each other first, so that a drained switch stays a dead end where it can.
  std::vector<bool> inhabited(order.size());
  for (const NodeIndex index : order) {
    if (has_hosts[index]) inhabited[pieces.find(index)] = true;
  }
  const auto reluctance = [&](const Link& link) {
    const int silent = !fabric.node(link.a.node).answering + !fabric.node(link.b.node).answering;
    const int empty = !inhabited[pieces.find(link.a.node)] + !inhabited[pieces.find(link.b.node)];
    return std::tuple(silent, empty, -fabric.port(link.a).rate.data_gbps());
  };
  std::ranges::stable_sort(spare, {}, reluctance);
  for (const Link& link : spare) {
    if (pieces.join(link.a.node, link.b.node)) use(link);
  }
  return usable;
}

/// Returns the number that each of the fabric's switches got.
std::vector<Switch> number_switches(Graph& graph, std::span<const NodeIndex> order, std::span<const PortSet> usable) {
  std::vector<Switch> number(order.size(), kNone);
  const auto visit = [&](NodeIndex index) {
    if (number[index] != kNone) return;
    number[index] = graph.size();
    graph.node.push_back(index);
    graph.piece.push_back(static_cast<uint32_t>(graph.hosts_in_piece.size()));
  };
  for (const NodeIndex start : order) {
    if (number[start] != kNone) continue;
    visit(start);
    for (Switch at = number[start]; at < graph.size(); ++at) {
      for (const Port& port : graph.fabric.node(graph.node[at]).external_ports()) {
        if (usable[graph.node[at]][raw(port.number)]) visit(port.peer.node);
      }
    }
    graph.hosts_in_piece.push_back(0);
  }
  return number;
}

void add_channels(Graph& graph, std::span<const Switch> number, std::span<const PortSet> usable) {
  std::vector<uint8_t> far_port;
  for (const NodeIndex index : graph.node) {
    graph.first.push_back(static_cast<Channel>(graph.to.size()));
    for (const Port& port : graph.fabric.node(index).external_ports()) {
      if (!usable[index][raw(port.number)]) continue;
      graph.to.push_back(number[port.peer.node]);
      graph.port.push_back(raw(port.number));
      graph.speed.push_back(static_cast<float>(port.rate.data_gbps()));
      far_port.push_back(raw(port.peer.port));
    }
  }
  graph.first.push_back(static_cast<Channel>(graph.to.size()));
  for (Channel channel = 0; channel < graph.channel_count(); ++channel) {
    const auto begin = graph.port.begin();
    const Switch far = graph.to[channel];
    const auto found = std::lower_bound(begin + graph.first[far], begin + graph.first[far + 1], far_port[channel]);
    graph.back.push_back(static_cast<Channel>(found - begin));
  }
}

void normalise_speeds(std::vector<float>& speeds) {
  std::vector<float> known = speeds;
  std::erase(known, 0.0F);
  const auto median = known.begin() + std::ssize(known) / 2;
  std::ranges::nth_element(known, median);
  for (float& speed : speeds) speed = speed > 0 ? speed / *median : 1;
}

void add_targets(Graph& graph, std::span<const Switch> number, std::vector<Attachment> attachments) {
  std::ranges::sort(attachments, {},
                    [&](const Attachment& a) { return std::tuple(number[a.at.node], a.at.port, a.lid); });
  graph.hosts.resize(graph.size());
  std::vector<uint32_t> latest(attachments.size(), kNone);
  int most_lids = 1;
  for (int offset = 0; offset < most_lids; ++offset) {
    for (size_t i = 0; i < attachments.size(); ++i) {
      const Attachment& attachment = attachments[i];
      const int lids = 1 << (attachment.lmc & 7);
      most_lids = std::max(most_lids, lids);
      if (offset >= lids || !is_unicast(attachment.lid + offset)) continue;
      const Target target{attachment.lid + offset, number[attachment.at.node],   raw(attachment.at.port),
                          attachment.role,         static_cast<uint8_t>(offset), latest[i]};
      graph.row_size = std::max<size_t>(graph.row_size, (raw(target.lid) / kLidsPerBlock + 1) * size_t{kLidsPerBlock});
      if (attachment.service) {
        graph.services.push_back(target);
        continue;
      }
      latest[i] = static_cast<uint32_t>(graph.targets.size());
      graph.targets.push_back(target);
      if (graph.groups.empty() || graph.groups.back().at != target.at || graph.groups.back().offset != offset) {
        graph.groups.push_back({target.at, target.offset, latest[i], latest[i]});
      }
      ++graph.groups.back().end;
      if (offset > 0) continue;
      ++graph.hosts[target.at];
      ++graph.hosts_in_piece[graph.piece[target.at]];
    }
  }
}

}  // namespace

Graph::Graph(const Problem& problem, const Roles& roles) : fabric(*problem.fabric) {
  std::vector<Attachment> attachments = find_attachments(problem, roles);
  const std::vector<NodeIndex> order = switches_by_name(fabric);
  const std::vector<PortSet> usable = usable_ports(problem, order, attachments);
  const std::vector<Switch> number = number_switches(*this, order, usable);
  add_channels(*this, number, usable);
  normalise_speeds(speed);
  add_targets(*this, number, std::move(attachments));
}

Graph Graph::with_only(std::span<const Channel> kept) const {
  const auto renumbered = [&](Channel channel) {
    return static_cast<Channel>(std::ranges::lower_bound(kept, channel) - kept.begin());
  };
  Graph part = *this;
  std::ranges::transform(first, part.first.begin(), renumbered);
  part.to.clear();
  part.back.clear();
  part.port.clear();
  part.speed.clear();
  DisjointSets pieces(size());
  for (const Channel channel : kept) {
    part.to.push_back(to[channel]);
    part.back.push_back(renumbered(back[channel]));
    part.port.push_back(port[channel]);
    part.speed.push_back(speed[channel]);
    pieces.join(from(channel), to[channel]);
  }
  part.hosts_in_piece.clear();
  std::vector<uint32_t> number(size(), kNone);
  for (const Switch at : switches()) {
    uint32_t& known = number[pieces.find(at)];
    if (known == kNone) {
      known = static_cast<uint32_t>(part.hosts_in_piece.size());
      part.hosts_in_piece.push_back(0);
    }
    part.piece[at] = known;
    part.hosts_in_piece[known] += hosts[at];
  }
  return part;
}

std::span<const Group> Graph::layer(int offset) const {
  const auto found = std::ranges::equal_range(groups, offset, {}, &Group::offset);
  return {found.begin(), found.end()};
}

}  // namespace weft::routing::engine
