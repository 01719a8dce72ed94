#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "mad/transactor.h"
#include "sm/intent/settings.h"
#include "sm/jobs/order.h"
#include "sm/model/event.h"
#include "sm/model/snapshot.h"
#include "sm/model/status.h"
#include "sm/store/ledger.h"
#include "sm/tenants/order.h"

namespace weft::sm {

struct KeyReading;
struct Intent;
class Lifecycle;
class OrderBook;
class Replicas;
namespace sa {
class Administrator;
}

/// What dates a failure.
struct Sightings {
  TimePoint swept;                  ///< When the last sweep that has asked every switch began.
  std::map<Guid, TimePoint> traps;  ///< When each switch last told of a change of a link.
};

/// A subnet manager on one port. Every call but snapshot() is made on the event loop.
class Manager {
 public:
  using Done = CommandDone;

  /// For the `by` of an order whose giver is not known.
  static constexpr const char* kAnOperator = "an operator";

  Manager(mad::Transactor& transactor, Ledger& ledger, Settings settings, EventSink events);
  /// Stops at once, as a crash would.
  ~Manager();

  void start();
  /// Hands over to a standby if there is one, and gives up the port.
  void stop(std::function<void()> stopped);

  Status status() const;
  /// Null until the first sweep is done. Any thread may ask.
  std::shared_ptr<const Snapshot> snapshot() const;
  /// The same, but null from each change of state until the fabric has been read again.
  std::shared_ptr<const Snapshot> snapshot_to_show() const;
  /// Calls `watcher` with each new snapshot.
  void watch(std::function<void(std::shared_ptr<const Snapshot>)> watcher);
  /// The present snapshot is published again with these, and every later one has them too.
  void attach(std::shared_ptr<const Inventory> inventory, std::shared_ptr<const MaintenanceWindows> maintenance);
  /// Leaves out the traps before `since`.
  Sightings sightings(TimePoint since) const;
  /// Brings a master's next light sweep forward.
  void look_for_lost_traps();
  /// Null unless master.
  const sa::Administrator* administrator() const;
  /// Those in force, which with peers need not be the file's.
  std::shared_ptr<const Settings> settings() const;
  std::shared_ptr<const Intent> intent() const;

  OrderBook& order_book();
  /// Null while there are no peers. Call it before start().
  void replicate_to(Replicas* replicas);
  /// Whether that port is in this subnet, or is a manager that has been met here.
  bool knows(Guid port) const;

  /// Takes the configuration file's settings; `observe` cannot change. On a master, the subnet's settings among them
  /// are an order, unless the subnet has moved on since the file was last edited. `force` makes them one even then.
  void reload(Settings settings, Done done = {}, const std::string& by = kAnOperator, bool force = false);
  /// Reads every port again.
  void sweep(Done done, const std::string& by = kAnOperator);
  /// Keeps the routes in use if fresh ones are worse. Fails if traffic would be dropped, unless that is allowed.
  /// With `force` the fresh ones are installed whatever they cost.
  void rebalance(Done done, const std::string& by = kAnOperator, bool allow_disruption = false, bool force = false);
  /// `target` is either end of a cable, or port 0 for a whole switch.
  void drain(PortKey target, Done done, const std::string& by = kAnOperator);
  void undrain(PortKey target, Done done, const std::string& by = kAnOperator);
  void act_on_port(PortKey port, PortAction action, Done done, const std::string& by = kAnOperator);
  void hand_over(Done done, const std::string& by = kAnOperator);

  // For orders that the caller puts into the order_book() itself.

  /// False, with `done` told why, unless this manager runs the subnet.
  bool can_command(Done& done);
  /// Answers once the hardware has the drain with that subject, if any, and the book is stored. For a master.
  void await_drain(const std::string& subject, std::string words, Done done, const std::string& by);
  /// Answers once the book is stored, for an order that the hardware has no part in.
  void await_storing(const std::string& words, Done done, const std::string& by);

  /// All that have been ordered, whether or not the hardware has them yet.
  std::shared_ptr<const Tenants> tenants() const;
  void order_tenants(TenantOrder order, TenantDone done);
  /// Reads the P_Keys of every port from the hardware. The reading is null if that fails.
  void read_keys(std::function<void(CommandResult, std::shared_ptr<const KeyReading>)> done);

  void order_job(JobOrder order, JobDone done);

 private:
  std::unique_ptr<Lifecycle> core_;
};

}  // namespace weft::sm
