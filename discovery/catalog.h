#pragma once

#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "discovery/settings.h"

namespace weft::discovery {

using EntryPointer = std::shared_ptr<const Entry>;
using Indices = std::vector<uint32_t>;

bool matches_any(const std::vector<std::string>& patterns, const std::string& nqn);

/// Finds the zones that name an NQN, without trying the plain names one by one.
class ZoneIndex {
 public:
  ZoneIndex() = default;
  ZoneIndex(const std::vector<Zone>& zones, std::vector<std::string> Zone::* members);

  /// In rising order.
  Indices zones_of(const std::string& nqn) const;

 private:
  std::unordered_map<std::string, Indices> by_name_;
  std::vector<std::pair<std::string, uint32_t>> patterns_;
};

/// The entries of all sources, merged and indexed. It never changes, so a log that is being read can hold on to it.
struct Catalog {
  /// What the fabric is asked about: a port's GUID, and the partition that an entry names.
  using Port = std::pair<uint64_t, uint16_t>;

  struct Item {
    EntryPointer entry;
    uint64_t fingerprint = 0;  ///< Of its record.
    uint32_t port = 0;         ///< An index into `ports`.
  };

  /// Of candidates for the same path, the one from the most trusted source is kept.
  Catalog(std::vector<EntryPointer> candidates, const std::vector<Zone>& zones);

  std::vector<Item> items;  ///< Subsystems by NQN and address, then referrals.
  std::vector<Port> ports;
  std::unordered_set<uint64_t> port_guids;
  size_t subsystems = 0;
  ZoneIndex subsystem_zones;
  Indices unzoned;               ///< The items that need no zone: referrals, or all if there are no zones.
  std::vector<Indices> in_zone;  ///< The others.
  std::unordered_map<std::string, Indices> admitting;  ///< By host, the items whose `allowed_hosts` name it.
};

}  // namespace weft::discovery
