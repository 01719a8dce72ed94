#include "app/weftd/cables.h"

#include <algorithm>

#include "api/manager/orders.h"
#include "api/routes.h"
#include "api/telemetry/cables.h"
#include "app/weftd/order_routes.h"
#include "exporter/registers/metrics.h"

namespace weft::app {
namespace {

constexpr int kPollsInARound = 20;
/// A listing of so few ports reads them afresh: those of the largest switch.
constexpr size_t kMostPortsReadOnDemand = kMostPorts;

Duration round_interval(const diagnosis::TelemetrySettings& settings) {
  return settings.register_interval.value_or(kPollsInARound * settings.polling.interval);
}

}  // namespace

Cables::Cables(const Services& services, diagnosis::CounterFeed& feed, diagnosis::Doctor& doctor)
    : services_(services),
      feed_(feed),
      warden_(services.loop, *services.manager, services.record,
              [this, &doctor] {
                facts_ = std::make_shared<diagnosis::CableFacts>(warden_.facts());
                doctor.note_cables(facts_);
              }),
      reader_(*services.transactor,
              {.published = [this] { warden_.take(reader_.readings()); },
               .others_busy = [this] { return feed_.in_a_poll() || services_.manager->status().busy; }}) {
  feed_.accompany({.follow = std::bind_front(&Cables::follow, this), .take = [this](const exporter::Sample& sample) {
                     reader_.take(sample);
                     warden_.take(sample);
                     if (warden_.wants_another_poll()) feed_.hurry();
                   }});
  services_.metric_sources->push_back([this](exporter::Families& out) { add_metrics(out); });
  serve_cables();
  serve_quarantine();
}

void Cables::configure(const diagnosis::TelemetrySettings& telemetry, const diagnosis::QuarantineSettings& quarantine) {
  settings_ = telemetry;
  serialised_.reset();
  warden_.configure(quarantine);
}

void Cables::follow(std::shared_ptr<const Fabric> fabric, uint16_t pkey_index) {
  if (!fabric) warden_.lose_sight();
  if (!settings_.registers) fabric.reset();
  if (!fabric) section_.reset();
  exporter::RegisterSettings settings{.interval = round_interval(settings_),
                                      .rest_unread = settings_.polling.rest_unread && !settings_.register_interval,
                                      .pkey_index = pkey_index};
  settings.requests_per_second = std::min(settings.requests_per_second, settings_.polling.requests_per_second);
  reader_.configure(settings);
  reader_.follow(std::move(fabric));
}

std::shared_ptr<const exporter::Section> Cables::scrape() {
  reader_.note_reader();
  const std::shared_ptr<const exporter::Readings> readings = reader_.readings();
  if (readings->devices.empty()) return nullptr;
  if (readings == serialised_ || services_.loop.now() < serialise_from_) return section_;
  serialised_ = readings;
  serialise_from_ = services_.loop.now() + std::min(round_interval(settings_) / 4, 4 * settings_.polling.interval);
  const auto made = std::make_shared<std::shared_ptr<const exporter::Section>>();
  feed_.in_background(
      [made, readings, fabric = services_.manager->snapshot()->fabric, series = settings_.series] {
        *made = exporter::Section::of(exporter::register_metrics(*fabric, *readings, series));
      },
      [this, made] { section_ = *made; });
  return section_;
}

void Cables::add_metrics(exporter::Families& out) const {
  out.counter("weft_register_requests_total", "Requests for the vendor's registers.")
      .add(static_cast<double>(reader_.requests()));
  out.gauge("weft_quarantine_links", "Links by their stage of quarantine.");
  using enum sm::QuarantineStage;
  for (const sm::QuarantineStage stage : {Quarantined, Pinned, OnTrial, Exempt}) {
    out.add(static_cast<double>(std::ranges::count(facts_->watched, stage, &diagnosis::WatchedLink::stage)),
            {{"stage", name_of(stage)}});
  }
}

void Cables::serve_cables() {
  services_.api.serve(api::kCables, [this](const api::Call<api::CableList>& call) {
    const auto snapshot = services_.api.snapshot();
    if (const std::string why = feed_.why_idle(); !why.empty()) throw api::Unavailable(why);
    if (!settings_.registers) throw api::Unavailable("This weftd reads no cables: `telemetry.registers` is off.");
    const Fabric& fabric = *snapshot->fabric;
    const std::string node = call.arguments().text("node");
    std::vector<PortKey> ends;
    if (const auto named = node.empty() ? std::vector<PortRef>() : api::ports_named(fabric, node);
        named.size() <= kMostPortsReadOnDemand) {
      for (const PortRef port : named) {
        ends.push_back(fabric.key(port));
        if (const PortRef peer = fabric.port(port).peer) ends.push_back(fabric.key(peer));
      }
    }
    reader_.read_now(ends, [this, call, node] {
      services_.api.offload(call, [node, snapshot = services_.manager->snapshot(), facts = warden_.facts()] {
        return api::cables_of(*snapshot, api::ports_named(*snapshot->fabric, node), facts);
      });
    });
  });
}

void Cables::serve_quarantine() {
  api::Server& server = services_.api;
  server.serve(api::kQuarantine, [this, &server](const api::Call<api::QuarantineList>& call) {
    const sm::Status status = services_.manager->status();
    const std::string idle = !facts_->settings.enabled                  ? "`quarantine.enabled` is off."
                             : status.observing                         ? "This weftd only observes."
                             : status.state != sm::ManagerState::Master ? "This manager is not master."
                                                                        : feed_.why_idle();
    server.offload(call, [idle, snapshot = server.snapshot(), facts = warden_.facts()] {
      api::QuarantineList list = api::quarantines_of(*snapshot, facts);
      list.idle_because = api::unless_empty(idle);
      return list;
    });
  });
  using diagnosis::QuarantineOrder;
  const auto give = [this, &server](const api::Call<api::OrderOutcome>& call, QuarantineOrder order) {
    const PortKey port = api::quarantined_port(*server.snapshot(), call.arguments());
    sm::CommandDone done = [call](const sm::CommandResult& result) {
      result.ok ? call.reply({{result.message}, result.replicated}) : call.fail(result.message, 409);
    };
    if (order != QuarantineOrder::Release) done = warning_of_standby(*server.snapshot(), std::move(done));
    warden_.docket().order(order, port, call.user(), std::move(done));
  };
  server.serve(api::kPinLink, [give](const api::Call<api::OrderOutcome>& call) {
    give(call, call.arguments().flag("in_service") ? QuarantineOrder::PinInService : QuarantineOrder::Pin);
  });
  server.serve(api::kReleaseLink,
               [give](const api::Call<api::OrderOutcome>& call) { give(call, QuarantineOrder::Release); });
}

}  // namespace weft::app
