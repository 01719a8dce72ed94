#include "app/weftd/history.h"

#include <spdlog/spdlog.h>

#include "api/history/report.h"
#include "api/routes.h"
#include "base/worker_pool.h"
#include "diagnosis/history/exchange.h"
#include "diagnosis/history/inquiry.h"
#include "diagnosis/history/keeper.h"
#include "diagnosis/telemetry/counter_feed.h"

namespace weft::app {
namespace {

namespace episodes = diagnosis::history;

constexpr int kRecordingNiceness = 39;  // The lowest priority, whatever the daemon has.

class RecordedHistory final : public EpisodeHistory {
 public:
  RecordedHistory(const Services& services, sm::EventStore& events)
      : services_(services),
        archive_(std::make_shared<episodes::Archive>(services.state_dir / episodes::kHistoryFile)),
        exchange_(archive_, background()) {
    keeper_ = std::make_shared<episodes::Keeper>(
        services.loop, *services.manager, archive_,
        episodes::Keeper::Hooks{background(), services.record, [this] { exchange_.offer_news(); }});
    events.watch([keeper = std::weak_ptr(keeper_)](const sm::StoredEvent& stored) {
      if (const auto live = keeper.lock()) live->take(stored.event);
    });
    services.api.serve(api::kHistory, [this](const Call& call) { answer(call, std::nullopt); });
  }

  ~RecordedHistory() override {
    keeper_.reset();
    worker_.finish();
  }

  void follow(diagnosis::CounterFeed& feed) override {
    feed_ = &feed;
    feed.watch([this](const std::shared_ptr<const exporter::Sample>& sample) {
      sample ? keeper_->take(sample) : keeper_->stop_polling();
    });
  }

  std::vector<sm::Alarm> alarms() const override {
    const std::string failure = archive_->failure();
    if (failure.empty()) return {};
    return {{sm::AlarmKind::StoreFailing, "repairs go on, and the history is kept in memory: " + failure}};
  }

  sm::PeerGuest& peer_guest() override { return exchange_; }

 private:
  using Call = api::Call<api::HistoryReport>;

  exporter::Offload background() {
    return [this](EventLoop::Job work, EventLoop::Job then) {
      worker_.post([this, work = std::move(work), then = std::move(then)] {
        try {
          work();
        } catch (const std::exception& error) {
          spdlog::error("The history has failed, and the manager goes on without it: {}", error.what());
        }
        services_.loop.post(then);
      });
    };
  }

  /// A job that has just ended is answered for after one more sweep and poll, when the question has been `asked`
  /// before.
  void answer(const Call& call, std::optional<WallTime> asked) {
    keeper_->catch_up([this, call, asked](WallTime now) {
      const bool may_poll = !asked && keeper_->recording() && feed_ != nullptr && feed_->why_idle().empty();
      services_.api.run_off_loop(
          call, false,
          [this, call, now = asked.value_or(now), may_poll, again = asked.has_value(), swept = keeper_->swept_until(),
           goes_on = keeper_->record_goes_on()](const api::AnyCall&) {
            try {
              episodes::Question question = api::history_question(call.arguments(), now);
              question.swept_until = swept;
              question.record_goes_on = goes_on;
              const episodes::Answer found = episodes::inquire(*archive_, question);
              const bool poll = may_poll && found.awaits_poll;
              if (again || (!poll && !found.awaits_sweep)) return call.reply(api::history_report(question, found));
              services_.loop.post(
                  [this, call, now, until = found.until, poll] { answer_later(call, now, until, poll); });
            } catch (const episodes::NotRecorded& error) {
              call.fail(error.what(), 404);
            }
          });
    });
  }

  void answer_later(const Call& call, WallTime asked, WallTime until, bool poll) {
    const auto sweep = [this, call, asked, until] {
      keeper_->await_sweep(until, [this, call, asked] { answer(call, asked); });
    };
    poll ? feed_->await_rates(true, [sweep](const auto&) { sweep(); }) : sweep();
  }

  const Services services_;
  WorkerPool worker_{services_.loop, {.niceness = kRecordingNiceness}};
  const std::shared_ptr<episodes::Archive> archive_;
  episodes::Exchange exchange_;
  std::shared_ptr<episodes::Keeper> keeper_;
  diagnosis::CounterFeed* feed_ = nullptr;
};

}  // namespace

std::unique_ptr<EpisodeHistory> start_history(const Services& services, sm::EventStore& events) {
  if (services.manager != nullptr) return std::make_unique<RecordedHistory>(services, events);
  services.api.serve(api::kHistory, [](const auto&) {
    throw api::Unavailable("This weftd runs with --no-sm, and knows no fabric. Ask a subnet manager.");
  });
  return nullptr;
}

}  // namespace weft::app
