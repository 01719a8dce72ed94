#include "sm/tenants/port_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "fabric/host_list.h"
#include "sm/tenants/predecessor.h"

namespace weft::sm {

void PortNames::use(const std::shared_ptr<const Fabric>& fabric, const std::shared_ptr<const Inventory>& inventory) {
  inventory_ = inventory;
  with_waiting_spares_.clear();
  if (std::exchange(fabric_, fabric) != fabric) servers_.reset();
}

const Servers& PortNames::servers() { return servers_ ? *servers_ : servers_.emplace(*fabric_); }

std::vector<Guid> PortNames::ports_of(NodeIndex adapter) const {
  const Node& node = fabric_->node(adapter);
  if (node.is_switch())
    throw Error(fmt::format("{} is a switch, and only hosts can be in a tenant.", fabric_->name(adapter)));
  std::vector<Guid> guids;
  for (const Port& port : node.external_ports()) {
    if (port.guid != Guid{}) guids.push_back(port.guid);
  }
  return guids;
}

std::string PortNames::name_of_port(Guid port) const {
  const PortRef known = inventory_ ? inventory_->expected->find_port(port) : PortRef{};
  const Node* entry = known ? &inventory_->expected->node(known.node) : nullptr;
  const PortRef live = fabric_->find_port(port);
  const NodeIndex node = live ? live.node : entry != nullptr ? fabric_->find_node(entry->guid) : kNoNode;
  const std::string_view name = node == kNoNode ? std::string_view() : server_name(fabric_->node(node));
  return std::string(name.empty() && entry != nullptr ? server_name(*entry) : name);
}

std::vector<Guid> PortNames::add_guid(Guid guid, Ports& ports) {
  if (guid == Guid{}) throw Error("No port has the GUID 0.");
  const PortRef port = fabric_->find_port(guid);
  const NodeIndex node = port ? port.node : fabric_->find_node(guid);
  std::vector<Guid> guids = node == kNoNode || (port && !fabric_->is_switch(node)) ? std::vector{guid} : ports_of(node);
  for (const Guid each : guids) {
    TenantPort known = book_.current()->port(each);
    if (known.grants.empty() || known.server.empty()) known.server = name_of_port(each);
    ports[each] = std::move(known.server);
  }
  return guids;
}

bool PortNames::leave_out_spare(Guid port) {
  const PortRef rail = inventory_ ? inventory_->expected->find_port(port) : PortRef{};
  if (!rail || !predecessor_in_tenant(*inventory_, *book_.current(), rail)) return false;
  const std::string name = name_of_port(port);
  with_waiting_spares_.insert(name.empty() ? to_string(port) : name);
  return true;
}

// A rail that is down now must not come up outside its server's tenant.
std::vector<Guid> PortNames::ports_claiming(const std::string& name) {
  std::vector<Guid> guids;
  if (const Server* server = servers().find(name)) {
    for (const NodeIndex adapter : server->adapters) std::ranges::copy(ports_of(adapter), std::back_inserter(guids));
  }
  const Server* stocked = inventory_ && inventory_->servers ? inventory_->servers->find(name) : nullptr;
  if (stocked == nullptr) return guids;
  for (const NodeIndex adapter : stocked->adapters) {
    for (const Port& port : inventory_->expected->node(adapter).external_ports()) {
      if (port.guid != Guid{} && lower_case(name_of_port(port.guid)) == lower_case(stocked->name))
        guids.push_back(port.guid);
    }
  }
  return guids;
}

// A port that joined without a name has taken the one it has now from within its tenant. That counts only where it
// leads to nothing else.
void PortNames::refuse_nameless_members(const std::string& name, const std::vector<Guid>& guids) const {
  const std::shared_ptr<const Tenants> tenants = book_.current();
  const auto nameless = std::ranges::find_if(guids, [&](Guid guid) {
    const TenantPort port = tenants->port(guid);
    return !port.grants.empty() && port.server.empty();
  });
  if (nameless == guids.end()) return;
  const TenantPort doubtful = tenants->port(*nameless);
  if (std::ranges::all_of(guids, [&](Guid guid) { return tenants->port(guid) == doubtful; })) return;
  throw Error(
      fmt::format("{} joined the tenant '{}' without a name, and now calls itself {}, as other ports do. Give GUIDs; "
                  "`weft tenant show` lists them.",
                  to_string(*nameless), tenants->find(doubtful.grants.front().key)->name, name));
}

bool PortNames::add_server(const std::string& name, bool leaving, Ports& ports) {
  const std::shared_ptr<const Tenants> tenants = book_.current();
  std::vector<Guid> taken = book_.ports_named(server_name(name));
  const bool has_left = leaving && !taken.empty();
  std::erase_if(taken, [&](Guid guid) { return tenants->port(guid).grants.empty(); });
  std::string ordered_as;
  std::map<std::string_view, NodeIndex> described;
  bool has_spare = false;
  for (const Guid guid : ports_claiming(name)) {
    if (!leaving && leave_out_spare(guid)) {
      has_spare = true;
      continue;
    }
    const TenantPort known = tenants->port(guid);
    if (!known.grants.empty() && !known.server.empty() && lower_case(known.server) != lower_case(name_of_port(guid))) {
      ordered_as = known.server;
      continue;
    }
    taken.push_back(guid);
    const PortRef port = fabric_->find_port(guid);
    if (!port || server_name(fabric_->node(port.node)).empty()) continue;
    // Some drivers give all of a host's adapters its bare name.
    const std::string& description = fabric_->node(port.node).description;
    if (description.find(' ') != std::string::npos &&
        described.try_emplace(description, port.node).first->second != port.node) {
      throw Error(
          fmt::format("Two adapters call themselves '{}', so two machines may have that name. Give GUIDs; "
                      "`weft nodes {}` lists them.",
                      description, name));
    }
  }
  if (taken.empty() && !has_left && !ordered_as.empty()) {
    throw Error(fmt::format("The server that calls itself {} joined its tenant as {}. Use that name, or its GUIDs.",
                            name, ordered_as));
  }
  if (!leaving) refuse_nameless_members(name, taken);
  for (const Guid guid : taken) add_guid(guid, ports);
  return has_left || has_spare || !taken.empty();
}

// A pattern sees only what an adapter calls itself now.
void PortNames::add_adapter(NodeIndex adapter, bool leaving, Ports& ports) {
  const Node& node = fabric_->node(adapter);
  for (const Guid guid : ports_of(adapter)) {
    const TenantPort known = book_.current()->port(guid);
    if (!leaving && !known.grants.empty() && lower_case(known.server) != lower_case(server_name(node))) {
      throw Error(fmt::format("{} calls itself '{}', and joined its tenant {}. Give host names or GUIDs.",
                              to_string(guid), printable(node.description),
                              known.server.empty() ? "without a name" : "as " + known.server));
    }
    if (leaving || !leave_out_spare(guid)) add_guid(guid, ports);
  }
}

void PortNames::add_hosts(std::string_view list, bool leaving, Ports& ports) {
  const std::vector<std::string_view> parts = split_host_list(list);
  if (parts.empty()) throw Error("Name the servers, as in gpu[001-016], or their ports' GUIDs.");
  std::vector<std::string> unknown;
  std::string described;
  size_t count = 0;
  for (const std::string_view part : parts) {
    // A blank within a bracket does not make it a description.
    if (part.find_first_of("*?") != std::string_view::npos ||
        part.find(' ', part.rfind(']') + 1) != std::string_view::npos) {
      described += fmt::format("{},", part);
      continue;
    }
    for (std::string& name : expand_host_list(part)) {
      if (++count > kMostListedHosts) throw Error(fmt::format("An order may name {} hosts at most.", kMostListedHosts));
      if (const auto guid = parse_evident_guid(name)) {
        add_guid(*guid, ports);
      } else if (!add_server(name, leaving, ports)) {
        unknown.push_back(std::move(name));
      }
    }
  }
  // They are looked up together, since that reads every node's name.
  if (!described.empty()) {
    for (const NodeIndex node : resolve_nodes(*fabric_, described)) add_adapter(node, leaving, ports);
  }
  if (!unknown.empty()) servers().fail_unknown(unknown);
}

}  // namespace weft::sm
