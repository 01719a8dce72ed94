#include "app/weftd/telemetry.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include <atomic>
#include <optional>
#include <random>
#include <utility>

#include "api/core/server.h"
#include "api/inventory/fitness_report.h"
#include "api/routes.h"
#include "api/telemetry/doctor_report.h"
#include "api/telemetry/map.h"
#include "api/telemetry/map_routes.h"
#include "api/telemetry/monitor.h"
#include "api/telemetry/traffic.h"
#include "app/weftd/cables.h"
#include "app/weftd/page.h"
#include "base/version.h"
#include "base/worker_pool.h"
#include "diagnosis/doctor/last_round.h"

namespace weft::app {
namespace {

/// The manager's status, if there is one, with the rest of the daemon's alarms.
sm::Status whole_status(const Services& services) {
  sm::Status status = services.manager != nullptr ? services.manager->status() : sm::Status();
  for (sm::Alarm& alarm : services.alarms()) status.alarms.push_back(std::move(alarm));
  return status;
}

/// A manager that has lost its link still has its last snapshot, and a scheduler must not act on that.
void require_current_view(const sm::Status& status) {
  if (status.ready && (status.state == sm::ManagerState::Master || status.observing)) return;
  throw Error(
      "This weftd cannot judge servers: it stands by, has lost the fabric, or has yet to bring it up. Ask the master; "
      "`weft status` names it.");
}

diagnosis::TelemetrySettings polling_of(const Config& config) {
  diagnosis::TelemetrySettings settings = config.telemetry;
  settings.series.roles = config.manager.routing.roles;
  if (!config.metrics) settings.when = diagnosis::PollWhen::Never;
  return settings;
}

class Telemetry final : public Feature {
 public:
  Telemetry(const Services& services, const Config& config, EpisodeHistory* history)
      : services_(services), server_(services.api) {
    const auto status = [this] { return whole_status(services_); };
    if (services.manager != nullptr) {
      feed_.emplace(services.loop, *services.transactor, *services.manager, *services.ledger, status, doctor_);
      cables_.emplace(services, *feed_, *doctor_);
      if (history != nullptr) history->follow(*feed_);
      reload(config);
      serve_check();
      serve_counters();
      serve_doctor_and_map();
    }
    monitor_.emplace(api::Monitor::Sources{[this](exporter::Families& out) { add_metrics(out); }, status,
                                           services.manager, services.transactor, feed_ ? &*feed_ : nullptr,
                                           [this] { return cables_->scrape(); }});
    // Routes are bound until the loop runs, and only then may requests for them come.
    services.loop.post([this] { routes_complete_ = true; });
    // A listener needs a thread.
    if (ThreadlessLoop::of(services.loop) == nullptr) listen(config);
  }

  void reload(const Config& config) override {
    if (!feed_ || !cables_) return;
    cables_->configure(polling_of(config), config.quarantine);
    feed_->configure(polling_of(config));
  }

 private:
  void listen(const Config& config) {
    if (config.metrics) {
      metrics_.emplace(*config.metrics, [this](http::Request request, auto responder) {
        services_.loop.post([this, request = std::move(request), responder] { monitor_->answer(request, responder); });
      });
      spdlog::info("Metrics are at http://{}/metrics", metrics_->address().to_string());
    }
    if (config.web) {
      web_.emplace(
          *config.web, [this](http::Request request, auto responder) { answer_browser(std::move(request), responder); },
          http::Limits{}, config.web_names);
      spdlog::info("The map is at http://{}/", web_->address().to_string());
    }
  }

  void add_metrics(exporter::Families& out) const {
    out.gauge("weft_build_info", "The version of weftd.").add(1, {{"version", std::string(version())}});
    for (const MetricSource& source : *services_.metric_sources) source(out);
  }

  /// What `then` throws is sent as the failure, since the manager may have changed its state while the call waited.
  void with_sample(const api::AnyCall& call, std::function<void(const std::shared_ptr<const exporter::Sample>&)> then) {
    feed_->await_sample([this, call, then = std::move(then)](const auto& sample) {
      server_.run_on_loop(call, [then, sample](const api::AnyCall&) { then(sample); });
    });
  }

