#include "sm/tenants/decision.h"

#include <fmt/format.h>

#include <algorithm>

#include "fabric/host_list.h"
#include "sm/intent/encoding.h"
#include "sm/model/reporter.h"

namespace weft::sm {
namespace {

/// The keys that Weft chooses lie above those that people and provisioning systems mostly count up from.
constexpr PKey kFirstChosenKey = 0x4000;

class TenantDecider {
 public:
  TenantDecider(const TenantOrder& order, TenantBook& book, PortNames& names, const Settings& settings)
      : order_(order), book_(book), tenants_(book.current()), names_(names), settings_(settings) {}

  TenantDecision decide() {
    const bool leaving = is(Kind::Remove) || is(Kind::Unshare) || is(Kind::Delete);
    if (!leaving) require_keys();
    if (is(Kind::Succeed)) {
      succeed();
    } else if (find_tenant()) {
      name_ports(leaving);
      change_ports();
    }
    delete_emptied_tenants();
    check_limits();
    describe();
    mark_ports_that_leave();
    return std::move(decision_);
  }

 private:
  using Kind = TenantOrder::Kind;
  using Failure = TenantResult::Failure;

  bool is(Kind kind) const { return order_.kind == kind; }
  TenantChange& change() { return decision_.change; }
  [[noreturn]] static void refuse(const std::string& why) { throw TenantRefusal(Failure::Refused, why); }

  void require_keys() const {
    if (settings_.keys.protect()) return;
    if (settings_.keys.current != KeySource{}) {
      refuse(
          "With keys.protection_level 0 any host can read its M_Key, and give itself any P_Key. Set the level to 1 "
          "or more, and run `weft reload`.");
    }
    refuse(
        "Tenants need M_Keys, or any host could give itself any P_Key. Make a secret with `(umask 077; openssl rand "
        "-hex 32 > /etc/weft/m_key.secret)`, add `keys: {secret_file: /etc/weft/m_key.secret}` to the configuration "
        "of every manager, and run `weft reload`.");
  }

  const Partition* configured(PKey key) const {
    const auto& partitions = settings_.policy.partitions;
    const auto found = std::ranges::find(partitions, key, &Partition::key);
    return found == partitions.end() ? nullptr : &*found;
  }

  void refuse_configured_key(PKey key) const {
    if (key == kDefaultPartition) refuse("0x7fff is the key of the default partition, which is no tenant.");
    if (const Partition* partition = configured(key)) {
      refuse(fmt::format("{} is the key of the partition '{}', which only the configuration file can change.",
                         pkey_text(key), partition->name));
    }
  }

  /// False if there is none, and so nothing to do.
  bool find_tenant() {
    if (const Tenant* found =
            is(Kind::Create) && order_.tenant.starts_with("0x") ? nullptr : tenants_->find(order_.tenant)) {
      tenant_ = *found;
      if (is(Kind::Create) && order_.settings && order_.settings->key != 0 && order_.settings->key != found->key)
        refuse(fmt::format("The tenant '{}' exists, with the key {}.", found->name, pkey_text(found->key)));
      if (is(Kind::Configure)) configure();
      if (is(Kind::Delete)) change().deleted.push_back(tenant_);
      return true;
    }
    if (is(Kind::Create) || ((is(Kind::Add) || is(Kind::Replace)) && order_.settings)) return create(), true;
    tenant_.name = printable(order_.tenant.substr(0, kMostTenantNameBytes));
    if (order_.settings) refuse_configured_key(order_.settings->key);
    if (is(Kind::Delete) || order_.missing_is_done) {
      // They may still hold the key, if this repeats an order that was not enforced.
      for (const TenantOrder::Port& port : order_.ports) names_.add_guid(port.guid, named_);
      return false;
    }
    std::vector<std::string> known;
    for (const auto& [key, tenant] : tenants_->all()) known.push_back(tenant.name);
    throw TenantRefusal(Failure::Unknown, fmt::format("There is no tenant '{}'.{} `weft tenant list` lists them.",
                                                      tenant_.name, did_you_mean(tenant_.name, known)));
  }

