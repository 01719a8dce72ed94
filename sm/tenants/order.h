#pragma once

// An order about tenants, and its answer. Manager::order_tenants() takes it.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "sm/intent/tenants.h"
#include "sm/model/status.h"

namespace weft::sm {

struct TenantOrder {
  enum class Kind : uint8_t {
    Create,
    Delete,
    Add,
    Move,
    Remove,
    Share,
    Unshare,
    Replace,    ///< Adds the ports, and removes the tenant's other members.
    Configure,  ///< Sets the MTU, rate and service level of `settings`.
    Succeed,    ///< Each of `successors` takes the place of its predecessor, in whatever tenants that has.
  };

  /// A port by its GUID, which need not be on the fabric.
  struct Port {
    Guid guid{};
    bool limited = false;
    bool first_slot = true;
  };

  Kind kind{};
  std::string tenant;  ///< Its name, or its key after "0x".
  /// For Create, where a key of 0 has one chosen, and for Configure. Add and Replace create a missing tenant from it.
  std::optional<Tenant> settings;
  std::vector<std::string> hosts;  ///< Host lists of servers and GUIDs.
  std::vector<Port> ports;
  std::map<Guid, Guid> successors;  ///< New port GUIDs by old ones.
  bool missing_is_done = false;     ///< For Remove: a tenant that does not exist has lost its members already.
  bool dry_run = false;
  std::string by;
};

struct TenantResult : CommandResult {
  enum class Failure : uint8_t {
    None,
    Invalid,     ///< Nothing has changed, here and in the next two.
    Unknown,     ///< There is no such tenant.
    Refused,     ///< It cannot be done as things are.
    Incomplete,  ///< It is taken, but is not yet all that the answer promises.
  };

  struct Port {
    Guid guid{};
    std::string server;
    std::vector<std::string> before, after;  ///< Its tenants.
    bool present = false;                    ///< It is on the fabric.
  };

  Failure failure = Failure::None;
  std::string tenant;
  PKey key = 0;
  std::vector<Port> ports;
  std::vector<std::string>
      with_waiting_spares;  ///< The servers that were named, but whose spare adapters are left out.
};

using TenantDone = std::function<void(TenantResult)>;

}  // namespace weft::sm
