#pragma once

// The states of a manager, and the moves between them. Each state runs one activity, which a move replaces.
// lifecycle.cpp has the activities, lifecycle_rivals.cpp the decisions that other managers force,
// lifecycle_features.cpp those about features that Weft does not support, and lifecycle_ports.cpp the watch on the
// other ports of the manager's adapter.

#include <mutex>

#include "sm/master/master.h"
#include "sm/sweep/feature_watch.h"
#include "sm/sweep/sweep.h"

namespace weft::sm {

class Lifecycle {
 public:
  Lifecycle(mad::Transactor& wire, Ledger& memory, Settings settings, EventSink events);
  ~Lifecycle();

  void start();
  void stop(std::function<void()> stopped);
  void hand_over(CommandDone done);
  /// A standby's or an observer's sweep on request.
  void refresh_view(CommandDone done);

  /// Calls `done` from the loop.
  void answer(CommandDone done, CommandResult result);
  /// False, with `done` told why, unless this manager runs the subnet.
  bool can_command(CommandDone& done);

  std::shared_ptr<const Snapshot> snapshot() const;
  std::shared_ptr<const Snapshot> snapshot_to_show() const;
  void attach(std::shared_ptr<const Inventory> inventory, std::shared_ptr<const MaintenanceWindows> maintenance);
  bool ready() const { return master ? master->ready() : view_is_whole_; }
  bool busy() const { return master ? master->busy() : sweeping_ || move_.pending(); }

  /// Whether this manager is master, and its policy keeps some ports apart.
  bool enforces_partitions() const;

  mad::Transactor& transactor;
  EventLoop& loop;
  Ledger& ledger;
  Reporter reporter;
  ManagerStats stats;
  TimePoint swept;  ///< When the last full sweep that it made while not master began.
  IntentStore intent;
  Survey survey;
  Keyring keys;
  PendingWork pending;
  Writer writer;
  Election election;
  std::unique_ptr<Master> master;
  WallTime since;
  std::set<PortNumber> ports_in_init;
  std::vector<std::function<void(std::shared_ptr<const Snapshot>)>> watchers;

 private:
  static void begin(Task& slot, Task task) {
    slot = std::move(task);
    slot.start();
  }

  void halt();
  void receive(const mad::Packet& packet);
  /// From the loop, since the caller may belong to the state that ends.
  void move_to(ManagerState state, std::string why);
  void enter(ManagerState state, const std::string& why);
  Task sweep(Stance stance);
  Task discover();
  std::string claim_port();
  std::string port_trouble();
  /// A standby's or an observer's activity.
  Task keep_view();
  void publish(std::shared_ptr<Snapshot> made, bool again = false);
  /// For news of the managers, the features or the inventory, which publish() adds to the last snapshot's picture.
  void publish_again();

  Task watch_for_freezes();
  Task watch_managers();
  Task watch_own_link();
  Task watch_other_ports();
  void follow_intent();
  void alarm_about_store();
  void review_kept_memberships();
  void decide_as_candidate();
  void decide_as_standby();
  /// Raises or lowers the writer's fence. True if it is down.
  bool decide_as_master();
  bool stands_alone();
  Task hand_over_on_request(CommandDone done);
  Task give_way(PeerManager successor, std::string why, bool rest, CommandDone done);
  Task leave(bool was_master, bool only_to_weft, std::function<void()> stopped);
  Task notify(Control control, Guid to);
  void obey(Control control, Guid sender);

  /// When the features were last read.
  struct FeaturesRead {
    uint64_t full_sweeps = 0, survey = 0;
    TimePoint time;
  };

  void watch_features();
  Task read_features(FeatureWatch::Again again, mad::Priority priority);
  void heed_features();
  /// Whether this manager lets that one have the subnet, whatever their priorities.
  bool defers_to(const PeerManager& other) const;
  bool yields_to(const PeerManager& other) const { return election.outranks_us(other) || defers_to(other); }

  FeatureWatch features_{transactor, survey, pending};
  FeaturesRead features_read_;
  Timer move_;
  bool claimed_ = false;
  bool stopping_ = false;
  bool sweeping_ = false;
  bool view_is_whole_ = false;
  int own_port_silences_ = 0;  // In a row.
  uint64_t sweep_cost_ = 0;
  uint64_t generation_ = 0;
  std::optional<PeerManager> last_master_;
  std::optional<TimePoint> waiting_since_, rival_since_, policies_differ_since_;
  TimePoint next_nudge_, next_handover_;
  std::pair<Guid, TimePoint> last_handover_;  // The last that was received: from whom, and when.
  std::vector<CommandDone> view_waiters_;     // Oldest first. They outlast an activity that is cut short.
  TimePoint next_look_at_ports_;
  std::shared_ptr<const Inventory> inventory_;
  std::shared_ptr<const MaintenanceWindows> maintenance_;
  mutable std::mutex snapshot_mutex_;
  std::shared_ptr<const Snapshot> snapshot_;
  bool view_is_old_ = false;  // It dates from an earlier state. Under the same mutex.
  Task activity_, watching_freezes_, watching_, handing_over_, notifying_, reading_features_;
};

}  // namespace weft::sm
