#pragma once

// The insides of a PolicyPlan, shared by its planner and its lookups.

#include <unordered_map>

#include "sm/policy/policy_plan.h"

namespace weft::sm {

/// Sorts the default partition first.
constexpr int partition_rank(PKey key) { return partition_of(key + 1); }

/// What depends on the configuration alone.
struct PolicyPlan::Rules {
  struct Match {
    int traffic_class = 0;
    const TrafficMatch* match = nullptr;  ///< Into `policy`.
  };

  /// Places in a partition's rules, so that a port costs the same however many others are named by GUID.
  struct MemberIndex {
    std::unordered_map<Guid, int> last_naming;
    std::vector<int> broad;  ///< Those that pick by more than GUIDs.
  };

  Rules(const Policy& given, Roles given_roles);
  Rules(const Rules&) = delete;
  Rules& operator=(const Rules&) = delete;

  Policy configured;
  Roles roles;
  Policy policy;
  std::vector<Match> matches;
  std::vector<MemberIndex> member_indices;  ///< One for each of `policy.partitions`.
  /// Indices of the partitions that a port could be in, so that many tenants cost no more than their members.
  std::vector<uint32_t> partitions_for_anyone;
  std::unordered_multimap<Guid, uint32_t> partitions_for_guid;
  int leftover_class = -1;
  bool open = false;
  bool has_partition_levels = false;
};

/// All that the policy says of one endpoint.
struct PolicyPlan::Profile {
  static constexpr uint8_t kEitherEnd = 1;
  static constexpr uint8_t kSource = 2;
  static constexpr uint8_t kDestination = 4;

  std::vector<PKey> keys;
  std::vector<uint8_t> fits;  ///< For each of Rules::matches, the port sets that it is in. An empty set takes all.

  bool operator<(const Profile& other) const { return keys != other.keys ? keys < other.keys : fits < other.fits; }
};

}  // namespace weft::sm
