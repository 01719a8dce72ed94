#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "app/query/names.h"
#include "app/topology/formats.h"
#include "app/topology/topology.h"
#include "app/words.h"
#include "fabric/topology_file.h"
#include "sm/snapshot.h"

namespace weft::app {
namespace {

/// Switches first, and each kind by name, with numbers in their order.
std::vector<NodeIndex> nodes_by_name(const Fabric& fabric) {
  std::vector<NodeIndex> order(fabric.node_count());
  std::iota(order.begin(), order.end(), 0);
  const auto by_name = [&](NodeIndex a, NodeIndex b) {
    return sorts_before(fabric.node(a).description, fabric.node(b).description);
  };
  std::stable_sort(order.begin(), order.begin() + fabric.switch_count(), by_name);
  std::stable_sort(order.begin() + fabric.switch_count(), order.end(), by_name);
  return order;
}

/// The nodes that `text` names: all for none, those that match a pattern, a host's adapters, or one node.
std::vector<NodeIndex> select_nodes(const Fabric& fabric, const std::string& text) {
  std::vector<NodeIndex> nodes = nodes_by_name(fabric);
  if (text.empty()) return nodes;
  std::erase_if(nodes, [&](NodeIndex index) {
    const std::string& name = fabric.node(index).description;
    return fnmatch(text.c_str(), name.c_str(), FNM_CASEFOLD) != 0 &&
           fnmatch(text.c_str(), std::string(short_name(name)).c_str(), FNM_CASEFOLD) != 0;
  });
  if (nodes.empty()) nodes.push_back(resolve_node(fabric, text));
  return nodes;
}

std::string_view kind_of(const Node& node) { return node.is_aggregation_node() ? "aggregation" : to_string(node.kind); }

// Objects are filled field by field, which is several times faster than from a braced list.
Json node_json(const sm::Snapshot& snapshot, NodeIndex index) {
  const Node& node = snapshot.fabric->node(index);
  Json lids = Json::array(), port_guids = Json::array();
  Guid first_port{};
  for (const Port& port : node.ports) {
    if (node.is_switch() ? raw(port.number) != 0 : !port.peer) continue;
    if (port.lid != kNoLid) lids.push_back(raw(port.lid));
    if (port_guids.empty()) first_port = port.guid;
    port_guids.push_back(to_string(port.guid));
  }
  Json json = Json::object();
  json.emplace("answering", node.answering);
  json.emplace("cables", std::ranges::count_if(node.ports, [](const Port& port) { return bool(port.peer); }));
  json.emplace("guid", to_string(node.guid));
  json.emplace("kind", kind_of(node));
  json.emplace("lids", std::move(lids));
  json.emplace("name", snapshot.fabric->name(index));
  json.emplace("port_guids", std::move(port_guids));
  json.emplace("ports", node.port_count());
  json.emplace("role", is_host(node)
                           ? Json(to_string(snapshot.routing.roles.of(node.description, node.guid, first_port)))
                           : Json());
  return json;
}

Json nodes_json(const sm::Snapshot& snapshot, const std::vector<NodeIndex>& nodes) {
  Json list = Json::array();
  for (const NodeIndex index : nodes) list.push_back(node_json(snapshot, index));
  return list;
}

/// Each cable of `nodes` once, seen from the first of them that it touches.
Json links_json(const sm::Snapshot& snapshot, const std::vector<NodeIndex>& nodes) {
  const Fabric& fabric = *snapshot.fabric;
  const std::set<PortKey> drained(snapshot.drained.begin(), snapshot.drained.end());
  std::set<PortKey> held;
  for (const sm::FlappingLink& link : snapshot.flapping) {
    if (link.held) held.insert(link.port);
  }
  const auto state_of = [&](PortRef a, PortRef b) -> std::string_view {
    for (const PortKey end : {fabric.key(a), fabric.key(b)}) {
      if (drained.contains(end) || drained.contains({end.node, PortNumber{0}})) return "drained";
      if (held.contains(end)) return "held";
    }
    return to_string(std::min(fabric.port(a).state, fabric.port(b).state));
  };

  Json list = Json::array();
  std::vector<bool> listed(fabric.node_count());
  for (const NodeIndex index : nodes) {
    for (const Port& port : fabric.node(index).external_ports()) {
      const PortRef here{index, port.number};
      if (!port.peer || listed[port.peer.node] || (port.peer.node == index && port.peer < here)) continue;
      Json& link = list.emplace_back(Json::object());
      link.emplace("a", port_json(fabric, here));
      link.emplace("b", port_json(fabric, port.peer));
      link.emplace("rate", port.rate.known() ? Json(to_string(port.rate)) : Json());
      link.emplace("state", state_of(here, port.peer));
    }
    listed[index] = true;
  }
  return list;
}

}  // namespace

Json answer_nodes(const sm::Snapshot& snapshot, const Arguments& arguments) {
  std::vector<NodeIndex> nodes = select_nodes(*snapshot.fabric, arguments.text("node"));
  if (const std::string kind = arguments.text("kind"); !kind.empty()) {
    std::erase_if(nodes, [&](NodeIndex index) { return kind_of(snapshot.fabric->node(index)) != kind; });
  }
  Json reply;
  reply["nodes"] = nodes_json(snapshot, nodes);
  return reply;
}

Json answer_links(const sm::Snapshot& snapshot, const Arguments& arguments) {
  Json reply;
  reply["links"] = links_json(snapshot, select_nodes(*snapshot.fabric, arguments.text("node")));
  return reply;
}

Json answer_topology(const sm::Snapshot& snapshot, const Arguments& arguments) {
  const Fabric& fabric = *snapshot.fabric;
  const std::string format = arguments.text("format", "json");
  if (arguments.has("adapter") && format != "slurm") throw Error("--adapter goes with --format slurm.");
  Json reply;
  if (format == "json") {
    const std::vector<NodeIndex> nodes = nodes_by_name(fabric);
    reply["nodes"] = nodes_json(snapshot, nodes);
    reply["links"] = links_json(snapshot, nodes);
    return reply;
  }
  reply["format"] = format;
  if (format == "ibnetdiscover") reply["text"] = format_topology(fabric);
  if (format == "csv") reply["text"] = format_csv(fabric);
  if (format == "dot") reply["text"] = format_dot(fabric);
  if (format == "svg") reply["text"] = format_svg(fabric);
  if (format == "slurm") reply["text"] = format_slurm(fabric, arguments.all("adapter"));
  if (reply.contains("text")) return reply;
  throw Error(
      fmt::format("There is no format '{}'. Use ibnetdiscover, json, csv, dot, svg or slurm.", printable(format)));
}

}  // namespace weft::app
