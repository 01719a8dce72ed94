#include "discovery/catalog.h"

#include <fnmatch.h>

#include <algorithm>
#include <set>

#include "discovery/records.h"

namespace weft::discovery {
namespace {

bool matches_pattern(const std::string& pattern, const std::string& nqn) {
  return pattern == nqn || fnmatch(pattern.c_str(), nqn.c_str(), 0) == 0;
}

uint64_t fingerprint_of(const Entry& entry) {
  const wire::Record record = to_record(entry, 0);
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(&record), sizeof record});
}

void sort_and_merge(std::vector<EntryPointer>& entries) {
  std::ranges::sort(entries, [](const EntryPointer& a, const EntryPointer& b) {
    return std::tie(b->kind, a->nqn, a->address, a->source, a->owner) <
           std::tie(a->kind, b->nqn, b->address, b->source, b->owner);
  });
  const auto repeats = std::ranges::unique(entries, [](const EntryPointer& a, const EntryPointer& b) {
    return a->nqn == b->nqn && a->address == b->address;
  });
  entries.erase(repeats.begin(), repeats.end());
}

}  // namespace

bool matches_any(const std::vector<std::string>& patterns, const std::string& nqn) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) { return matches_pattern(pattern, nqn); });
}

ZoneIndex::ZoneIndex(const std::vector<Zone>& zones, std::vector<std::string> Zone::* members) {
  for (uint32_t zone = 0; zone < zones.size(); ++zone) {
    for (const std::string& member : zones[zone].*members) {
      if (member.find_first_of("*?[") == std::string::npos) {
        by_name_[member].push_back(zone);
      } else {
        patterns_.emplace_back(member, zone);
      }
    }
  }
}

Indices ZoneIndex::zones_of(const std::string& nqn) const {
  std::set<uint32_t> zones;
  if (const auto named = by_name_.find(nqn); named != by_name_.end()) {
    zones.insert(named->second.begin(), named->second.end());
  }
  for (const auto& [pattern, zone] : patterns_) {
    if (matches_pattern(pattern, nqn)) zones.insert(zone);
  }
  return {zones.begin(), zones.end()};
}

Catalog::Catalog(std::vector<EntryPointer> candidates, const std::vector<Zone>& zones)
    : subsystem_zones(zones, &Zone::subsystems), in_zone(zones.size()) {
  sort_and_merge(candidates);
  std::map<Port, uint32_t> port_indices;
  Indices zones_of_subsystem;
  for (uint32_t index = 0; index < candidates.size(); ++index) {
    const Entry& entry = *candidates[index];
    const auto [port, is_new] = port_indices.emplace(Port(entry.port_guid, entry.pkey), ports.size());
    if (is_new) ports.push_back(port->first);
    port_guids.insert(entry.port_guid);
    items.push_back({candidates[index], fingerprint_of(entry), port->second});

    const bool storage = entry.kind == EntryKind::Subsystem;
    if (storage && (index == 0 || candidates[index - 1]->nqn != entry.nqn)) {
      ++subsystems;
      zones_of_subsystem = subsystem_zones.zones_of(entry.nqn);
    }
    if (storage && !zones.empty()) {
      for (const uint32_t zone : zones_of_subsystem) in_zone[zone].push_back(index);
    } else {
      unzoned.push_back(index);
    }
    if (!entry.allowed_hosts) continue;
    for (const std::string& host : *entry.allowed_hosts) admitting[host].push_back(index);
  }
}

}  // namespace weft::discovery
