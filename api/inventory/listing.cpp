#include "api/inventory/listing.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <sstream>

#include "api/core/json.h"
#include "api/inventory/naming.h"
#include "base/table.h"
#include "fabric/export/formats.h"
#include "sm/inventory/draft.h"

namespace weft::api {
namespace {

std::optional<Guid> real_guid(const Node& node) {
  return sm::is_placeholder(node.guid) ? std::nullopt : std::optional(node.guid);
}

std::optional<std::string> cause_name(const Fabric& expected, NodeIndex cause) {
  return cause == kNoNode ? std::nullopt : std::optional(expected.name(cause));
}

InventoryNode inventory_node(const sm::Stocktaking& stock, NodeIndex index) {
  const Fabric& expected = stock.expected();
  const Node& node = expected.node(index);
  InventoryNode listed{expected.name(index),
                       real_guid(node),
                       std::string(to_string(node.kind)),
                       unless_empty(std::string(server_name(node))),
                       stock.under_maintenance(index) ? sm::Presence::Maintenance : stock.presence(index),
                       cause_name(expected, stock.cause(index) == index ? kNoNode : stock.cause(index))};
  if (const auto former = stock.inventory().former.find(node.guid); former != stock.inventory().former.end()) {
    for (const sm::FormerGuid& old : former->second) {
      if (raw(old.port) == 0 && !sm::is_placeholder(old.guid)) listed.replaced.push_back(old.guid);
    }
  }
  return listed;
}

InventoryCable inventory_cable(const sm::Stocktaking& stock, PortRef near, PortRef far) {
  const Fabric& expected = stock.expected();
  const auto end = [&](PortRef port) {
    return InventoryEnd{expected.name(port.node), real_guid(expected.node(port.node)), raw(port.port)};
  };
  if (!expected.is_switch(near.node)) std::swap(near, far);
  return {end(near), end(far), stock.presence(near), cause_name(expected, stock.cause(near)),
          stock.inventory().planned.contains(expected.key(near))};
}

InventoryReport inventory_report(const sm::Stocktaking& stock, std::vector<NodeIndex> nodes, bool only_missing) {
  const Fabric& expected = stock.expected();
  std::erase_if(nodes, [&](NodeIndex index) { return expected.node(index).is_aggregation_node(); });
  std::ranges::stable_sort(nodes, [&](NodeIndex a, NodeIndex b) {
    return expected.is_switch(a) != expected.is_switch(b)
               ? expected.is_switch(a)
               : sorts_before(expected.node(a).description, expected.node(b).description);
  });
  InventoryReport report;
  std::vector<bool> listed(expected.node_count());
  for (const NodeIndex index : nodes) {
    if (!only_missing || stock.live(index) == kNoNode) report.nodes.push_back(inventory_node(stock, index));
    for (const Port& port : expected.node(index).external_ports()) {
      const PortRef here{index, port.number};
      if (!port.peer || listed[port.peer.node] || (port.peer.node == index && port.peer < here)) continue;
      if (expected.node(port.peer.node).is_aggregation_node()) continue;
      if (!only_missing || stock.presence(here) != sm::Presence::Present)
        report.cables.push_back(inventory_cable(stock, here, port.peer));
    }
    listed[index] = true;
  }
  for (const weft::Server& server : stock.servers().all()) {
    if (std::ranges::none_of(server.adapters, [&](NodeIndex adapter) { return listed[adapter]; })) continue;
    const std::vector<PortRef> rails = stock.rails(server);
    const size_t present =
        std::ranges::count(rails, sm::Presence::Present, [&](PortRef rail) { return stock.presence(rail); });
    if (!only_missing || present < rails.size()) report.servers.push_back({server.name, rails.size(), present});
  }
  return report;
}

struct InventoryRow {
  std::string kind, name, port, guid, state, peer, peer_port, peer_guid, note;
};

std::vector<InventoryRow> inventory_rows(const InventoryReport& report) {
  const auto guid_text = [](std::optional<Guid> guid) { return guid ? to_string(*guid) : ""; };
  std::vector<InventoryRow> rows;
  const auto add_nodes = [&](bool switches) {
    for (const InventoryNode& node : report.nodes) {
      if ((node.kind == to_string(NodeKind::Switch)) != switches) continue;
      rows.push_back(
          {.kind = node.kind, .name = node.name, .guid = guid_text(node.guid), .state = name_of(node.state)});
      rows.back().note = node.cause               ? "behind " + *node.cause
                         : !node.guid             ? "planned, never seen"
                         : !node.replaced.empty() ? "replaced " + to_string(node.replaced.back())
                                                  : "";
    }
  };
  add_nodes(true);
  for (const InventoryServer& server : report.servers) {
    const char* state = server.rails_present == server.rails ? "present"
                        : server.rails_present == 0          ? "absent"
                                                             : "partial";
    rows.push_back({.kind = "server",
                    .name = server.name,
                    .state = state,
                    .note = fmt::format("{} of {}", server.rails_present, counted(server.rails, "rail"))});
  }
  add_nodes(false);
  for (const auto& [a, b, state, cause, planned] : report.cables) {
    rows.push_back({"cable", a.node, std::to_string(a.port), guid_text(a.guid), name_of(state), b.node,
                    std::to_string(b.port), guid_text(b.guid), planned ? "planned" : ""});
  }
  return rows;
}

std::string inventory_csv(const std::vector<InventoryRow>& rows) {
  std::string text = "kind,name,port,guid,state,peer,peer_port,peer_guid,note\n";
  for (const InventoryRow& row : rows) {
    text += fmt::format("{},{},{},{},{},{},{},{},{}\n", row.kind, csv_cell(row.name), row.port, row.guid, row.state,
                        csv_cell(row.peer), row.peer_port, row.peer_guid, csv_cell(row.note));
  }
  return text;
}

std::string inventory_table(const std::vector<InventoryRow>& rows) {
  Table table({"KIND", "NAME", "STATE", "GUID", "NOTE"});
  for (const InventoryRow& row : rows) {
    const bool cable = !row.port.empty();
    table.add({row.kind, cable ? fmt::format("{}:{} - {}:{}", row.name, row.port, row.peer, row.peer_port) : row.name,
               row.state, cable || row.guid.empty() ? "-" : row.guid, row.note.empty() ? "-" : row.note});
  }
  std::ostringstream text;
  table.print(text);
  return std::move(text).str();
}

}  // namespace

std::string list_inventory(const sm::Snapshot& snapshot, const Arguments& arguments) {
  const std::string format = arguments.text("format", "json");
  if (format != "json" && format != "table" && format != "csv") throw Error("'format' must be json, table or csv.");
  const sm::Stocktaking stock(snapshot);
  std::vector<NodeIndex> nodes(stock.expected().node_count());
  std::iota(nodes.begin(), nodes.end(), 0);
  if (arguments.has("node")) nodes = resolve_in_inventory(stock, arguments.text("node"));
  InventoryReport report = inventory_report(stock, std::move(nodes), arguments.flag("missing"));
  report.standby_view = snapshot.self.state == sm::ManagerState::Standby;
  if (format == "json") return json_text(report, Layout::Rows) + '\n';
  const std::vector<InventoryRow> rows = inventory_rows(report);
  if (format == "csv") return inventory_csv(rows);
  std::string text = rows.empty() ? "Nothing is missing.\n" : inventory_table(rows);
  if (report.standby_view) text += kStandbyViewCaveat;
  return text;
}

}  // namespace weft::api
