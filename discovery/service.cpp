#include "discovery/service.h"

#include <future>
#include <utility>

#include "discovery/core.h"
#include "discovery/zone_orders.h"

namespace weft::discovery {
namespace {

template <class Result>
Result await_answer(Core& core, std::future<Result>& answer) {
  core.loop.yield_until([&] { return answer.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
  return answer.get();
}

/// Runs `question` on the loop, and waits for its answer.
template <class Question>
auto ask_core(Core& core, Question question) {
  auto task = std::make_shared<std::packaged_task<decltype(question())()>>(std::move(question));
  auto answer = task->get_future();
  core.loop.post([task] { (*task)(); });
  return await_answer(core, answer);
}

Outcome await_outcome(Core& core, std::function<void(Done)> request) {
  auto promise = std::make_shared<std::promise<Outcome>>();
  auto answer = promise->get_future();
  core.loop.post([promise = std::move(promise), request = std::move(request)] {
    request([promise](const Outcome& outcome) { promise->set_value(outcome); });
  });
  Outcome outcome = await_answer(core, answer);
  if (outcome.status == wire::Status::Success) return outcome;
  if (!outcome.objection.empty()) throw Objection(outcome.objection);
  throw Failure(outcome.message);
}

Outcome await_order(Core& core, Core::Plan plan, Manner manner) {
  return await_outcome(core,
                       [&core, plan = std::move(plan), manner](const Done& done) { core.order(plan, manner, done); });
}

/// All that the reports are made of. It is quickly taken, so that no host waits while they are made.
struct Picture {
  std::shared_ptr<const Catalog> catalog;
  std::vector<PathState> states;
  std::shared_ptr<const Settings> settings;
  Facts registrations;
  std::vector<std::pair<std::string, ConnectionReport>> connections;

  explicit Picture(const Core& core)
      : catalog(core.directory.catalog()), states(core.directory.path_states()), settings(core.settings()) {}

  /// With those of `only`, or of all hosts if that is empty.
  Picture(const Core& core, const std::string& only) : Picture(core) {
    registrations = core.journal.book().standing(subjects::of(subjects::kHost, only.empty() ? "" : only + " "));
    core.connections.for_each([&](const Controller& controller) {
      if (controller.host_nqn().empty() || (!only.empty() && controller.host_nqn() != only)) return;
      const Link& link = controller.link();
      connections.emplace_back(
          controller.host_nqn(),
          ConnectionReport{link.peer, controller.persistent(), controller.authenticated(), link.tls.has_value()});
    });
  }

  EntryReport entry(uint32_t index) const {
    const Catalog::Item& item = catalog->items[index];
    return {*item.entry, states[item.port], catalog->zoning->names(catalog->zones_of(*item.entry))};
  }

  HostReport describe(const std::string& nqn) const {
    const Zoning& zoning = *catalog->zoning;
    HostReport report{.nqn = nqn, .zones = zoning.names(zoning.host_zones.lists_of(nqn))};
    if (const HostSettings* known = zoning.host(nqn)) {
      report.configured = true;
      report.port_guids = known->port_guids;
      report.addresses = known->addresses;
      report.server = known->server;
    }
    if (const HostSettings* own = settings->host(nqn)) {
      report.has_key = own->has_key();
      report.has_tls_key = own->tls_key.has_value();
    }
    return report;
  }

  /// These, and those that are registered or connected.
  std::map<std::string, HostReport> hosts(const std::vector<std::string>& nqns) const {
    std::map<std::string, HostReport> all;
    const auto host = [&](const std::string& nqn) -> HostReport& {
      const auto known = all.find(nqn);
      return known != all.end() ? known->second : all[nqn] = describe(nqn);
    };
    for (const std::string& nqn : nqns) host(nqn);
    for (const FactPointer& fact : registrations)
      host(fact->as<HostRecord>().nqn).registrations.push_back(fact->as<HostRecord>());
    for (const auto& [nqn, connection] : connections) host(nqn).connections.push_back(connection);
    return all;
  }
};

}  // namespace

Service::Service(std::shared_ptr<const Settings> settings, const Options& options)
    : core_(std::make_unique<Core>(std::move(settings), options)) {}

Service::~Service() = default;

void Service::reload(Reload reload, Done done) {
  core_->loop.post([&core = *core_, reload = std::move(reload), done = std::move(done)] { core.reload(reload, done); });
}

void Service::preview(Reload reload, std::shared_ptr<Reachability> fabric, std::function<void(Preview)> done) {
  core_->loop.post([&core = *core_, reload = std::move(reload), fabric = std::move(fabric), done = std::move(done)] {
    done(core.preview_reload(reload, fabric));
  });
}

void Service::set_reachability(std::shared_ptr<Reachability> fabric) { core_->offer_reachability(std::move(fabric)); }

void Service::set_tenants(ReadTenants tenants, bool leads, std::vector<std::string> deleted) {
  core_->loop.post([&core = *core_, tenants = std::move(tenants), leads, deleted = std::move(deleted)] {
    core.set_tenants(tenants, leads, deleted);
  });
}

/// It waits its turn behind the last move, which may not be stored yet.
void Service::preview(ReadTenants tenants, std::function<void(Preview)> done) {
  const auto plan = [&core = *core_, tenants = std::move(tenants)](Outcome& outcome) {
    static_cast<Preview&>(outcome) = core.preview_tenants(tenants);
    return Facts();
  };
  core_->loop.post([&core = *core_, plan, done = std::move(done)] { core.journal.submit({plan, done}); });
}

void Service::hear(PeerNews news) {
  core_->loop.post([&core = *core_, news = std::move(news)]() mutable { core.hear(std::move(news)); });
}

StatusReport Service::recent_status() const { return core_->recent_status(); }

StatusReport Service::status() const {
  return ask_core(*core_, [this] { return core_->status(); });
}

std::vector<EntryReport> Service::entries() const {
  const Picture picture = ask_core(*core_, [this] { return Picture(*core_); });
  std::vector<EntryReport> reports(picture.catalog->items.size());
  for (uint32_t item = 0; item < reports.size(); ++item) reports[item] = picture.entry(item);
  return reports;
}

std::vector<HostReport> Service::hosts() const {
  const Picture picture = ask_core(*core_, [this] { return Picture(*core_, ""); });
  std::vector<std::string> configured;
  for (const auto& [nqn, fact] : picture.catalog->zoning->hosts) configured.emplace_back(nqn);
  std::vector<HostReport> reports;
  for (auto& [nqn, report] : picture.hosts(configured)) reports.push_back(std::move(report));
  return reports;
}

ZoneReports Service::zones() const {
  const auto catalog = ask_core(*core_, [this] { return core_->directory.catalog(); });
  const Zoning& zoning = *catalog->zoning;
  ZoneReports reports{zoning.mode != ZoneMode::Open};
  for (const Zone& zone : zoning.zones) {
    ZoneReport report{zone, {}, zoning.tenants_hosts(zone), zoning.in_file.contains(zone.name)};
    for (const uint32_t item : catalog->in_zone[reports.zones.size()]) {
      const std::string& nqn = catalog->items[item].entry->nqn;
      if (report.subsystems.empty() || report.subsystems.back() != nqn) report.subsystems.push_back(nqn);
    }
    reports.zones.push_back(std::move(report));
  }
  return reports;
}

Explanation Service::explain(const std::string& host_nqn) const {
  const auto [picture, findings, withheld] = ask_core(*core_, [&] {
    return std::tuple(Picture(*core_, host_nqn), core_->directory.explain(host_nqn), core_->directory.withheld());
  });
  Explanation explanation{.host = picture.hosts({host_nqn}).at(host_nqn), .withheld = withheld};
  explanation.admitted = explanation.host.has_key || !picture.settings->authentication.required;
  for (const auto& [item, verdict, hops] : findings) explanation.lines.push_back({picture.entry(item), verdict, hops});
  return explanation;
}

Outcome Service::add(const std::vector<Entry>& entries, Manner manner) {
  for (const Entry& entry : entries) check_entry(entry);
  return await_order(
      *core_, [&](std::string& message) { return core_->registry.plan_addition(entries, message); }, manner);
}

Outcome Service::remove(const std::string& nqn, const std::function<bool(const Address&)>& selects, Manner manner) {
  return await_order(
      *core_, [&](std::string& message) { return core_->registry.plan_removal(nqn, selects, message); }, manner);
}

Outcome Service::change_zone(const ZoneOrder& order, Manner manner) {
  const auto plan = [&](std::string& message) {
    return plan_zone_order(order, core_->journal.book(), core_->directory.zoning(),
                           order.zone.tenants.empty() ? nullptr : core_->tenants(), message);
  };
  return await_order(*core_, plan, manner);
}

Outcome Service::resume() {
  return await_outcome(*core_, [this](const Done& done) { core_->resume(done); });
}

}  // namespace weft::discovery
