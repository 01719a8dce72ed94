#include "api/remote/ufm.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <tuple>

#include "api/tenants/reports.h"
#include "base/quantities.h"
#include "base/version.h"
#include "config/group_values.h"
#include "fabric/host_list.h"
#include "fabric/servers.h"
#include "sm/policy/policy_plan.h"

namespace weft::api {
namespace {

using UfmJson = nlohmann::json;
using OrderKind = sm::TenantOrder::Kind;

/// One client fails on any other rate, in any partition.
constexpr std::array kUfmRates{2.5, 5.,  10.,  14.,  20.,  25.,  30.,  40., 56.,
                               60., 80., 100., 112., 120., 168., 200., 300.};
constexpr std::string_view kPkeysPath = "/resources/pkeys";

// Requests.

/// Fields that it does not know are ignored, as UFM's clients expect.
class UfmBody {
 public:
  explicit UfmBody(const std::string& text) {
    const auto shallow = [](int depth, UfmJson::parse_event_t, UfmJson&) {
      if (depth > 4) throw Error("The body is nested too deeply.");
      return false;
    };
    // This pass keeps nothing, since with a callback the library searches a list again for each object added to it.
    std::ignore = UfmJson::parse(text, shallow, false);
    body_ = UfmJson::parse(text, nullptr, false);
    if (!body_.is_object()) throw Error("The body must be a JSON object.");
  }

  bool has(const char* name) const { return body_.contains(name) && !body_[name].is_null(); }

  /// Clients send numbers and flags both bare and in quotes.
  std::string text(const char* name) const {
    if (!has(name)) throw Error(fmt::format("'{}' is missing.", name));
    return scalar(body_[name], name);
  }

  bool flag(const char* name, bool fallback) const {
    const auto value = has(name) ? parse_flag(lower_case(text(name))) : fallback;
    if (!value) throw Error(fmt::format("'{}' must be true or false.", name));
    return *value;
  }

  std::vector<std::string> list(const char* name) const {
    if (!has(name) || !body_[name].is_array()) throw Error(fmt::format("'{}' must be a list.", name));
    std::vector<std::string> items;
    for (const UfmJson& item : body_[name]) {
      if (!item.is_string()) throw Error(fmt::format("'{}' must be a list of strings.", name));
      items.push_back(item.get<std::string>());
    }
    return items;
  }

 private:
  static std::string scalar(const UfmJson& value, const char* name) {
    if (value.is_structured()) throw Error(fmt::format("'{}' must be a single value.", name));
    return value.is_string() ? value.get<std::string>() : value.dump();
  }

