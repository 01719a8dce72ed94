#include "exporter/poller.h"

#include <algorithm>

namespace weft::exporter {

constexpr mad::Duration kHurriedInterval = std::chrono::seconds(1);
constexpr mad::Duration kHurryLasts = std::chrono::seconds(10);

Poller::Poller(mad::Transactor& transactor, PollSettings settings, Hooks hooks)
    : transactor_(transactor), settings_(settings), hooks_(std::move(hooks)), timer_(transactor.loop()) {}

void Poller::configure(PollSettings settings) {
  settings_ = settings;
  schedule();
}

void Poller::follow(std::shared_ptr<const Fabric> fabric) {
  fabric_ = std::move(fabric);
  if (!fabric_) {
    timer_.cancel();
    poll_.reset();
    round_.reset();
  }
  schedule();
}

void Poller::hurry() {
  hurry_until_ = transactor_.loop().now() + kHurryLasts;
  schedule();
}

void Poller::schedule() {
  if (!fabric_ || round_) return;
  const mad::TimePoint now = transactor_.loop().now();
  mad::TimePoint due = now;
  if (sample_) {
    // However keen the watcher, the wire rests for twice as long as a poll takes.
    const mad::Duration hurried = std::max(kHurriedInterval, 3 * (sample_->ended - sample_->began));
    due = sample_->began + (now < hurry_until_ ? std::min(hurried, settings_.interval) : settings_.interval);
  }
  timer_.start(std::max(due, now) - now, [this] { begin(); });
}

void Poller::begin() {
  round_ = std::make_shared<bool>();
  const auto next = std::make_shared<Sample>();
  offload([next, previous = sample_, fabric = fabric_,
           now = transactor_.loop().now()] { *next = Sample::after(previous.get(), fabric, now); },
          [this, next] { read(next); });
}

void Poller::read(const std::shared_ptr<Sample>& sample) {
  poll_ = std::make_unique<Poll>(transactor_, *sample, settings_, stats_, hooks_.manager_busy,
                                 [this, sample] { finish(sample); });
}

void Poller::finish(const std::shared_ptr<Sample>& sample) {
  sample->ended = transactor_.loop().now();
  offload([sample, previous = sample_] { sample->finish(previous.get()); },
          [this, sample] {
            poll_.reset();
            round_.reset();
            sample_ = sample;
            ++stats_.polls;
            schedule();
            if (hooks_.sampled) hooks_.sampled(sample);
          });
}

void Poller::offload(mad::EventLoop::Job work, mad::EventLoop::Job then) {
  auto if_wanted = [round = std::weak_ptr(round_), then = std::move(then)] {
    if (!round.expired()) then();
  };
  if (hooks_.offload) return hooks_.offload(std::move(work), std::move(if_wanted));
  transactor_.loop().offload(std::move(work), std::move(if_wanted));
}

}  // namespace weft::exporter
