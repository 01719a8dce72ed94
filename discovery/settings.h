#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "discovery/entry.h"
#include "discovery/secret.h"

namespace weft::discovery {

/// Every connection has a controller ID, and the IDs above this are reserved.
constexpr size_t kMostConnections = 0xFFEF;

struct HostSettings {
  std::vector<uint64_t> port_guids;
  std::optional<Secret> key;              ///< If given, the host must prove that it holds it.
  std::optional<Secret> controller_key;   ///< What Weft proves to a host that asks.
  std::vector<std::string> may_register;  ///< Patterns of the subsystems that it may register.
};

/// Members are NQNs or shell patterns.
struct Zone {
  std::string name;
  std::vector<std::string> hosts;
  std::vector<std::string> subsystems;
};

struct Authentication {
  bool required = false;  ///< Refuse hosts that have no key.
  // Each in order of preference.
  std::vector<Hash> hashes{Hash::Sha512, Hash::Sha384, Hash::Sha256};
  std::vector<Group> groups{Group::Ffdhe2048, Group::Ffdhe3072, Group::Ffdhe4096,
                            Group::Ffdhe6144, Group::Ffdhe8192, Group::None};
};

enum class Registrants : uint8_t { Nobody, Listed, Anyone };

struct Registration {
  Registrants hosts = Registrants::Anyone;    ///< Who may register itself. Listed: those in Settings::hosts.
  Registrants targets = Registrants::Listed;  ///< Who may register storage. Listed: as `may_register` says.
};

/// A target's own discovery controller, whose log is copied.
struct PullTarget {
  Address address;
  std::string nqn{kWellKnownNqn};
  std::string host_nqn = "nqn.2014-08.org.nvmexpress:uuid:77656674-2d70-456c-ac00-000000000001";
  uint64_t port_guid = 0;  ///< Given to the pulled entries that have this target's IP address.

  bool operator==(const PullTarget&) const = default;
};

struct Settings {
  std::vector<Address> listen;
  std::string nqn{kWellKnownNqn};  ///< The controller's own. The well-known one is accepted as well.
  bool self_entry = true;
  std::vector<Entry> entries;
  std::vector<PullTarget> pull;
  std::map<std::string, HostSettings, std::less<>> hosts;  ///< By NQN.
  std::vector<Zone> zones;                                 ///< With none, every host sees every subsystem.
  Authentication authentication;
  Registration registration;
  std::optional<std::chrono::milliseconds> withdraw_after;
  size_t max_connections = 16384;

  /// Null for a host that is not listed.
  const HostSettings* host(std::string_view host_nqn) const {
    const auto found = hosts.find(host_nqn);
    return found == hosts.end() ? nullptr : &found->second;
  }
};

}  // namespace weft::discovery