  UfmJson body_;
};

sm::TenantOrder ufm_order(OrderKind kind, std::string_view key_text) {
  const sm::PKey key = parse_tenant_key(key_text);
  return {.kind = kind,
          .tenant = sm::pkey_text(key),
          .settings = sm::Tenant{.name = fmt::format("api_pkey_{:#x}", key),
                                 .key = key,
                                 .rate = config::rate_code_of(kUfmRates.front()).value_or(0),
                                 .transient = true},
          .missing_is_done = kind == OrderKind::Remove};
}

template <class Texts>
void add_ufm_guids(const Texts& texts, sm::TenantOrder& order) {
  for (const std::string_view text : texts) {
    const auto guid = parse_guid(text);
    if (!guid) throw Error(fmt::format("'{}' is not a GUID.", printable(text.substr(0, 40))));
    order.ports.push_back({*guid});
  }
}

sm::TenantOrder ufm_grant(OrderKind kind, const UfmBody& body) {
  sm::TenantOrder order = ufm_order(kind, body.text("pkey"));
  if (order.settings) order.settings->ipoib = body.flag("ip_over_ib", true);
  if (kind == OrderKind::Create) return order.tenant = order.settings.value_or(sm::Tenant{}).name, order;
  add_ufm_guids(body.list("guids"), order);
  const std::vector<std::string> memberships =
      body.has("memberships")
          ? body.list("memberships")
          : std::vector(order.ports.size(), body.has("membership") ? body.text("membership") : "full");
  if (memberships.size() != order.ports.size()) throw Error("'memberships' must have one item for each GUID.");
  const bool first_slot = body.flag("index0", false);
  for (size_t index = 0; index < memberships.size(); ++index) {
    const std::string word = lower_case(memberships[index]);
    if (word != "full" && word != "limited") throw Error("A membership is full or limited.");
    order.ports[index].limited = word == "limited";
    order.ports[index].first_slot = first_slot;
  }
  return order;
}

sm::TenantOrder ufm_qos(const UfmBody& body) {
  sm::TenantOrder order = ufm_order(OrderKind::Configure, body.text("pkey"));
  const auto number = [&](const char* name) { return parse_number(body.text(name)).value_or(-1); };
  const double mtu = number("mtu_limit"), level = number("service_level"), rate = number("rate_limit");
  if (mtu != 2 && mtu != 4) throw Error("'mtu_limit' must be 2 or 4.");
  if (!(level >= 0 && level <= 15) || level != static_cast<int>(level)) throw Error("'service_level' must be 0 to 15.");
  const auto code = std::ranges::count(kUfmRates, rate) != 0 ? config::rate_code_of(rate) : std::nullopt;
  if (!code) throw Error(fmt::format("'rate_limit' must be one of {}.", fmt::join(kUfmRates, ", ")));
  sm::Tenant settings = order.settings.value_or(sm::Tenant{});
  settings.mtu = mtu == 2 ? 2048 : 4096;
  settings.rate = *code;
  settings.service_level = static_cast<uint8_t>(level);
  order.settings = settings;
  return order;
}

/// `rest` follows "/resources/pkeys".
std::optional<sm::TenantOrder> ufm_pkey_order(const http::Request& request, std::string_view rest) {
  const std::string& method = request.method;
  if (method == "POST" && rest.empty()) return ufm_grant(OrderKind::Add, UfmBody(request.body));
  if (method == "POST" && rest == "/add") return ufm_grant(OrderKind::Create, UfmBody(request.body));
  if (method == "PUT" && rest.empty()) return ufm_grant(OrderKind::Replace, UfmBody(request.body));
  if (method == "PUT" && rest == "/qos_conf") return ufm_qos(UfmBody(request.body));
  if (method != "DELETE" || rest.empty()) return std::nullopt;
  constexpr std::string_view kGuids = "/guids/";
  const size_t guids = rest.find(kGuids, 1);
  if (guids == std::string_view::npos) return ufm_order(OrderKind::Delete, rest.substr(1));
  sm::TenantOrder order = ufm_order(OrderKind::Remove, rest.substr(1, guids - 1));
  // Some HTTP libraries escape the commas.
  const std::string list =
      Arguments::from_query(fmt::format("guids={}", rest.substr(guids + kGuids.size()))).text("guids");
  if (rest.find('&') != std::string_view::npos) throw Error("Give the GUIDs with commas between them.");
  add_ufm_guids(split_host_list(list), order);
  return order;
}

// Replies.

std::string bare_guid(Guid guid) { return fmt::format("{:016x}", raw(guid)); }

/// Clients judge a fabric by whether a key is 0 or 1, and learn no more than that.
std::string key_stand_in(uint64_t key) { return fmt::format("{:#018x}", key <= 1 ? key : ~uint64_t{0}); }

UfmJson ufm_settings(const sm::Settings& settings) {
  return {{"subnet_prefix", fmt::format("{:#018x}", settings.subnet_prefix)},
          {"m_key", key_stand_in(settings.keys.current == sm::KeySource{} ? 0 : 2)},
          {"sm_key", key_stand_in(settings.sm_key)},
          {"sa_key", key_stand_in(settings.administration.key)},
          {"m_key_per_port", !settings.keys.current.secret.empty()}};
}

UfmJson ufm_ports(const Fabric& fabric) {
  constexpr std::array kStates{"Down", "Down", "Initialize", "Armed", "Active"};
  UfmJson ports = UfmJson::array();
  for (const PortRef endpoint : fabric.endpoints()) {
    const Node& node = fabric.node(endpoint.node);
    if (node.kind != NodeKind::Adapter || node.is_aggregation_node()) continue;
    const Port& port = fabric.port(endpoint);
    const std::string_view server = server_name(node);
    ports.push_back(
        {{"guid", bare_guid(port.guid)},
         {"name", fmt::format("{}_{}", bare_guid(port.guid), raw(port.number))},
         {"systemID", bare_guid(node.system_guid != Guid{} ? node.system_guid : node.guid)},
         {"dname", fmt::format("{}/{}", node.description.substr(node.description.find(' ') + 1), raw(port.number))},
         {"system_name", server.empty() ? node.description : std::string(server)},
         {"physical_state", port.state == PortState::Down ? "Polling" : "Link Up"},
         {"logical_state", kStates.at(raw(port.state))},
         {"lid", raw(port.lid)}});
  }
  return ports;
}

/// Whether a host that no rule names is a full member.
bool admits_any_host_fully(const sm::Partition& partition) {
  bool full = false;
  for (const sm::MemberRule& rule : partition.members) {
    if (rule.ports.keywords.contains(sm::PortKeyword::All) || rule.ports.keywords.contains(sm::PortKeyword::Adapters))
      full = rule.membership == sm::Membership::Full;
  }
  return full;
}

UfmJson ufm_partition(const sm::Partition& partition, const UfmRequest& request, const sm::Tenant* tenant) {
  const bool is_default = partition.key == sm::kDefaultPartition;
  UfmJson entry{{"partition", is_default ? "management" : partition.name}, {"ip_over_ib", partition.ipoib.has_value()}};
  if (is_default) entry["membership"] = admits_any_host_fully(partition) ? "full" : "limited";
  if (request.with_guids) entry["guids"] = UfmJson::array();
  if (!request.with_qos) return entry;
  const sm::GroupSettings group =
      tenant != nullptr ? sm::GroupSettings{tenant->mtu, tenant->rate} : partition.ipoib.value_or(sm::GroupSettings{});
  const double rate =
      *(std::upper_bound(kUfmRates.begin() + 1, kUfmRates.end(), config::gbps_of_rate_code(group.rate)) - 1);
  entry["qos_conf"] = {{"mtu_limit", group.mtu == 4096 ? 4 : 2},
                       {"service_level", partition.service_level.value_or(0)},
                       {"rate_limit", rate == kUfmRates.front() ? UfmJson(rate) : UfmJson(static_cast<int>(rate))}};
  return entry;
}

UfmJson ufm_partitions(const UfmRequest& request, const sm::Snapshot& snapshot, const sm::Tenants& tenants,
                       const sm::Settings& settings) {
  std::vector<sm::Partition> partitions = tenants.with_partitions(settings.policy).partitions;
  if (std::ranges::count(partitions, sm::kDefaultPartition, &sm::Partition::key) == 0)
    partitions.push_back(sm::Partition::open_default());
  std::map<sm::PKey, UfmJson> entries;
  for (const sm::Partition& partition : partitions) {
    if (request.key == 0 || request.key == partition.key)
      entries[partition.key] = ufm_partition(partition, request, tenants.find(partition.key));
  }
  const auto add_member = [&](Guid guid, sm::PKey key, bool first_slot) {
    const auto entry = entries.find(sm::partition_of(key));
    if (entry == entries.end()) return;
    entry->second["guids"].push_back({{"guid", bare_guid(guid)},
                                      {"index0", first_slot},
                                      {"membership", (key & sm::kFullMember) != 0 ? "full" : "limited"}});
  };
  if (request.with_guids) {
    tenants.for_each_port([&](Guid guid, const sm::TenantPort& port) {
      for (const sm::TenantGrant& grant : port.grants) add_member(guid, grant.pkey(), grant.first_slot);
    });
    // The file's partitions have patterns, so their members are those that are on the fabric.
    const Fabric& fabric = *snapshot.fabric;
    const auto plan = snapshot.policy ? snapshot.policy
                                      : sm::plan_policy(settings.policy, settings.routing.roles, snapshot.fabric, {},
                                                        nullptr, nullptr, snapshot.tenants);
    for (const PortRef host : std::span(fabric.endpoints()).subspan(fabric.switch_count())) {
      for (const sm::PKey key : plan->pkeys(host)) {
        if (tenants.find(key) != nullptr || (plan->tenants() && plan->tenants()->find(key) != nullptr)) continue;
        add_member(fabric.port(host).guid, key, plan->find_partition(key)->first_slot);
      }
    }
  }
  if (request.kind == UfmRequest::Kind::Partition) return entries.empty() ? UfmJson::object() : entries.begin()->second;
  UfmJson all = UfmJson::object();
  for (auto& [key, entry] : entries) all[fmt::format("{:#x}", key)] = std::move(entry);
  return all;
}

}  // namespace

bool is_ufm_path(std::string_view path) { return path.starts_with("/ufmRest/") || path.starts_with("/ufmRestV3/"); }

UfmRequest parse_ufm_request(const http::Request& request) {
  using Kind = UfmRequest::Kind;
  if (!is_ufm_path(request.path)) return {};
  if (request.arguments.has("dry_run")) throw Error("UFM's routes have no dry run. Those under /v1/tenant do.");
  std::string_view path = std::string_view(request.path).substr(request.path.find('/', 1));
  while (path.ends_with('/')) path.remove_suffix(1);
  const bool about_pkeys = path == kPkeysPath || (path.starts_with(kPkeysPath) && path[kPkeysPath.size()] == '/');
  const std::string_view rest = about_pkeys ? path.substr(kPkeysPath.size()) : "";
  if (request.method == "GET") {
    if (path == "/app/ufm_version") return {Kind::Version};
    if (path == "/app/smconf") return {Kind::Settings};
    if (path == "/resources/ports") return {Kind::Ports};
    if (!about_pkeys) return {};
    return {rest.empty() ? Kind::Partitions : Kind::Partition,
            rest.empty() ? sm::PKey{0} : parse_tenant_key(rest.substr(1)), request.arguments.flag("guids_data"),
            request.arguments.flag("qos_conf")};
  }
  std::optional<sm::TenantOrder> order = about_pkeys ? ufm_pkey_order(request, rest) : std::nullopt;
  if (request.method == "POST" && path == "/actions/remove_guids_from_pkey") {
    const UfmBody body(request.body);
    add_ufm_guids(body.list("guids"), order.emplace(ufm_order(OrderKind::Remove, body.text("pkey"))));
  }
  return order ? UfmRequest{.kind = Kind::Order, .order = std::move(*order)} : UfmRequest{};
}

std::string answer_ufm_query(const UfmRequest& request, const sm::Snapshot* snapshot, const sm::Tenants& tenants,
                             const sm::Settings& settings) {
  using Kind = UfmRequest::Kind;
  const UfmJson reply = request.kind == Kind::Version
                            ? UfmJson{{"ufm_release_version", fmt::format("weft-{}", version())}}
                        : request.kind == Kind::Settings ? ufm_settings(settings)
                        : request.kind == Kind::Ports    ? ufm_ports(*snapshot->fabric)
                                                         : ufm_partitions(request, *snapshot, tenants, settings);
  return reply.dump(-1, ' ', false, UfmJson::error_handler_t::replace);
}

}  // namespace weft::api
