#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "base/event_loop.h"
#include "routing/model/problem.h"
#include "sm/intent/policy.h"
#include "sm/intent/sa_settings.h"

namespace weft::sm {

/// Where M_Keys come from: one key for all ports, or one for each, derived from a secret and its GUID.
struct KeySource {
  uint64_t key = 0;
  std::string secret;  ///< Takes the place of `key` if given.

  bool operator==(const KeySource&) const = default;
};

struct KeySettings {
  KeySource current;
  std::vector<KeySource> previous;  ///< Tried on ports that ignore the current key.
  uint16_t lease_seconds = 60;
  uint8_t protection_level = 1;

  /// Whether a host is kept from changing its own port.
  bool protect() const { return current != KeySource{} && protection_level > 0; }
  bool operator==(const KeySettings&) const = default;
};

struct Settings {
  bool observe = false;  ///< Only watch: no Set, and no claim to be a manager.
  uint8_t priority = 0;
  bool force_takeover = false;  ///< Compete for a fabric even if it uses what Weft does not support.
  uint64_t sm_key = 1;
  uint64_t subnet_prefix = 0xFE80000000000000;
  uint8_t lmc = 0;
  bool conservative = false;  ///< Every device gets its Sets in OpenSM's order.

  Duration sweep_interval = std::chrono::seconds(10);  ///< Of the light sweep that catches lost traps.
  Duration audit_interval = std::chrono::hours(1);     ///< The time in which everything is read back once.
  /// How long a master may be silent, with no sign that it is gone, before a standby takes over.
  Duration takeover_timeout = std::chrono::seconds(60);

  std::map<Guid, std::string> node_names;  ///< By node GUID; shown in place of the nodes' own descriptions.

  routing::Options routing;
  KeySettings keys;
  Policy policy;
  sa::Settings administration;

  bool has_partitions_or_keys() const { return !policy.partitions.empty() || keys.current != KeySource{}; }
};

}  // namespace weft::sm
