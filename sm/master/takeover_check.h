#pragma once

// A failover must never grant a membership that the last master had revoked, and this manager's partitions may be
// older than those. A running port names the manager that set it up, so before a master writes P_Keys to ports that
// name another, it asks whether its own policy can be trusted. It can if that manager said that it had the same, or if
// the fabric had no partitions. Otherwise the ports keep what they hold (see KeptMemberships), until the other manager
// confirms the policy or an operator orders it.

#include <map>
#include <set>
#include <stop_token>

#include "sm/election/colleagues.h"
#include "sm/intent/intent_store.h"
#include "sm/plan/plan.h"
#include "sm/program/writer.h"

namespace weft::sm {

class TakeoverCheck {
 public:
  TakeoverCheck(mad::Transactor& transactor, Survey& survey, Writer& writer, IntentStore& intent,
                Colleagues& colleagues)
      : transactor_(transactor),
        survey_(survey),
        writer_(writer),
        intent_(intent),
        colleagues_(colleagues),
        reloads_seen_(intent.current()->reloads) {}

  /// Leaves `passed` false if the plan must not be applied: some port could not be read, or the settings have changed.
  Task run(const Plan& plan, bool& passed, std::stop_token stop);

 private:
  /// The running endpoints that have not been checked yet and name another manager, or whose switch does.
  struct Inherited {
    std::vector<PortRef> hosts;
    std::vector<PortKey> ports;  ///< Switches' too.
    std::set<Lid> managers;
    bool some_are_ours = false;
  };

  Inherited find_inherited(const Plan& plan);
  /// The running hosts that name this manager, or have passed the check already.
  std::vector<PortRef> own_hosts(const Fabric& fabric) const;
  bool is_checked(PortKey port) const;
  Task read_pkeys(const Fabric& fabric, const std::vector<PortRef>& hosts, bool open, bool& all_read,
                  std::stop_token stop);
  Task confirm_running(const Fabric& fabric, const std::vector<PortRef>& hosts, bool& all_running,
                       std::stop_token stop);
  void read_pkey_block(mad::Batch& batch, PortKey host, bool open, bool& all_read);
  /// What the host holds, except where being or having been the manager decides that.
  std::vector<PKey> held_by(PortRef host, const PolicyPlan& policy, const Inherited& inherited) const;
  std::vector<PortRef> differing_hosts(const PolicyPlan& policy, const Inherited& inherited) const;
  bool policy_is_trusted(const PolicyPlan& policy, const Inherited& inherited) const;
  KeptMemberships memberships_to_keep(const PolicyPlan& policy, const Inherited& inherited) const;

  mad::Transactor& transactor_;
  Survey& survey_;
  Writer& writer_;
  IntentStore& intent_;
  Colleagues& colleagues_;
  uint64_t reloads_seen_;
  bool first_ = true;
  /// With their nodes' incarnations, until they name this manager. One that has been away may have had another since.
  std::map<PortKey, uint64_t> checked_;
  /// The managers whose work has passed in this term. A leaf that returns may still name one, and is then only behind.
  std::set<Lid> trusted_;
};

}  // namespace weft::sm