  void create() {
    tenant_ = order_.settings.value_or(Tenant{});
    if (is(Kind::Create)) tenant_.name = order_.tenant;
    const std::string& name = tenant_.name;
    if (!is_tenant_name(name)) {
      throw Error(
          fmt::format("A tenant's name is 1 to {} bytes of printable text, with no blank at either end, and "
                      "does not start with 0x.",
                      kMostTenantNameBytes));
    }
    const auto same_name = [&](const Partition& each) { return lower_case(each.name) == lower_case(name); };
    if (lower_case(name) == "default" || std::ranges::any_of(settings_.policy.partitions, same_name))
      refuse(fmt::format("A partition has the name '{}'. Choose another.", name));
    if (tenants_->find(name) != nullptr) refuse(fmt::format("The tenant '{}' exists, with another key.", name));
    if (tenants_->all().size() + settings_.policy.partitions.size() + 1 >= kMostPartitions)
      refuse(fmt::format("There may be {} partitions and tenants in all.", kMostPartitions));
    if (tenant_.key == 0) tenant_.key = free_key(name);
    refuse_configured_key(tenant_.key);
    if (const Tenant* other = tenants_->find(tenant_.key))
      refuse(fmt::format("{} is the key of the tenant '{}'.", pkey_text(other->key), other->name));
    // The same on a manager that has missed this order and is given it again.
    tenant_.id = digest_of(fmt::format("{} {}", name, book_.version_of(tenant_.key)));
    change().defined.push_back(tenant_);
  }

  /// By the name, so that a key which a silent port may still hold seldom goes to the next tenant.
  PKey free_key(const std::string& name) const {
    for (uint64_t place = digest_of(name) >> 1;; ++place) {
      const auto key = static_cast<PKey>(kFirstChosenKey + place % (kDefaultPartition - kFirstChosenKey));
      if (tenants_->find(key) == nullptr && configured(key) == nullptr) return key;
    }
  }

  void configure() {
    const Tenant wanted = order_.settings.value_or(tenant_);
    tenant_.mtu = wanted.mtu;
    tenant_.rate = wanted.rate;
    tenant_.service_level = wanted.service_level;
    change().defined.push_back(tenant_);
  }

  void name_ports(bool leaving) {
    for (const std::string& list : order_.hosts) {
      names_.add_hosts(list, leaving, named_);
      if (named_.size() > kMostTenantPorts) refuse_for_size();
    }
    for (const TenantOrder::Port& port : order_.ports) {
      for (const Guid guid : names_.add_guid(port.guid, named_)) ways_[guid] = port;
    }
  }

  void change_ports() {
    if (is(Kind::Delete) || is(Kind::Replace)) {
      for (auto& [guid, port] : tenants_->ports_of(tenant_.key)) {
        if (named_.contains(guid) || (is(Kind::Replace) && port.find(Standing::Shared) != nullptr)) continue;
        drop_grant(port);
        change().ports[guid] = std::move(port);
      }
    }
    for (const auto& [guid, server] : named_) {
      TenantPort port = tenants_->port(guid);
      port.server = server;
      if (is(Kind::Remove) || is(Kind::Unshare)) {
        if (!drop_grant(port)) continue;
      } else {
        grant(guid, port);
      }
      // Even if nothing changes here, since another manager may have an earlier order that this one must overrule.
      change().ports[guid] = std::move(port);
    }
  }

  bool drop_grant(TenantPort& port) const {
    return std::erase_if(port.grants, [this](const TenantGrant& each) {
             return each.key == tenant_.key && (!is(Kind::Unshare) || each.standing == Standing::Shared);
           }) != 0;
  }

