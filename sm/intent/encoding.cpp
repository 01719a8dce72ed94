#include "sm/intent/encoding.h"

#include <openssl/sha.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/algorithm/hex.hpp>
#include <boost/endian/conversion.hpp>
#include <nlohmann/json.hpp>

#include "base/stored_json.h"

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& to, const std::optional<Value>& value) { to = value ? json(*value) : json(); }
  static void from_json(const json& from, std::optional<Value>& value) {
    value = from.is_null() ? std::nullopt : std::optional(from.get<Value>());
  }
};

#define WEFT_STORED NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT

namespace weft {
WEFT_STORED(PortKey, node, port)
WEFT_STORED(Selector, patterns, guids)
WEFT_STORED(Roles, compute, storage, management)
}  // namespace weft

namespace weft::sm::sa {
WEFT_STORED(Settings, key, groups_per_port, services_per_port, subscriptions_per_port)
}  // namespace weft::sm::sa

namespace weft::sm {

WEFT_STORED(PortSet, selector, keywords, roles)
WEFT_STORED(MemberRule, ports, membership)
WEFT_STORED(GroupSettings, mtu, rate, service_level, q_key, traffic_class, flow_label, scope)
WEFT_STORED(ConfiguredGroup, mgid, settings)
WEFT_STORED(Partition, name, key, members, first_slot, service_level, ipoib, groups)
WEFT_STORED(IdRange, first, last)
WEFT_STORED(TrafficMatch, partitions, service_ids, qos_classes, either_end, sources, destinations, order)
WEFT_STORED(TrafficClass, name, share, service_level, matches, takes_rest)
WEFT_STORED(Policy, partitions, classes, enforce)
WEFT_STORED(Tenant, name, key, id, ipoib, mtu, rate, service_level, transient)
WEFT_STORED(TenantGrant, key, id, standing, first_slot)
WEFT_STORED(TenantPort, server, grants, left)
WEFT_STORED(Place::Cable, port, far)
WEFT_STORED(Place, port, name, far, far_name, cables)

// A secret may be any bytes, and JSON holds only UTF-8.
inline void to_json(nlohmann::json& to, const KeySource& source) {
  to = {{"key", source.key}, {"secret", boost::algorithm::hex(source.secret)}};
}

inline void from_json(const nlohmann::json& from, KeySource& source) {
  source = {from.at("key").get<uint64_t>(), boost::algorithm::unhex(from.at("secret").get<std::string>())};
}

WEFT_STORED(KeySettings, current, previous, lease_seconds, protection_level)

namespace {

struct StoredOrder {
  bool standing = true;
  std::string words, by, content;
  int64_t time_ns = 0;
  std::map<Guid, uint64_t> versions;
};
WEFT_STORED(StoredOrder, standing, words, by, content, time_ns, versions)

struct StoredQuarantine {
  std::string stage;
  int strikes = 0;
  std::string evidence;
};
WEFT_STORED(StoredQuarantine, stage, strikes, evidence)

struct StoredJob {
  std::string id;
  std::vector<std::string> servers;
  std::vector<std::tuple<Guid, uint32_t, uint16_t, bool>> ports;
  int64_t started_ns = 0, expires_ns = 0;
  uint64_t asked = 0;
};
WEFT_STORED(StoredJob, id, servers, ports, started_ns, expires_ns, asked)

struct StoredJobRoutes {
  std::vector<std::tuple<Guid, Lid, uint8_t, uint8_t>> moves;
  std::string refusal;
};
WEFT_STORED(StoredJobRoutes, moves, refusal)

struct SubnetSettings {
  Policy policy;
  Roles roles;
  std::map<Guid, std::string> node_names;
  std::string engine = routing::Options{}.engine;
  bool allow_unsafe_routes = false;
  Selector roots;
  uint64_t subnet_prefix = 0;
  uint8_t lmc = 0;
  KeySettings keys;
  sa::Settings administration;
};
WEFT_STORED(SubnetSettings, policy, roles, node_names, engine, allow_unsafe_routes, roots, subnet_prefix, lmc, keys,
            administration)

std::string stored_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// The planners index tables by these values, so a peer's mistake must not reach them.
bool within_limits(const SubnetSettings& settings) {
  constexpr int kMostLevel = 15, kMostLmc = 7, kMostProtection = 3;
  const auto sound_group = [](const GroupSettings& group) { return group.service_level.value_or(0) <= kMostLevel; };
  std::set<PKey> keys;
  const auto sound_partition = [&](const Partition& partition) {
    return partition.key != 0 && partition.key <= kDefaultPartition && keys.insert(partition.key).second &&
           partition.service_level.value_or(0) <= kMostLevel &&
           sound_group(partition.ipoib.value_or(GroupSettings{})) &&
           std::ranges::all_of(partition.groups, sound_group, &ConfiguredGroup::settings);
  };
  const auto sound_class = [](const TrafficClass& each) { return each.service_level <= kMostLevel && each.share > 0; };
  const Policy& policy = settings.policy;
  return policy.partitions.size() <= kMostPartitions && std::ranges::all_of(policy.partitions, sound_partition) &&
         policy.classes.size() <= kMostTrafficClasses && std::ranges::all_of(policy.classes, sound_class) &&
         settings.lmc <= kMostLmc && settings.keys.protection_level <= kMostProtection;
}

template <class Test>
bool any_port_set(const Policy& policy, Test test) {
  const auto in_partition = [&](const Partition& partition) {
    return std::ranges::any_of(partition.members, test, &MemberRule::ports);
  };
  const auto in_class = [&](const TrafficClass& each) {
    return std::ranges::any_of(each.matches, [&](const TrafficMatch& match) {
      return test(match.either_end) || test(match.sources) || test(match.destinations);
    });
  };
  return std::ranges::any_of(policy.partitions, in_partition) || std::ranges::any_of(policy.classes, in_class);
}

}  // namespace

std::string encode_order(const Order& order) {
  return stored_text(StoredOrder{order.standing, order.words, order.by, order.content,
                                 Duration(order.time.time_since_epoch()).count(), order.versions});
}

std::optional<Order> decode_order(std::string_view text) {
  constexpr int64_t kLatestTime = int64_t{1} << 62;  // The next order must still fit.
  const auto stored = stored_value<StoredOrder>(text);
  if (!stored || stored->versions.empty() || stored->time_ns < 0 || stored->time_ns > kLatestTime) return std::nullopt;
  return Order{stored->standing,
               printable(stored->words),
               printable(stored->by),
               stored->content,
               WallTime(Duration(stored->time_ns)),
               stored->versions};
}

std::string encode_place(const Place& place) { return stored_text(place); }

std::optional<Place> decode_place(std::string_view text) {
  std::optional<Place> place = stored_value<Place>(text);
  if (!place) return std::nullopt;
  place->name = printable(place->name);
  place->far_name = printable(place->far_name);
  return place;
}

bool is_tenant_name(std::string_view name) {
  return !name.empty() && name.size() <= kMostTenantNameBytes && printable(name) == name &&
         !lower_case(name).starts_with("0x");
}

std::string encode_tenant(const Tenant& tenant) { return stored_text(tenant); }

std::optional<Tenant> decode_tenant(std::string_view text) {
  std::optional<Tenant> tenant = stored_value<Tenant>(text);
  const bool sound = tenant && is_tenant_name(tenant->name) && tenant->key != 0 && tenant->key < kDefaultPartition &&
                     tenant->service_level <= 15 && std::has_single_bit(tenant->mtu) && tenant->mtu >= 256 &&
                     tenant->mtu <= 4096;
  return sound ? tenant : std::nullopt;
}

std::string encode_tenant_port(const TenantPort& port) { return stored_text(port); }

std::optional<TenantPort> decode_tenant_port(std::string_view text) {
  std::optional<TenantPort> port = stored_value<TenantPort>(text);
  if (!port || port->grants.size() > kMostTenantsOfAPort) return std::nullopt;
  const auto count = [&](Standing standing) {
    return std::ranges::count(port->grants, standing, &TenantGrant::standing);
  };
  const auto unsound = [](const TenantGrant& grant) { return grant.key >= kDefaultPartition; };
  const auto members = count(Standing::Member), size = std::ssize(port->grants);
  if (members > 1 || (count(Standing::Shared) != size && members + count(Standing::Limited) != size) ||
      std::ranges::any_of(port->grants, unsound) ||
      std::ranges::adjacent_find(port->grants, std::greater_equal{}, &TenantGrant::key) != port->grants.end()) {
    return std::nullopt;
  }
  port->server = printable(port->server);
  port->left &= port->grants.empty();
  return port;
}

std::string encode_job(const Job& job) {
  StoredJob stored{job.id, job.servers, {}, job.serial(), job.expires.time_since_epoch().count(), job.asked};
  for (const JobPort& port : job.ports) stored.ports.emplace_back(port.guid, port.server, port.rail, port.shared);
  return stored_text(stored);
}

std::optional<Job> decode_job(std::string_view text) {
  const std::optional<StoredJob> stored = stored_value<StoredJob>(text);
  if (!stored || !is_job_id(stored->id) || stored->started_ns < 0 || stored->expires_ns < stored->started_ns ||
      stored->started_ns > INT64_MAX - 2 * kLongestJobLife.count()) {
    return std::nullopt;
  }
  Job job{.id = stored->id,
          .started = WallTime(Duration(stored->started_ns)),
          .expires = WallTime(Duration(stored->expires_ns)),
          .asked = stored->asked};
  for (const std::string& server : stored->servers) job.servers.push_back(printable(server));
  std::set<Guid> seen;
  for (const auto& [guid, server, rail, shared] : stored->ports) {
    if (server >= job.servers.size() || !seen.insert(guid).second) return std::nullopt;
    job.ports.push_back({guid, server, rail, shared});
  }
  return std::ranges::is_sorted(job.ports, {}, &JobPort::server) ? std::optional(std::move(job)) : std::nullopt;
}

std::string encode_job_routes(const JobRoutes& routes) {
  StoredJobRoutes stored{.refusal = routes.refusal};
  for (const routing::JobMove& move : routes.moves) stored.moves.emplace_back(move.at, move.lid, move.from, move.to);
  return stored_text(stored);
}

std::optional<JobRoutes> decode_job_routes(std::string_view text) {
  const std::optional<StoredJobRoutes> stored = stored_value<StoredJobRoutes>(text);
  if (!stored) return std::nullopt;
  JobRoutes routes{.refusal = printable(stored->refusal)};
  for (const auto& [at, lid, from, to] : stored->moves) {
    if (!is_unicast(lid)) return std::nullopt;
    routes.moves.push_back({at, lid, from, to});
  }
  return routes;
}

std::string encode_quarantine(const Quarantine& quarantine) {
  nlohmann::json fields = quarantine.place;
  fields.update(
      {{"stage", name_of(quarantine.stage)}, {"strikes", quarantine.strikes}, {"evidence", quarantine.evidence}});
  return stored_text(fields);
}

std::optional<Quarantine> decode_quarantine(std::string_view text) {
  const auto place = decode_place(text);
  const auto stored = stored_value<StoredQuarantine>(text);
  const auto stage = stored ? enum_named<QuarantineStage>(stored->stage) : std::nullopt;
  if (!place || !stage) return std::nullopt;
  return Quarantine{*place, *stage, std::clamp(stored->strikes, 0, 1'000'000), printable(stored->evidence)};
}

std::string encode_key_source(const KeySource& source) { return stored_text(source); }
std::optional<KeySource> decode_key_source(std::string_view text) { return stored_value<KeySource>(text); }

std::string encode_subnet_settings(const Settings& settings) {
  const routing::Options& routing = settings.routing;
  return stored_text(SubnetSettings{settings.policy, routing.roles, settings.node_names, routing.engine,
                                    routing.allow_unsafe_routes, routing.roots, settings.subnet_prefix, settings.lmc,
                                    settings.keys, settings.administration});
}

std::optional<Settings> decode_subnet_settings(std::string_view text, Settings own) {
  std::optional<SubnetSettings> shared = stored_value<SubnetSettings>(text);
  if (!shared || !within_limits(*shared)) return std::nullopt;
  own.policy = std::move(shared->policy);
  own.node_names = std::move(shared->node_names);
  own.routing.roles = std::move(shared->roles);
  own.routing.engine = std::move(shared->engine);
  own.routing.allow_unsafe_routes = shared->allow_unsafe_routes;
  own.routing.roots = std::move(shared->roots);
  own.subnet_prefix = shared->subnet_prefix;
  own.lmc = shared->lmc;
  own.keys = std::move(shared->keys);
  own.administration = shared->administration;
  return own;
}

uint64_t roots_and_roles_digest(const routing::Options& options) {
  return digest_of(stored_text(options.roots) + stored_text(options.roles));
}

uint64_t policy_digest(const Settings& settings) {
  const auto uses_roles = [](const PortSet& set) { return !set.roles.empty(); };
  const auto uses_names = [](const PortSet& set) { return !set.selector.patterns.empty(); };
  const bool by_role = any_port_set(settings.policy, uses_roles);
  const bool by_name = any_port_set(settings.policy, uses_names);
  SubnetSettings deciding{.policy = settings.policy};
  std::ranges::sort(deciding.policy.partitions, {}, &Partition::key);
  if (by_role) deciding.roles = settings.routing.roles;
  if (by_role || by_name) deciding.node_names = settings.node_names;
  const uint64_t whole = digest_of(stored_text(deciding));
  deciding.policy.classes.clear();
  const auto in_partitions = [&](auto test) { return any_port_set(deciding.policy, test); };
  if (!in_partitions(uses_roles)) deciding.roles = {};
  if (!in_partitions(uses_roles) && !in_partitions(uses_names)) deciding.node_names.clear();
  return (digest_of(stored_text(deciding)) & kPartitionsHalf) | (whole & ~kPartitionsHalf);
}

uint64_t digest_of(std::string_view text) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  SHA256(reinterpret_cast<const unsigned char*>(text.data()), text.size(), digest.data());
  return boost::endian::load_big_u64(digest.data());
}

}  // namespace weft::sm