  void serve_doctor_and_map() {
    server_.serve(api::kDoctor, [this](const api::Call<api::DoctorReport>& call) {
      cables_->note_reader();
      with_sample(call, [this, call](const auto& sample) {
        server_.offload(call,
                        [doctor = doctor_, snapshot = server_.snapshot(), status = whole_status(services_), sample] {
                          return api::doctor_report(*snapshot, doctor->round(*snapshot, status, sample.get(), true));
                        });
      });
    });
    server_.serve(api::kMap, [this](const api::Call<api::FabricMap>& call) {
      const auto snapshot = server_.snapshot();
      const api::Arguments& known = call.arguments();
      if (known.text("known_run", run_) == run_ &&
          known.text("known_generation") == std::to_string(snapshot->generation))
        return call.reply({run_, snapshot->generation});
      server_.offload(call, [snapshot, run = run_, layout = known.text("known_layout")] {
        return api::map_of(*snapshot, run, layout);
      });
    });
    server_.serve(api::kMapRoutes);
  }

  void serve_check() {
    const auto last = std::make_shared<diagnosis::LastRound>();
    server_.serve(api::kCheck, [this, last](const api::Call<api::FitnessReport>& call) {
      require_current_view(whole_status(services_));
      with_sample(call, [this, call, last](const auto& sample) {
        server_.offload(call, [call, last, doctor = doctor_, snapshot = server_.snapshot(),
                               status = whole_status(services_), sample] {
          require_current_view(status);
          const auto findings =
              last->of(*snapshot, sample.get(), [&] { return doctor->round(*snapshot, status, sample.get(), false); });
          return api::answer_check({*snapshot, *findings, status.routes_damaged}, sample != nullptr, call.arguments());
        });
      });
    });
  }

  void serve_counters() {
    server_.serve(api::kCounters, [this](const api::Call<api::NodeCounters>& call) {
      with_sample(call, [this, call](const auto& sample) {
        server_.offload(call, [call, snapshot = server_.snapshot(), sample] {
          return api::counters_of(*snapshot, call.arguments().required("node"), sample.get());
        });
      });
    });
    server_.serve(api::kTop, [this](const api::Call<api::Top>& call) {
      const size_t count = call.arguments().integer("limit", 8, 1, 10'000);
      with_rates(call, [count, &server = server_](const exporter::Sample& sample) {
        return api::top_of(sample, *server.snapshot(), count);
      });
    });
    server_.serve(api::kMapLoad, [this](const api::Call<api::MapLoad>& call) { with_rates(call, api::map_load_of); });
  }

  template <class Reply, class View>
  void with_rates(const api::Call<Reply>& call, View view) {
    const bool following = call.arguments().flag("following");
    const diagnosis::CounterFeed::SampleWaiter answer = [this, call, view](const auto& sample) {
      if (!sample) return call.fail(feed_->why_idle(), 503);
      server_.offload(call, [view, sample] { return view(*sample); });
    };
    if (!call.arguments().flag("latest")) return feed_->await_rates(following, answer);
    feed_->await_sample(
        [this, answer](const auto& sample) { sample ? answer(sample) : feed_->await_rates(true, answer); });
  }

  void answer_browser(http::Request request, const std::shared_ptr<http::Responder>& responder) {
    if (!request.path.starts_with("/v1/")) return responder->send(api::serve_page(page_files(), request));
    if (!routes_complete_) return responder->send(http::Response::text(503, "weftd is starting.\n"));
    server_.handle(std::move(request), responder);
  }

  Services services_;
  api::Server& server_;
  std::shared_ptr<diagnosis::Doctor> doctor_ = std::make_shared<diagnosis::Doctor>();
  const std::string run_ = fmt::format("{:08x}", std::random_device()());
  std::atomic<bool> routes_complete_ = false;
  std::optional<diagnosis::CounterFeed> feed_;
  std::optional<Cables> cables_;
  std::optional<api::Monitor> monitor_;
  std::optional<http::Server> metrics_;
  std::optional<http::Server> web_;
};

}  // namespace

std::unique_ptr<Feature> start_telemetry(const Services& services, const Config& config, EpisodeHistory* history) {
  return std::make_unique<Telemetry>(services, config, history);
}

}  // namespace weft::app
