#include "opensm/export_policy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "config/group_values.h"
#include "opensm/policy_yaml.h"
#include "sm/policy/lane_tables.h"
#include "sm/store/lid_record.h"

namespace weft::opensm {
namespace {

/// OpenSM's syntax has no quotes.
std::string opensm_partition_name(const sm::Partition& partition) {
  if (partition.key == sm::kDefaultPartition) return "Default";
  std::string name = partition.name.substr(0, 30);
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '-'; }, '_');
  return name.empty() || std::isalpha(static_cast<unsigned char>(name[0])) == 0 ? "P" + name : name;
}

std::string group_flags(const sm::PlannedGroup& group) {
  return fmt::format("mtu={}, rate={}, sl={}, scope={}, Q_Key={:#x}, TClass={}, FlowLabel={}",
                     std::countr_zero(group.mtu) - 7, group.rate, group.service_level, group.scope, group.q_key,
                     group.traffic_class, group.flow_label);
}

class QosPolicyWriter {
 public:
  explicit QosPolicyWriter(KnownPorts& ports) : ports_(ports) {}

  void add_level(const std::string& name, uint8_t level) {
    levels_ += fmt::format("  qos-level\n    name: {}\n    sl: {}\n  end-qos-level\n", name, level);
  }

  /// OpenSM has no "either end", so that takes two rules.
  void add_match(const sm::TrafficMatch& match, const std::string& level) {
    const Ends from = resolve(match.sources), to = resolve(match.destinations), either = resolve(match.either_end);
    add_rule(match, both(from, either), to, level);
    if (either) add_rule(match, from, both(to, either), level);
  }

  std::string text() const {
    const auto section = [](std::string_view name, const std::string& body) {
      return body.empty() ? "" : fmt::format("{0}\n{1}end-{0}\n", name, body);
    };
    return section("port-groups", groups_) + section("qos-levels", levels_) + section("qos-match-rules", rules_);
  }

 private:
  using Ends = std::optional<std::set<Guid>>;  // None is any port.

  Ends resolve(const sm::PortSet& set) { return set.empty() ? Ends() : ports_.resolve(set, true); }

  static Ends both(Ends a, const Ends& b) {
    if (a && b) std::erase_if(*a, [&](Guid guid) { return !b->contains(guid); });
    return a ? a : b;
  }

  std::string group_name(const std::set<Guid>& guids) {
    const auto [group, added] = group_names_.emplace(guids, fmt::format("Group{}", group_names_.size() + 1));
    if (!added) return group->second;
    groups_ += fmt::format("  port-group\n    name: {}\n", group->second);
    for (const Guid guid : guids) groups_ += fmt::format("    port-guid: {}\n", to_string(guid));
    groups_ += "  end-port-group\n";
    return group->second;
  }

  void add_rule(const sm::TrafficMatch& match, const Ends& from, const Ends& to, const std::string& level) {
    if ((from && from->empty()) || (to && to->empty())) return;
    rules_ += "  qos-match-rule\n";
    if (from) rules_ += fmt::format("    source: {}\n", group_name(*from));
    if (to) rules_ += fmt::format("    destination: {}\n", group_name(*to));
    if (!match.partitions.empty()) rules_ += fmt::format("    pkey: {:#x}\n", fmt::join(match.partitions, ", "));
    if (!match.service_ids.empty())
      rules_ += fmt::format("    service-id: {}\n", fmt::join(range_texts(match.service_ids), ", "));
    if (!match.qos_classes.empty())
      rules_ += fmt::format("    qos-class: {}\n", fmt::join(range_texts(match.qos_classes), ", "));
    rules_ += fmt::format("    qos-level-name: {}\n  end-qos-match-rule\n", level);
  }

  KnownPorts& ports_;
  std::map<std::set<Guid>, std::string> group_names_;
  std::string groups_, levels_, rules_;
};

/// A semicolon alone on its line is an error to OpenSM, which then drops every partition and opens the fabric.
std::string partition_definition(const std::string& head, const std::vector<std::string>& groups,
                                 const std::vector<std::string>& members) {
  std::string text = head + " :";
  for (const std::string& group : groups) text += "\n  " + group;
  if (!members.empty()) text += fmt::format("\n  {}", fmt::join(members, ",\n  "));
  return text + " ;\n\n";
}

}  // namespace

KnownPorts::KnownPorts(const sm::LedgerContents& ledger, const Fabric& fabric, const sm::Settings& settings)
    : roles_(settings.routing.roles) {
  if (const auto lids = ledger.find(sm::kLidSection); lids != ledger.end()) {
    for (const auto& [key, value] : lids->second) {
      const auto guid = parse_guid(key);
      const auto record = sm::LidRecord::decode(value);
      if (!guid || !record) continue;
      ports_[*guid] = {*guid, record->description,
                       record->switch_port == PortKey{} ? NodeKind::Switch : NodeKind::Adapter};
    }
  }
  for (const PortRef endpoint : fabric.endpoints()) {
    const Node& node = fabric.node(endpoint.node);
    ports_[fabric.port(endpoint).guid] = {node.guid, node.description, node.kind};
  }
  for (auto& [guid, port] : ports_) {
    if (settings.node_names.contains(port.node)) port.description = settings.node_names.at(port.node);
  }
}