  void grant(Guid guid, TenantPort& port) {
    const TenantOrder::Port way = ways_.contains(guid) ? ways_.at(guid) : TenantOrder::Port{};
    const Standing standing = is(Kind::Share) ? Standing::Shared : way.limited ? Standing::Limited : Standing::Member;
    const std::string who = port.server.empty() ? to_string(guid) : port.server;
    const TenantGrant* home = port.find(Standing::Member);
    if (const TenantGrant* shared = port.find(Standing::Shared); shared != nullptr && !is(Kind::Share)) {
      refuse(
          fmt::format("{} is shared with the tenant '{}', so it cannot be a member of one. Run `weft tenant unshare` "
                      "first.",
                      who, name_of_key(shared->key)));
    }
    if (is(Kind::Share) && port.confined()) {
      refuse(fmt::format("{} is in the tenant '{}', so it cannot be shared. Run `weft tenant remove` first.", who,
                         name_of_key(port.grants.front().key)));
    }
    const bool elsewhere = home == nullptr || home->key != tenant_.key;
    if (is(Kind::Move) && elsewhere) {
      port.grants.clear();
    } else if (standing == Standing::Member && home != nullptr && elsewhere) {
      refuse(fmt::format("{} is in the tenant '{}'. Use `weft tenant move`, or remove it from there first.", who,
                         name_of_key(home->key)));
    }
    drop_grant(port);
    port.grants.push_back({tenant_.key, tenant_.id, standing, way.first_slot && standing != Standing::Shared});
    if (port.grants.size() > kMostTenantsOfAPort)
      refuse(fmt::format("{} is in {} tenants, which is the limit.", who, kMostTenantsOfAPort));
    std::ranges::sort(port.grants, {}, &TenantGrant::key);
  }

  void succeed() {
    for (const auto& [old_guid, new_guid] : order_.successors) {
      const TenantPort port = tenants_->port(old_guid);
      if (port.grants.empty() || old_guid == new_guid) continue;
      if (const TenantPort held = tenants_->port(new_guid); !held.grants.empty() && held.grants != port.grants) {
        refuse(fmt::format("{} is in the tenant '{}' already. Remove it from there first.", to_string(new_guid),
                           name_of_key(held.grants.front().key)));
      }
      tenant_ = *tenants_->find(port.grants.front().key);
      change().ports[old_guid] = {port.server};
      change().ports[new_guid] = port;
    }
  }

  void delete_emptied_tenants() {
    std::set<PKey> left, joined;
    for (const auto& [guid, port] : change().ports) {
      for (const TenantGrant& each : tenants_->port(guid).grants) left.insert(each.key);
      for (const TenantGrant& each : port.grants) joined.insert(each.key);
    }
    for (const PKey key : left) {
      const Tenant& tenant = *tenants_->find(key);
      if (!tenant.transient || joined.contains(key) || (is(Kind::Delete) && key == tenant_.key)) continue;
      const auto leaves = [this](const auto& entry) { return change().ports.contains(entry.first); };
      if (std::ranges::all_of(tenants_->ports_of(key), leaves)) change().deleted.push_back(tenant);
    }
  }

  /// With the last tenant all marks go, or the next tenant would cut off servers that have long been back in use.
  void mark_ports_that_leave() {
    if (change().defined.empty() && change().deleted.size() == tenants_->all().size()) {
      for (const Guid guid : tenants_->ports_that_left()) change().ports.try_emplace(guid);
    } else if (!settings_.policy.names_default_partition()) {
      for (auto& [guid, port] : change().ports) port.left = port.grants.empty() && tenants_->port(guid).confined();
    }
  }

  [[noreturn]] static void refuse_for_size() {
    refuse(fmt::format("Tenants may have {} ports in all.", kMostTenantPorts));
  }

  void check_limits() {
    if (book_.port_count() + change().ports.size() <= kMostTenantPorts) return;
    size_t count = 0;
    tenants_->for_each_port([&](Guid guid, const TenantPort&) { count += change().ports.contains(guid) ? 0 : 1; });
    for (const auto& [guid, port] : change().ports) count += port.grants.empty() ? 0 : 1;
    if (count > kMostTenantPorts) refuse_for_size();
  }

  std::string name_of_key(PKey key) const { return key == tenant_.key ? tenant_.name : tenants_->find(key)->name; }

  std::vector<std::string> tenants_of(const TenantPort& port) const {
    std::vector<std::string> names;
    names.reserve(port.grants.size());
    for (const TenantGrant& each : port.grants) names.push_back(name_of_key(each.key));
    return names;
  }

