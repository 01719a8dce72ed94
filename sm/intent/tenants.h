#pragma once

// Tenants: partitions that are ordered one port at a time, by GUID, and not configured. A `Tenants` never changes, so
// any thread may read it. The next one shares nearly all of it, so a move costs the same however many ports there are.

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "sm/intent/policy.h"
#include "sm/model/tenant_mark.h"

namespace weft::sm {

constexpr size_t kMostTenantNameBytes = 64;
constexpr size_t kMostTenantPorts = 131072;
constexpr size_t kMostTenantsOfAPort = 127;

struct Tenant {
  std::string name;
  PKey key = 0;
  uint64_t id = 0;  ///< Tells it from earlier tenants with this key, whose ports it must not inherit.
  bool ipoib = true;
  uint16_t mtu = GroupSettings{}.mtu;  ///< These two are those of its broadcast group.
  uint8_t rate = GroupSettings{}.rate;
  uint8_t service_level = 0;
  bool transient = false;  ///< It ends with its last port, as UFM's partitions do.

  bool operator==(const Tenant&) const = default;
};

/// What a port is to a tenant. It is a Member of one at most, and a port that is Shared is nothing else.
/// Limited is UFM's limited membership, which reaches only the tenant's members and what is shared with it.
BOOST_DEFINE_FIXED_ENUM_CLASS(Standing, uint8_t, Member, Limited, Shared)

struct TenantGrant {
  PKey key = 0;
  uint64_t id = 0;
  Standing standing = Standing::Member;
  bool first_slot = false;

  /// As the port holds it.
  PKey pkey() const { return standing == Standing::Limited ? key : key | kFullMember; }
  bool operator==(const TenantGrant&) const = default;
};

struct TenantPort {
  std::string server;  ///< Its name when the port was first ordered; empty if the port had none.
  std::vector<TenantGrant> grants;
  bool left = false;  ///< It has no grants, and was confined before. Ask Tenants::has_left().

  const TenantGrant* find(PKey key) const;
  const TenantGrant* find(Standing standing) const;
  /// Whether it may only be a limited member of the default partition.
  bool confined() const { return !grants.empty() && find(Standing::Shared) == nullptr; }
  bool operator==(const TenantPort&) const = default;
};

class Tenants {
 public:
  using ByKey = std::map<PKey, Tenant>;
  using Names = std::set<std::string>;

  /// The pointer stays the same while only ports change.
  const std::shared_ptr<const ByKey>& definitions() const { return definitions_; }
  const ByKey& all() const { return *definitions_; }
  bool empty() const { return all().empty(); }
  /// The names under which tenants have ever been deleted. The pointer changes only with them.
  const std::shared_ptr<const Names>& deleted() const { return deleted_; }
  /// Null if there is none. A name may also be a key, after "0x".
  const Tenant* find(std::string_view name) const;
  const Tenant* find(PKey key) const;

  /// It has no grants if the port is in no tenant.
  TenantPort port(Guid guid) const;
  /// Whether the port was confined, and is in no tenant now. It may still run its last tenant's programs, so it stays a
  /// limited member of the default partition, unless the policy names that partition and so decides otherwise.
  bool has_left(Guid guid) const;
  std::vector<Guid> ports_that_left() const;
  /// These two read every port. `server` and `standing` of what they give say who the tenant's servers are.
  void for_each_port(const std::function<void(Guid, const TenantPort&)>& visit) const;
  std::map<Guid, TenantPort> ports_of(PKey key) const;
  /// The ports that have been ordered otherwise than in `before`.
  std::vector<Guid> ports_changed_since(const Tenants& before) const;

  const TenantMark& mark() const { return mark_; }
  /// Whether these have all the orders of the manager with that mark. False where that cannot be told.
  bool includes(const TenantMark& other) const;

  /// `policy` with a partition for each tenant, which takes the place of one with its key. They have no members.
  Policy with_partitions(Policy policy) const;
  /// The same with their members, for a reader that knows nothing of tenants.
  Policy with_members(Policy policy) const;

 private:
  friend class TenantBook;
  using Shard = std::map<Guid, std::shared_ptr<const TenantPort>>;
  static constexpr size_t kShards = 256;

  static size_t shard_of(Guid guid);
  static uint64_t weight_of(Guid manager);
  TenantPort in_force(const TenantPort& ordered) const;

  std::shared_ptr<const ByKey> definitions_ = std::make_shared<const ByKey>();
  std::shared_ptr<const Names> deleted_ = std::make_shared<const Names>();
  std::array<std::shared_ptr<const Shard>, kShards> shards_;  // Null while empty.
  TenantMark mark_;
  std::set<Guid> givers_;  // The managers that have taken orders.
};

}  // namespace weft::sm
