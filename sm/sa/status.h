#pragma once

// What subnet administration shows to operators and to metrics. Plain values, which any thread may read.

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "fabric/types.h"

namespace weft::sm::sa {

struct Stats {
  /// Upper bounds, in seconds, of all buckets of `latency` but the last.
  static constexpr std::array<double, 10> kLatencyBounds{1e-5, 1e-4, 1e-3, 5e-3, 0.01, 0.05, 0.1, 0.5, 1, 5};

  std::map<std::string, uint64_t> requests;  ///< By attribute, such as "PathRecord".
  std::map<std::string, uint64_t> refusals;  ///< By a stable word, such as "rate_too_low". Drops count too.
  /// Answers by the time from arrival to reply. Not cumulative.
  std::array<uint64_t, kLatencyBounds.size() + 1> latency{};
  double latency_sum_seconds = 0;
  uint64_t waiting = 0;  ///< Requests that are queued, held or being answered.

  uint64_t groups = 0;
  uint64_t members = 0;  ///< Summed over the groups.
  uint64_t services = 0;
  uint64_t subscriptions = 0;
  uint64_t reports = 0;                 ///< Notices sent to subscribers.
  uint64_t multicast_table_writes = 0;  ///< Acknowledged blocks.
};

struct MemberView {
  Guid guid{};             ///< As it joined: the port's own GUID, or an alias.
  Guid port{};             ///< The port's own GUID.
  uint8_t join_state = 0;  ///< 1 full, 2 non-member, 4 send-only, 8 send-only full.
};

struct GroupView {
  std::string mgid;  ///< As an IPv6 address.
  Lid mlid = kNoLid;
  uint16_t pkey = 0;
  uint32_t qkey = 0;
  uint16_t mtu = 0;  ///< Bytes.
  double rate_gbps = 0;
  uint8_t service_level = 0;
  bool configured = false;          ///< Named by a partition, so it stays without members.
  Guid root{};                      ///< The switch at the root of its tree; zero if there is no tree.
  uint32_t switches = 0;            ///< In its tree.
  std::vector<MemberView> members;  ///< By GUID.
};

}  // namespace weft::sm::sa
