#include "config/policy_config.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "base/text_file.h"
#include "config/group_values.h"
#include "config/partitions_file.h"

namespace weft::config {
namespace {

constexpr std::array<std::pair<std::string_view, uint16_t>, 4> kKnownServices = {
    {{"nvme", 4420}, {"iser", 3260}, {"nfs", 20049}, {"lustre", 987}}};

Role parse_role_name(const ConfigNode& place, std::string_view name) {
  for (const Role role : {Role::Compute, Role::Storage, Role::Management}) {
    if (lower_case(trimmed(name)) == to_string(role)) return role;
  }
  place.fail("the roles are compute, storage and management.");
}

sm::PortSet parse_port_set(const ConfigNode& node) {
  sm::PortSet ports;
  for (const ConfigNode& item : node.items()) {
    if (item.is_mapping()) {
      item.allow({"role"});
      for (const ConfigNode& role : item["role"].items()) ports.roles.insert(parse_role_name(role, role.text()));
    } else if (const std::string word = item.text(); lower_case(word).starts_with("role:")) {
      ports.roles.insert(parse_role_name(item, word.substr(5)));
    } else if (const auto keyword = parse_port_keyword(word)) {
      ports.keywords.insert(*keyword);
    } else {
      Selector one = item.selector();
      ports.selector.guids.merge(one.guids);
      for (std::string& pattern : one.patterns) ports.selector.patterns.push_back(std::move(pattern));
    }
  }
  return ports;
}

sm::GroupSettings parse_group_settings(const ConfigNode& node, sm::GroupSettings settings) {
  if (const auto mtu = node["mtu"]) {
    const auto bytes = mtu_bytes(parse_unsigned(mtu.text()).value_or(0));
    if (!bytes) mtu.fail(fmt::format("expected {}.", kMtuChoices));
    settings.mtu = *bytes;
  }
  if (const auto rate = node["rate_gbps"]) {
    const auto code = rate_code_of(parse_number(rate.text()).value_or(0));
    if (!code) rate.fail(fmt::format("expected one of {}.", rate_choices()));
    settings.rate = *code;
  }
  if (const auto value = node["sl"]) settings.service_level = value.integer(0, 15);
  if (const auto value = node["q_key"]) settings.q_key = value.integer(0, 0xFFFFFFFF);
  if (const auto value = node["tclass"]) settings.traffic_class = value.integer(0, 0xFF);
  if (const auto value = node["flow_label"]) settings.flow_label = value.integer(0, 0xFFFFF);
  if (const auto value = node["scope"]) settings.scope = value.integer(1, 15);
  return settings;
}

void parse_partition_groups(const ConfigNode& node, sm::Partition& partition) {
  if (const auto ipoib = node["ipoib"]; ipoib.is_mapping()) {
    ipoib.allow({"mtu", "rate_gbps", "sl", "q_key", "tclass", "flow_label", "scope"});
    partition.ipoib = parse_group_settings(ipoib, {});
  } else if (!ipoib || ipoib.flag()) {
    partition.ipoib.emplace();
  }
  for (const ConfigNode& item : node["groups"].items()) {
    item.allow({"mgid", "mtu", "rate_gbps", "sl", "q_key", "tclass", "flow_label", "scope"});
    const auto mgid = parse_mgid(item["mgid"].text());
    if (!mgid) item["mgid"].fail("expected a multicast GID, such as ff12:401b::1.");
    partition.groups.push_back({*mgid, parse_group_settings(item, group_defaults(*mgid, partition))});
    if (const std::string fault = group_fault(partition.groups.back(), partition); !fault.empty()) item.fail(fault);
  }
}

sm::Partition parse_partition(const std::string& name, const ConfigNode& node) {
  node.allow({"pkey", "full", "limited", "ipoib", "groups", "sl", "first_slot"});
  sm::Partition partition{.name = printable(name)};
  const bool is_default = lower_case(name) == "default";
  if (const auto key = node["pkey"]; key || !is_default) {
    partition.key = sm::partition_of(key.integer(1, 0xFFFF));
    if (has_unclear_base(key.text())) key.fail("write it with 0x if it is hex, or else without the leading zeros.");
    if (partition.key == 0) key.fail("0x8000 is not a valid P_Key. Use one from 0x0001 to 0x7ffe.");
    if (is_default && partition.key != sm::kDefaultPartition) key.fail("the default partition's key is 0x7fff.");
  }
  partition.members = rules_by_rank(parse_port_set(node["full"]), parse_port_set(node["limited"]));
  // An entry that sets only the default partition's MTU, say, must not cut every host off.
  if (partition.key == sm::kDefaultPartition && !node["full"] && !node["limited"]) {
    partition.members = sm::Partition::open_default().members;
  }
  if (const auto value = node["sl"]) partition.service_level = value.integer(0, 15);
  if (const auto value = node["first_slot"]) partition.first_slot = value.flag();
  parse_partition_groups(node, partition);
  return partition;
}

std::vector<sm::Partition> read_partitions_file(const ConfigNode& node) {
  const std::filesystem::path file = node.path();
  const Quoting quoting = is_public_file(file) ? Quoting::Words : Quoting::Nothing;
  return node.in_place([&] { return parse_partitions_file(read_text_file(file), file.string(), quoting); });
}

std::vector<sm::Partition> parse_partitions(const ConfigNode& root) {
  std::vector<sm::Partition> partitions;
  if (const auto file = root["partitions_file"]) partitions = read_partitions_file(file);
  size_t groups = 0;
  for (const sm::Partition& partition : partitions) groups += partition.groups.size();
  for (const auto& [name, node] : root["partitions"].entries()) {
    if (partitions.size() == sm::kMostPartitions)
      node.fail(fmt::format("more than {} partitions.", sm::kMostPartitions));
    sm::Partition partition = parse_partition(name, node);
    groups += partition.groups.size();
    if (groups > kMostConfiguredGroups) node.fail(fmt::format("more than {} multicast groups.", kMostConfiguredGroups));
    if (const auto other = std::ranges::find(partitions, partition.key, &sm::Partition::key);
        other != partitions.end()) {
      node.fail(fmt::format("partition '{}' already has the key {}. Give each partition its own, in one place.",
                            other->name, sm::pkey_text(partition.key)));
    }
    partitions.push_back(std::move(partition));
  }
  if (partitions.size() > 1 && std::ranges::count(partitions, sm::kDefaultPartition, &sm::Partition::key) == 0) {
    root["partitions"].fail(
        "these partitions do not keep their members apart while all ports can talk in the default partition, and "
        "nothing says whether they may. Add one of these lines under `partitions`:\n"
        "  default: {limited: [ALL]}   # Ports talk only within their own partitions, and to the manager.\n"
        "  default: {full: [ALL]}      # All ports can talk to each other in the default partition.");
  }
  return partitions;
}

/// "7" or "7-9".
sm::IdRange parse_id_range(const ConfigNode& node, uint64_t most) {
  const std::string text = node.text();
  const size_t dash = text.find('-');
  const auto first = parse_unsigned(trimmed(text.substr(0, dash)));
  const auto last = dash == std::string::npos ? first : parse_unsigned(trimmed(text.substr(dash + 1)));
  if (!first || !last || *first > *last || *last > most) {
    node.fail(fmt::format("expected a number up to {:#x}, or a range such as 7-9.", most));
  }
  return {*first, *last};
}

/// By the TCP port that it listens on through rdma_cm, or by the name of a service with a well-known one.
sm::IdRange parse_rdma_service(const ConfigNode& node) {
  const std::string name = lower_case(node.text());
  const auto* known = std::ranges::find(kKnownServices, name, &std::pair<std::string_view, uint16_t>::first);
  if (known != kKnownServices.end()) return {kRdmaCmServices + known->second, kRdmaCmServices + known->second};
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) == 0) {
    node.fail("expected nvme, iser, nfs, lustre, or the port that the service listens on.");
  }
  const sm::IdRange ports = parse_id_range(node, 0xFFFF);
  return {kRdmaCmServices + ports.first, kRdmaCmServices + ports.last};
}

