#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "diagnosis/history/archive.h"
#include "diagnosis/history/kinds.h"
#include "exporter/poller.h"
#include "sm/manager.h"

namespace weft::diagnosis::history {

class Recorder;
struct Clues;

/// Records while its manager is master or observes. Every call is made on the event loop, where it only notes the time
/// and passes on a pointer, so that it never holds up a repair.
class Keeper {
 public:
  struct Hooks {
    exporter::Offload background;  ///< It must run one job at a time, in order.
    sm::EventSink record;
    std::function<void()> stored;  ///< The archive has news.
  };

  /// It has the archive loaded.
  Keeper(EventLoop& loop, sm::Manager& manager, std::shared_ptr<Archive> archive, Hooks hooks);
  /// Leaves a last job that ends the chapter.
  ~Keeper();

  void take(const sm::Event& event);
  void take(const std::shared_ptr<const exporter::Sample>& sample);
  void stop_polling();
  /// Calls back once the archive has all that has happened until `now`.
  void catch_up(std::function<void(WallTime now)> done);
  bool recording() const { return recording_; }
  /// Whether this manager is recording, or is the standby of a master that answers.
  bool record_goes_on() const;
  /// Until when a master's sweeps have shown that no trap was lost. None on any other manager.
  std::optional<WallTime> swept_until() const;
  /// Brings a sweep forward, and calls back once that has reached `time`, or after a few seconds.
  void await_sweep(WallTime time, EventLoop::Job done);

 private:
  using Work = std::function<void(Recorder&)>;
  struct Desk;

  struct SweepWaiter {
    WallTime time;
    TimePoint deadline;
    EventLoop::Job done;
  };

  /// Starts or ends the watch as the manager's state demands, and notices if the process has stood still.
  void look();
  void tick();
  /// What a sweep has found is in the snapshots only once the manager is idle again.
  void note_idleness();
  void answer_sweep_waiters();
  WallTime wall_time_of(TimePoint time) const;
  Clues clues() const;
  void take_snapshot();
  void hand(Work work, EventLoop::Job then = {});
  /// With `last`, the watch ends.
  void store(bool anyway, bool last, EventLoop::Job then = {});

  EventLoop& loop_;
  sm::Manager& manager_;
  const Hooks hooks_;
  const std::shared_ptr<Desk> desk_;  // Only background jobs touch it.
  bool recording_ = false, observing_ = false, storing_ = false;
  WallTime now_;  // Of the last look. It never goes back within a watch.
  WallTime all_good_, thawed_;
  TimePoint idle_at_;
  std::vector<SweepWaiter> sweep_waiters_;
  std::optional<WallTime> poll_began_, behind_since_;
  int waiting_snapshots_ = 0, waiting_samples_ = 0;
  std::shared_ptr<const sm::Jobs> last_jobs_;
  std::shared_ptr<const sm::Inventory> last_inventory_;
  Timer ticker_, soon_, sweep_look_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
};

}  // namespace weft::diagnosis::history