  void describe() {
    TenantResult& result = decision_.result;
    result.tenant = tenant_.name;
    result.key = tenant_.key;
    result.with_waiting_spares.assign(names_.with_waiting_spares().begin(), names_.with_waiting_spares().end());
    for (const auto& [guid, port] : change().ports) named_[guid] = port.server;
    for (const auto& [guid, server] : named_) {
      const TenantPort before = tenants_->port(guid);
      const auto changed = change().ports.find(guid);
      result.ports.push_back({guid, server, tenants_of(before),
                              tenants_of(changed == change().ports.end() ? before : changed->second),
                              names_.on_fabric(guid)});
    }
    decision_.words = words();
  }

  std::string words() const {
    const std::string tenant = fmt::format("the tenant '{}'", tenant_.name);
    std::vector<TenantResult::Port> changed = decision_.result.ports;
    std::erase_if(changed, [this](const auto& port) { return !decision_.change.ports.contains(port.guid); });
    const std::string ports = ports_in_words(changed);
    switch (order_.kind) {
      case Kind::Create:
        return fmt::format("create {} with the key {}", tenant, pkey_text(tenant_.key));
      case Kind::Delete:
        return tenant_.key == 0 ? fmt::format("delete nothing, since there is no tenant '{}'", tenant_.name)
                                : fmt::format("delete {}, which has {}", tenant, ports);
      case Kind::Add:
        return fmt::format("add {} to {}", ports, tenant);
      case Kind::Move:
        return fmt::format("move {} to {}", ports, tenant);
      case Kind::Remove:
        return fmt::format("remove {} from {}", ports, tenant);
      case Kind::Share:
        return fmt::format("share {} with {}", ports, tenant);
      case Kind::Unshare:
        return fmt::format("stop sharing {} with {}", ports, tenant);
      case Kind::Replace:
        return fmt::format("set the members of {}, for {}", tenant, ports);
      case Kind::Configure:
        return "set the MTU, rate and service level of " + tenant;
      case Kind::Succeed:
        return fmt::format("put new adapters in the tenants of old ones, for {}", ports);
    }
    return {};
  }

  const TenantOrder& order_;
  TenantBook& book_;
  const std::shared_ptr<const Tenants> tenants_;
  PortNames& names_;
  const Settings& settings_;
  Tenant tenant_;
  PortNames::Ports named_;
  std::map<Guid, TenantOrder::Port> ways_;
  TenantDecision decision_;
};

}  // namespace

TenantDecision decide(const TenantOrder& order, TenantBook& book, PortNames& names, const Settings& settings) {
  return TenantDecider(order, book, names, settings).decide();
}

std::string conflict_with_tenants(const Settings& settings, const Tenants& tenants) {
  if (tenants.empty()) return "";
  if (!settings.keys.protect()) {
    return "there are tenants, which need `keys` with a protection_level of 1 or more. Keep them, or delete the "
           "tenants";
  }
  for (const Partition& partition : settings.policy.partitions) {
    if (const Tenant* tenant = tenants.find(partition.key)) {
      return fmt::format("the partition '{}' has the key of the tenant '{}', {}. Give it another", partition.name,
                         tenant->name, pkey_text(tenant->key));
    }
  }
  return "";
}

std::string ports_in_words(const std::vector<TenantResult::Port>& ports) {
  if (ports.empty()) return "no port";
  std::vector<std::string> servers, parts;
  for (const TenantResult::Port& port : ports) {
    port.server.empty() ? parts.push_back(to_string(port.guid)) : servers.push_back(port.server);
  }
  constexpr size_t kMostListBytes = 120;  // The words are stored with each port's order.
  if (const std::string list = compress_host_list(servers); !list.empty()) {
    parts.insert(parts.begin(),
                 list.size() > kMostListBytes ? printable(list.substr(0, kMostListBytes)) + "..." : list);
  }
  return fmt::format("{} ({})", list_some(parts, 3), counted(ports.size(), "port"));
}

}  // namespace weft::sm
