#pragma once

// The owner of Applied. It takes a Plan to the hardware, in the order that keeps every state on the way safe:
//
//     addresses -> arm ports -> P_Keys and VLs -> LFTs, in waves -> activate -> announce -> switch ports off and on

#include <functional>
#include <stop_token>

#include "sm/model/reporter.h"
#include "sm/model/tree_keeper.h"
#include "sm/program/applied.h"
#include "sm/program/policy_writer.h"
#include "sm/program/port_switch.h"
#include "sm/program/port_writer.h"
#include "sm/program/table_writer.h"
#include "sm/program/writer.h"

namespace weft::sm {

/// What one pass wrote to the forwarding tables.
struct TableWork {
  size_t blocks = 0, switches = 0;
  size_t early_blocks = 0;  ///< Of those, the ones that were sent before the plan was whole.
  bool disruptive = false;
  bool complete = false;
  std::vector<std::string> silent;  ///< The switches that keep their tables, whatever the plan would like.
  Duration ordering{}, writing{};
  /// Nothing was written, since a silent switch calls for more care. The next plan follows at once.
  bool put_off = false;

  /// "wrote 3 table blocks on 2 switches".
  std::string words() const;
};

/// Routes that are found are kept, unless the operator has asked for others since they were made.
std::optional<RouteBasis> basis_of_found_routes(const Ledger& ledger, const Intent& intent);

class Programmer {
 public:
  struct Hooks {
    /// Gives the SA a snapshot. Returns the GUIDs of the ports that must join their multicast groups again.
    std::function<std::vector<Guid>(const Plan&, LidView)> publish;
    /// A switch holds up a wave.
    std::function<void(Guid)> late;
    PortSwitch::SwitchingOff switching_off;
  };

  Programmer(mad::Transactor& transactor, Survey& survey, Writer& writer, const Keyring& keys, Ledger& ledger,
             Reporter& reporter, ManagerStats& stats, const Intent& first, TreeKeeper& trees, Hooks hooks);

  /// Both end soon after a stop is requested, and leave the rest for the next plan.
  Task apply(const Plan& plan, TableWork& work, std::stop_token stop);
  Task repair(const Plan& plan, TableWork& work, std::stop_token stop);
  /// As repair(), but it publishes nothing.
  Task move_routes(const Plan& plan, TableWork& work, std::stop_token stop);
  /// For an intent that differs from the applied one only in its tenants' ports. It writes their P_Keys and nothing
  /// else. If that fails, `applied().final` is false, and a whole pass has to follow.
  Task move_ports(std::shared_ptr<const Intent> intent, std::stop_token stop);

  /// Once a switch that was passed over answers again, the next plan is computed afresh.
  void take_up_passed_over();

  const Applied& applied() const { return applied_; }
  /// What the hardware cannot do of the policy, in words.
  std::vector<std::string> policy_problems() const;

 private:
  struct WriteOrdering {
    const Plan& plan;
    std::shared_ptr<const routing::Routes> previous;
    size_t row_size;
    std::stop_token stop;
    TableWork& work;
  };

  Task write_ports_and_tables(const Plan& plan, PortWriter& ports, mad::Batch& batch, TableWork& work,
                              std::stop_token stop);
  Task write_policy(const Plan& plan, PortWriter& ports, mad::Batch& batch);
  /// Without `ports`, the plan must have no cable that is not Active.
  Task write_tables(const Plan& plan, PortWriter* ports, mad::Batch& batch, TableWork& work, std::stop_token stop);
  Task write_beside_held_trees(const Plan& plan, PortWriter* ports, mad::Batch& batch, TableWork& work,
                               std::stop_token stop);
  /// Empties `update` unless the trees have gone.
  Task withdraw_trees(std::optional<routing::Update>& update, std::stop_token stop);
  /// Leaves `update` empty if the pass is stopped, or no order is safe.
  Task order_writes(const WriteOrdering& ordering, TableWriter& tables, std::optional<routing::Update>& update);
  Task write_past_late_switches(const WriteOrdering& ordering, TableWriter& tables,
                                std::optional<routing::Update>& update);
  Task write_update(const Plan& plan, const routing::Update& update, TableWriter& tables, PortWriter* ports,
                    mad::Batch& batch, TableWork& work);
  void note_passed_over(const Plan& plan);
  void note_missing_routes(const Plan& plan, const TableWork& work, std::vector<Unapplied>& missing) const;
  void note_missing_settings(const Plan& plan, const PortWriter& ports, std::vector<Unapplied>& missing) const;

  mad::Transactor& transactor_;
  Survey& survey_;
  Writer& writer_;
  const Keyring& keys_;
  Ledger& ledger_;
  Reporter& reporter_;
  ManagerStats& stats_;
  TreeKeeper& trees_;
  Hooks hooks_;
  PolicyWriter policy_writer_;
  Applied applied_;
};

}  // namespace weft::sm
