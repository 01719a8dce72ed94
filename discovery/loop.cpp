#include "discovery/loop.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <map>
#include <thread>

namespace weft::discovery {

struct Loop::Parts {
  struct Topic {
    TimePoint since;
    int count = 0;
  };

  void schedule_tick() {
    timer.expires_after(period);
    timer.async_wait([this](boost::system::error_code error) {
      if (error) return;
      schedule_tick();
      tick();
    });
  }

  boost::asio::io_context io{1};
  boost::asio::steady_timer timer{io};
  boost::asio::thread_pool disk{1}, crypto{1};
  Duration period{};
  Task tick;
  std::thread thread;
  std::map<std::string, Topic> topics;
};

Loop::Loop(std::function<TimePoint()> clock) : clock_(std::move(clock)), parts_(std::make_unique<Parts>()) {}

Loop::~Loop() { stop(); }

void Loop::start(Duration period, Task tick) {
  parts_->period = period;
  parts_->tick = std::move(tick);
  parts_->schedule_tick();
  parts_->thread = std::thread([this] {
    pthread_setname_np(pthread_self(), "weft-nvme");
    // Whatever goes wrong here must not take the subnet manager down with it.
    while (!parts_->io.stopped()) {
      try {
        parts_->io.run();
      } catch (const std::exception& error) {
        warn("internal", std::string("internal error: ") + error.what());
      }
    }
  });
}

void Loop::stop() {
  parts_->io.stop();
  if (parts_->thread.joinable()) parts_->thread.join();
  for (auto* pool : {&parts_->disk, &parts_->crypto}) {
    pool->stop();
    pool->join();
  }
}

void Loop::post(Task task) { boost::asio::post(parts_->io, std::move(task)); }

void Loop::offload(Worker worker, Task work, Task done) {
  boost::asio::post(worker == Worker::Disk ? parts_->disk : parts_->crypto,
                    [this, work = std::move(work), done = std::move(done)]() mutable {
                      work();
                      post(std::move(done));
                    });
}

boost::asio::io_context& Loop::io() { return parts_->io; }

void Loop::warn(std::string_view topic, const std::string& message) {
  constexpr int kLinesAMinute = 10;
  Parts::Topic& recent = parts_->topics[std::string(topic)];
  if (recent.count == 0 || now() - recent.since > std::chrono::minutes(1)) recent = {now(), 0};
  if (++recent.count > kLinesAMinute) return;
  spdlog::warn("nvme: {}{}", message, recent.count == kLinesAMinute ? " (no more of these for up to a minute)" : "");
}

}  // namespace weft::discovery
