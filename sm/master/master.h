#pragma once

// One term as master. All that writes to the fabric belongs to this object, so destroying it ends every write and
// drops whatever was being planned.
//
// A pass observes, and then compares what is applied with the intent and the survey. If cables or tables are damaged
// and anything else might delay their repair, the pass does only that, on what is in service. Otherwise it reconciles
// everything. News of a dead cable stops a pass at any point; nothing is lost by that, since work is a difference.

#include <list>
#include <memory>
#include <optional>
#include <stop_token>

#include "sm/election/election.h"
#include "sm/jobs/job_orders.h"
#include "sm/jobs/job_router.h"
#include "sm/master/loss_watch.h"
#include "sm/master/orders.h"
#include "sm/master/pass_reports.h"
#include "sm/master/proof_audit.h"
#include "sm/master/takeover_check.h"
#include "sm/master/tenant_orders.h"
#include "sm/plan/planner.h"
#include "sm/program/auditor.h"
#include "sm/program/programmer.h"
#include "sm/sa/administrator.h"
#include "sm/sweep/monitor.h"
#include "sm/tenants/key_reader.h"

namespace weft::sm {

class Master {
 public:
  /// The parts of the manager that outlive a term.
  struct Manager {
    mad::Transactor& transactor;
    Ledger& ledger;
    IntentStore& intent;
    Survey& survey;
    Keyring& keys;
    PendingWork& pending;
    Writer& writer;
    Election& election;
    Reporter& reporter;
    ManagerStats& stats;
    std::function<void(std::shared_ptr<Snapshot>)> publish;
    /// Raises or lowers the writer's fence, now that the sweep has shown who else is there. True if it is down.
    std::function<bool()> alone;
  };

  explicit Master(Manager manager);
  ~Master();

  void receive_trap(const mad::Packet& packet);
  /// Answers once a pass has taken the order to the hardware.
  void wait_for(WaitingOrder order);
  void reset_port(PortKey port, std::string by, CommandDone done);
  void order_tenants(const TenantOrder& order, const std::shared_ptr<const Inventory>& inventory, TenantDone done) {
    tenant_orders_.take(order, published_->fabric, inventory, std::move(done));
  }
  void order_job(const JobOrder& order, const Inventory* inventory, JobDone done) {
    job_orders_.take(order, published_->fabric, inventory, std::move(done));
  }
  Monitor& monitor() { return monitor_; }
  /// Stops a pass that the intent has overtaken in a way that makes it harmful.
  void follow_intent();
  void read_keys(KeysRead done) { key_reader_.read(std::move(done)); }

  bool ready() const { return reports_.subnet_is_up(); }
  bool busy() const { return pass_ || manager_.pending.due() || administrator_.busy(); }
  const Applied& applied() const { return programmer_.applied(); }
  const sa::Administrator& administrator() const { return administrator_; }

 private:
  struct Pass {
    std::shared_ptr<const Intent> intent;
    size_t orders = 0;  ///< How many were waiting when it began.
    PassRecord record;
    /// Kept until the writes are done, since freeing a large fabric takes milliseconds.
    std::array<std::shared_ptr<const void>, 3> outdated;
    std::stop_source stop;
    bool for_jobs = false;
  };

  /// The intent and the survey's version when a pass last left nothing to do.
  struct Reconciled {
    std::shared_ptr<const Intent> intent;
    uint64_t survey = 0;
    bool operator==(const Reconciled&) const = default;
  };

  Task run();
  Task take_office();
  void begin_pass();
  Task take_pass();
  void end_pass();
  Task observe();
  bool repair_comes_first() const;
  Task repair();
  bool only_ports_have_moved() const;
  Task move_ports();
  Task reconcile();
  Task store_kept_memberships();
  Task route(Plan& plan, std::shared_ptr<const routing::EarlyWrites> early);
  bool jobs_come_next() const;
  Task route_jobs();
  void end_job_pass(const Plan& plan, bool undisturbed);
  void settle_jobs();
  void stop_for_repair();
  void stop_if_paths_are_dead();
  void try_again_soon();
  void damp_flaps(size_t first_change);
  std::vector<Guid> publish(const Plan& plan, LidView view);
  Task write_reset(PortKey port, std::string by, CommandDone done);

  Manager manager_;
  EventLoop& loop_;
  FlapDamper damper_;
  LossWatch loss_watch_;
  Monitor monitor_;
  Planner planner_;
  TakeoverCheck takeover_check_;
  sa::Administrator administrator_;
  Programmer programmer_;
  Auditor auditor_;
  ProofAudit proof_audit_;
  WaitingOrders orders_;
  PassReports reports_;
  TenantOrders tenant_orders_{
      loop_, manager_.intent, manager_.survey, manager_.election, manager_.pending, manager_.reporter};
  JobOrders job_orders_{loop_, manager_.intent, manager_.reporter};
  JobRouter job_router_{loop_, manager_.ledger};
  KeyReader key_reader_{manager_.transactor, manager_.survey, manager_.pending};

  std::optional<Pass> pass_;
  std::shared_ptr<const Intent> last_intent_;
  std::optional<Reconciled> reconciled_;
  uint64_t damage_planned_for_ = 0;
  uint64_t damage_retried_for_ = 0;
  KeptMemberships kept_on_disk_;
  int passes_stopped_ = 0;  // In a row.
  std::shared_ptr<const Snapshot> published_;
  Timer release_timer_, retry_timer_, dead_paths_timer_;
  std::list<Task> resets_;
  Task running_;
};

}  // namespace weft::sm
