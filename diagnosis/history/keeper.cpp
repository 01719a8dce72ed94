#include "diagnosis/history/keeper.h"

#include <spdlog/spdlog.h>

#include <utility>

#include "diagnosis/history/recorder.h"

namespace weft::diagnosis::history {
namespace {

constexpr Duration kKeeperTick = std::chrono::seconds(1);
/// A loop that has not run for so long has been stopped, or the clock has been set forward.
constexpr Duration kStoodStill = std::chrono::seconds(5);
constexpr Duration kSweepLook = std::chrono::milliseconds(25), kSweepPatience = std::chrono::seconds(5);
// Each holds megabytes of a large fabric. Past these, later ones are passed over, and the record says so.
constexpr int kMostWaitingSnapshots = 32, kMostWaitingSamples = 3;

}  // namespace

struct Keeper::Desk {
  void use(const Work& work) {
    try {
      if (recorder) work(*recorder);
    } catch (const std::exception& error) {
      spdlog::error("Recording the history failed, and begins afresh: {}", error.what());
      recorder.reset();
    }
  }

  std::shared_ptr<Archive> archive;
  std::optional<Recorder> recorder;
};

Keeper::Keeper(EventLoop& loop, sm::Manager& manager, std::shared_ptr<Archive> archive, Hooks hooks)
    : loop_(loop),
      manager_(manager),
      hooks_(std::move(hooks)),
      desk_(std::make_shared<Desk>()),
      ticker_(loop),
      soon_(loop),
      sweep_look_(loop) {
  desk_->archive = std::move(archive);
  hooks_.background([desk = desk_] { desk->archive->load(); }, [] {});
  store(false, false);
  manager_.watch([this, alive = std::weak_ptr(alive_)](const std::shared_ptr<const sm::Snapshot>& snapshot) {
    // A move between tenants changes no route, and thousands may come in a second.
    if (alive.expired() || (snapshot->moved && snapshot->jobs == last_jobs_ && snapshot->inventory == last_inventory_))
      return;
    look();
    take_snapshot();
  });
  ticker_.start(kKeeperTick, [this] { tick(); });
}

Keeper::~Keeper() {
  if (!recording_) return;
  if (const WallTime now = loop_.wall_time(); now - now_ < kStoodStill) now_ = std::max(now_, now);
  store(true, true);
}

void Keeper::hand(Work work, EventLoop::Job then) {
  hooks_.background([desk = desk_, work = std::move(work)] { desk->use(work); },
                    [alive = std::weak_ptr(alive_), then = std::move(then)] {
                      if (then && !alive.expired()) then();
                    });
}

void Keeper::store(bool anyway, bool last, EventLoop::Job then) {
  struct Outcome {
    std::string notice;
    bool failed = false;
  };
  const auto outcome = std::make_shared<Outcome>();
  hooks_.background(
      [desk = desk_, outcome, now = now_, behind = behind_since_, anyway, last, recording = recording_] {
        desk->use([&](Recorder& recorder) {
          if (behind) recorder.miss(BlindKind::Overwhelmed, *behind, now);
          recorder.catch_up(now, anyway);
        });
        outcome->failed = recording && !last && !desk->recorder;
        if (last) desk->recorder.reset();
        desk->archive->store();
        outcome->notice = desk->archive->take_notice();
      },
      [this, alive = std::weak_ptr(alive_), outcome, then = std::move(then)] {
        if (alive.expired()) return;
        if (outcome->failed) recording_ = false;
        if (!outcome->notice.empty())
          hooks_.record(
              {.severity = sm::Severity::Error, .kind = sm::EventKind::StoreDamaged, .what = outcome->notice});
        if (hooks_.stored) hooks_.stored();
        if (then) then();
      });
}

void Keeper::look() {
  const WallTime now = from_milliseconds(to_milliseconds(loop_.wall_time()));
  const sm::Status status = manager_.status();
  const std::shared_ptr<const sm::Snapshot> snapshot = manager_.snapshot();
  const bool sees = status.ready && (status.state == sm::ManagerState::Master || status.observing) && snapshot &&
                    snapshot->fabric->node_count() > 1;
  const bool clock_set_back = now < now_ - kStoodStill;
  if (recording_ && (now - now_ > kStoodStill || clock_set_back)) {
    hand([from = now_, now](Recorder& recorder) { recorder.miss(BlindKind::Frozen, from, now); });
    thawed_ = now;
  }
  now_ = std::max(now_, now);
  if (recording_ && (!sees || clock_set_back)) {
    store(true, true);
    recording_ = false;
  }
  if (recording_) return;
  now_ = now;
  behind_since_.reset();
  if (!sees) return;
  recording_ = true;
  observing_ = status.observing;
  all_good_ = thawed_ = now;
  hooks_.background(
      [desk = desk_, now, snapshot] {
        try {
          desk->recorder.emplace(*desk->archive, now, snapshot);
        } catch (const std::exception& error) {
          spdlog::error("The history cannot be recorded: {}", error.what());
        }
      },
      [] {});
}

void Keeper::tick() {
  ticker_.start(kKeeperTick, [this] { tick(); });
  look();
  note_idleness();
  if (recording_ && !std::exchange(storing_, true)) store(false, false, [this] { storing_ = false; });
}

WallTime Keeper::wall_time_of(TimePoint time) const {
  return now_ - std::chrono::floor<std::chrono::milliseconds>(std::max<Duration>(loop_.now() - time, {}));
}

void Keeper::note_idleness() {
  if (!recording_ || behind_since_ || manager_.status().busy) return;
  idle_at_ = loop_.now();
  all_good_ = std::max(all_good_, wall_time_of(manager_.sightings(idle_at_).swept));
}

Clues Keeper::clues() const {
  Clues clues{all_good_};
  // Traps wait for a process that stands still, so their arrival says nothing of when they were sent.
  if (all_good_ < thawed_) return clues;
  for (const auto& [guid, time] : manager_.sightings(idle_at_).traps) clues.traps[guid] = wall_time_of(time);
  return clues;
}

bool Keeper::record_goes_on() const {
  if (recording_) return true;
  const std::shared_ptr<const sm::Snapshot> snapshot = manager_.snapshot();
  return snapshot && manager_.status().state == sm::ManagerState::Standby &&
         std::ranges::any_of(snapshot->managers, [](const sm::PeerManager& other) {
           return other.state == sm::ManagerState::Master && other.answering;
         });
}

std::optional<WallTime> Keeper::swept_until() const {
  return recording_ && !observing_ ? std::optional(all_good_) : std::nullopt;
}

void Keeper::await_sweep(WallTime time, EventLoop::Job done) {
  sweep_waiters_.push_back({time, loop_.now() + kSweepPatience, std::move(done)});
  if (!sweep_look_.pending()) sweep_look_.start({}, [this] { answer_sweep_waiters(); });
}

void Keeper::answer_sweep_waiters() {
  look();
  note_idleness();
  for (SweepWaiter& waiter : std::exchange(sweep_waiters_, {})) {
    if (swept_until().value_or(waiter.time) >= waiter.time || loop_.now() >= waiter.deadline) {
      waiter.done();
    } else {
      sweep_waiters_.push_back(std::move(waiter));
    }
  }
  if (sweep_waiters_.empty()) return;
  manager_.look_for_lost_traps();
  sweep_look_.start(kSweepLook, [this] { answer_sweep_waiters(); });
}

void Keeper::take_snapshot() {
  if (!recording_) return;
  if (waiting_snapshots_ >= kMostWaitingSnapshots) {
    behind_since_ = behind_since_.value_or(now_);
    return;
  }
  ++waiting_snapshots_;
  const std::shared_ptr<const sm::Snapshot> snapshot = manager_.snapshot();
  last_jobs_ = snapshot->jobs;
  last_inventory_ = snapshot->inventory;
  hand(
      [snapshot, now = now_, clues = clues(), behind = std::exchange(behind_since_, {})](Recorder& recorder) {
        if (behind) recorder.miss(BlindKind::Overwhelmed, *behind, now);
        recorder.date_by(clues);
        recorder.take(now, snapshot);
      },
      [this] {
        --waiting_snapshots_;
        if (!behind_since_) return;
        look();
        take_snapshot();
      });
}

void Keeper::take(const sm::Event& event) {
  // A change of state brings an event, but need not bring a snapshot.
  if (!soon_.pending()) soon_.start({}, [this] { look(); });
  // An observer tells of a loss before its snapshot shows it.
  const bool unseen = event.kind == sm::AnyEventKind(sm::EventKind::LinkBounced) ||
                      event.kind == sm::AnyEventKind(sm::EventKind::SwitchRebooted);
  if (!recording_ || event.places.empty() || (!unseen && observing_)) return;
  look();
  hand([event, clues = clues()](Recorder& recorder) {
    recorder.date_by(clues);
    recorder.take(event);
  });
}

void Keeper::take(const std::shared_ptr<const exporter::Sample>& sample) {
  look();
  const WallTime began =
      now_ - std::chrono::ceil<std::chrono::milliseconds>(std::max<Duration>(loop_.now() - sample->began, {}));
  const PollTimes times{std::exchange(poll_began_, began), began, now_};
  if (!recording_ || waiting_samples_ >= kMostWaitingSamples) return;
  ++waiting_samples_;
  hand([times, sample](Recorder& recorder) { recorder.take(times, *sample); }, [this] { --waiting_samples_; });
}

void Keeper::stop_polling() {
  if (std::exchange(poll_began_, {}) && recording_)
    hand([now = now_](Recorder& recorder) { recorder.stop_polling(now); });
}

void Keeper::catch_up(std::function<void(WallTime now)> done) {
  look();
  store(true, false, [done = std::move(done), now = now_] { done(now); });
}

}  // namespace weft::diagnosis::history