sm::PKey parse_partition_reference(const ConfigNode& node, const std::vector<sm::Partition>& partitions) {
  const std::string word = node.text();
  const auto key = parse_unsigned(word);
  std::vector<std::string> names;
  for (const sm::Partition& partition : partitions) {
    if (lower_case(partition.name) == lower_case(word)) return partition.key;
    names.push_back(partition.name);
  }
  if (lower_case(word) == "default") return sm::kDefaultPartition;
  if (key && *key <= 0xFFFF && !has_unclear_base(word) && sm::partition_of(*key) != 0) return sm::partition_of(*key);
  node.fail("there is no such partition." + did_you_mean(word, names));
}

sm::TrafficMatch parse_traffic_match(const ConfigNode& node, const std::vector<sm::Partition>& partitions) {
  node.allow({"partition", "role", "service", "service_id", "qos_class", "ports", "from", "to", "order"});
  sm::TrafficMatch match{.either_end = parse_port_set(node["ports"]),
                         .sources = parse_port_set(node["from"]),
                         .destinations = parse_port_set(node["to"])};
  for (const auto& item : node["partition"].items())
    match.partitions.insert(parse_partition_reference(item, partitions));
  for (const auto& item : node["role"].items()) match.either_end.roles.insert(parse_role_name(item, item.text()));
  for (const auto& item : node["service"].items()) match.service_ids.push_back(parse_rdma_service(item));
  for (const auto& item : node["service_id"].items()) match.service_ids.push_back(parse_id_range(item, UINT64_MAX));
  for (const auto& item : node["qos_class"].items()) match.qos_classes.push_back(parse_id_range(item, 0xFFF));
  if (match == sm::TrafficMatch{}) node.fail("this would match all traffic. Name a partition, role, service or ports.");
  if (const auto order = node["order"]) match.order = static_cast<int>(order.integer(-1'000'000, 1'000'000));
  return match;
}