std::set<Guid> KnownPorts::resolve(const sm::PortSet& ports, bool keywords) {
  froze_a_rule_ |= !ports.selector.patterns.empty() || !ports.roles.empty() || (keywords && !ports.keywords.empty());
  std::set<Guid> found = ports.selector.guids;
  for (const auto& [guid, port] : ports_) found.erase(port.node);
  for (const auto& [guid, port] : ports_) {
    const bool is_host = port.kind == NodeKind::Adapter;
    const sm::PortKeyword kind = is_host                         ? sm::PortKeyword::Adapters
                                 : port.kind == NodeKind::Switch ? sm::PortKeyword::Switches
                                                                 : sm::PortKeyword::Routers;
    if (ports.selector.matches(port.description, port.node, guid) ||
        (is_host && !ports.roles.empty() && ports.roles.contains(roles_.of(port.description, port.node, guid))) ||
        (keywords && (ports.keywords.contains(sm::PortKeyword::All) || ports.keywords.contains(kind)))) {
      found.insert(guid);
    }
  }
  return found;
}

std::vector<Guid> KnownPorts::all() const {
  std::vector<Guid> guids;
  guids.reserve(ports_.size());
  for (const auto& [guid, port] : ports_) guids.push_back(guid);
  return guids;
}

std::string partitions_conf(const sm::PolicyPlan& plan, const sm::Tenants& tenants, KnownPorts& ports) {
  std::string text;
  for (const sm::Partition& partition : plan.policy().partitions) {
    std::string flags = fmt::format(", sl={}", plan.service_level({.pkey = partition.key}));
    std::vector<std::string> groups;
    for (const sm::PlannedGroup& group : plan.groups()) {
      if (sm::partition_of(group.pkey) != partition.key) continue;
      if (group.broadcast) flags = ", ipoib, " + group_flags(group);
      if (!group.broadcast)
        groups.push_back(fmt::format("mgid={}, {}", config::mgid_text(group.mgid), group_flags(group)));
    }
    const bool is_default = partition.key == sm::kDefaultPartition;
    std::vector<std::string> members, not_first;
    if (is_default) members.emplace_back("ALL=limited");
    for (const auto& [set, membership] : partition.members) {
      for (const sm::PortKeyword word : set.keywords)
        members.push_back(fmt::format("{}={}", config::keyword_text(word), to_string(membership)));
      for (const Guid guid : ports.resolve(set)) {
        const sm::TenantPort port = tenants.port(guid);
        const sm::TenantGrant* grant = port.find(partition.key);
        (partition.first_slot && grant != nullptr && !grant->first_slot ? not_first : members)
            .push_back(fmt::format("{}={}", to_string(guid), to_string(membership)));
      }
    }
    if (is_default) members.emplace_back("SELF=full");
    const std::string name = fmt::format("{}={}", opensm_partition_name(partition), sm::pkey_text(partition.key));
    text += partition_definition(name + (partition.first_slot ? ", indx0" : "") + flags, groups, members);
    // OpenSM merges definitions with one key, and `indx0` holds only for the ports of its own.
    if (!not_first.empty())
      text += partition_definition(fmt::format("{}, sl={}", name, plan.service_level({.pkey = partition.key})), {},
                                   not_first);
  }
  return text;
}

std::string qos_policy_conf(const sm::PolicyPlan& plan, KnownPorts& ports) {
  const auto& classes = plan.policy().classes;
  const auto level_name = [&](uint8_t level) {
    return level == classes[0].service_level ? "DEFAULT" : fmt::format("Level{}", level);
  };
  QosPolicyWriter writer(ports);
  std::multimap<int, std::pair<const sm::TrafficMatch*, uint8_t>> by_order;
  for (const sm::TrafficClass& each : classes) {
    writer.add_level(level_name(each.service_level), each.service_level);
    for (const sm::TrafficMatch& match : each.matches)
      by_order.emplace(match.order, std::pair(&match, each.service_level));
  }
  for (const auto& [order, rule] : by_order) writer.add_match(*rule.first, level_name(rule.second));
  for (const sm::Partition& partition : plan.policy().partitions) {
    if (!partition.service_level) continue;
    writer.add_match({.partitions = {partition.key}}, level_name(plan.service_level({.pkey = partition.key})));
  }
  return writer.text();
}

std::string qos_options(const sm::PolicyPlan& plan) {
  constexpr int kEntriesOfEveryPort = 8;
  const mad::Attribute table = sm::arbitration_table(plan.lanes(), sm::kMostTrafficClasses, kEntriesOfEveryPort);
  std::vector<std::string> entries;
  for (size_t entry = 0; table[entry + 1] != 0; entry += 2)
    entries.push_back(fmt::format("{}:{}", table[entry], table[entry + 1]));
  return fmt::format("qos_sl2vl {}\nqos_vlarb_high 0:0\nqos_vlarb_low {}\n", fmt::join(plan.lanes().lane_of_level, ","),
                     fmt::join(entries, ","));
}

}  // namespace weft::opensm
