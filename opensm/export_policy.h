#pragma once

// Partitions and traffic classes in OpenSM's files, which know ports by GUID only.

#include <set>
#include <string>
#include <vector>

#include "fabric/fabric.h"
#include "fabric/pattern_set.h"
#include "sm/intent/settings.h"
#include "sm/policy/policy_plan.h"
#include "sm/store/ledger.h"

namespace weft::opensm {

/// The ports of the fabric, and the absent ones that the ledger remembers.
class KnownPorts {
 public:
  KnownPorts(const sm::LedgerContents& ledger, const Fabric& fabric, const sm::Settings& settings);

  /// The port GUIDs that a set picks by GUID, name or role, and with `keywords` by the kind of node too.
  std::set<Guid> resolve(const sm::PortSet& ports, bool keywords = false);
  std::vector<Guid> all() const;
  /// Whether resolve() has met a name pattern or a role, which a host that comes later will not be matched with.
  bool froze_a_rule() const { return froze_a_rule_; }

 private:
  struct Known {
    Guid node{};
    std::string description;
    NodeKind kind = NodeKind::Adapter;
  };

  RoleIndex roles_;
  std::map<Guid, Known> ports_;
  bool froze_a_rule_ = false;
};

std::string partitions_conf(const sm::PolicyPlan& plan, const sm::Tenants& tenants, KnownPorts& ports);
std::string qos_policy_conf(const sm::PolicyPlan& plan, KnownPorts& ports);
/// The lines of opensm.conf that hold the SL-to-VL and arbitration tables.
std::string qos_options(const sm::PolicyPlan& plan);

}  // namespace weft::opensm