/// Levels that are not given are handed out in order, so that `default` has 0.
void assign_service_levels(std::vector<sm::TrafficClass>& classes, const std::vector<ConfigNode>& given) {
  std::map<int64_t, std::string> taken;
  for (size_t index = 0; index < classes.size(); ++index) {
    if (!given[index]) continue;
    classes[index].service_level = given[index].integer(0, 15);
    const auto [holder, added] = taken.emplace(classes[index].service_level, classes[index].name);
    if (!added) given[index].fail(fmt::format("class '{}' already has this service level.", holder->second));
  }
  for (size_t index = 0, level = 0; index < classes.size(); ++index) {
    if (given[index]) continue;
    while (taken.contains(static_cast<int64_t>(level))) ++level;
    classes[index].service_level = level++;
  }
}

std::vector<sm::TrafficClass> parse_traffic_classes(const ConfigNode& section,
                                                    const std::vector<sm::Partition>& partitions) {
  if (section.entries().empty()) return {};
  std::vector<sm::TrafficClass> classes{{.name = "default", .share = 0, .takes_rest = true}};
  std::vector<ConfigNode> levels(1);
  size_t matches = 0;
  int64_t shares = 0;
  for (const auto& [name, node] : section.entries()) {
    node.allow({"share", "sl", "match"});
    const bool is_default = lower_case(name) == "default";
    if (!is_default && !node["match"] && !node["sl"]) node.fail("no traffic would use this class. Give it a 'match'.");
    sm::TrafficClass& added = is_default ? classes[0] : classes.emplace_back(sm::TrafficClass{printable(name)});
    (is_default ? levels[0] : levels.emplace_back()) = node["sl"];
    added.share = node["share"].integer(1, 10000);
    shares += added.share;
    for (const auto& item : node["match"].items()) added.matches.push_back(parse_traffic_match(item, partitions));
    matches += added.matches.size();
    if (classes.size() > sm::kMostTrafficClasses || matches > sm::kMostTrafficMatches) {
      node.fail(fmt::format("there may be {} classes, counting 'default', with {} matches in all.",
                            sm::kMostTrafficClasses, sm::kMostTrafficMatches));
    }
  }
  if (classes[0].share == 0) {
    if (shares >= 100) section.fail("the shares leave nothing of 100 for other traffic. Add 'default' with a share.");
    classes[0].share = 100 - shares;
  }
  assign_service_levels(classes, levels);
  return classes;
}

void refuse_empty_partitions_file(const Config& config) {
  const ConfigNode file = config.source["partitions_file"];
  if (!file || partitions_file_defines_some(config)) return;
  file.fail(
      fmt::format("{} is empty now. If its partitions are meant to go, remove this setting, or write "
                  "'Default=0x7fff, ipoib : ALL=full ;' in the file.",
                  file.text()));
}

}  // namespace

std::vector<sm::MemberRule> rules_by_rank(const sm::PortSet& full, const sm::PortSet& limited) {
  const auto ranks = [](const sm::PortSet& ports) {
    std::array<sm::PortSet, 6> parts;
    for (const sm::PortKeyword keyword : ports.keywords) {
      parts[keyword == sm::PortKeyword::All ? 0 : keyword == sm::PortKeyword::Self ? 4 : 1].keywords.insert(keyword);
    }
    parts[2].roles = ports.roles;
    parts[3].selector.patterns = ports.selector.patterns;
    parts[5].selector.guids = ports.selector.guids;
    return parts;
  };
  const auto full_parts = ranks(full);
  const auto limited_parts = ranks(limited);
  std::vector<sm::MemberRule> rules;
  for (size_t rank = 0; rank < full_parts.size(); ++rank) {
    if (!limited_parts[rank].empty()) rules.push_back({limited_parts[rank], sm::Membership::Limited});
    if (!full_parts[rank].empty()) rules.push_back({full_parts[rank], sm::Membership::Full});
  }
  return rules;
}

sm::Policy parse_policy(const ConfigNode& root) {
  sm::Policy policy{.partitions = parse_partitions(root)};
  if (const auto enforce = root["enforce_partitions"]) policy.enforce = enforce.flag();
  root["qos"].allow({"classes"});
  policy.classes = parse_traffic_classes(root["qos"]["classes"], policy.partitions);
  return policy;
}

bool partitions_file_defines_some(const Config& config) {
  return config.manager.policy.partitions.size() > config.source["partitions"].entries().size();
}

void check_policy_start(const sm::Protection& last, const Config& next) {
  if (!next.source && last.partitions_or_keys) {
    throw Error(
        "This subnet has had partitions or M_Keys, which a start without any settings would take away. Name the "
        "configuration with --config. If they are meant to go, write {} in that file.");
  }
  if (last.partitions_file || (last.partitions_of_unknown_source && next.manager.policy.partitions.empty()))
    refuse_empty_partitions_file(next);
}

void check_policy_reload(const Config& running, const Config& next) {
  if (!next.source && running.manager.has_partitions_or_keys())
    throw Error("The file has only comments now. If the partitions and M_Keys are meant to go, write {} in it.");
  if (partitions_file_defines_some(running)) refuse_empty_partitions_file(next);
}

}  // namespace weft::config
