#include "sm/manager.h"

#include "sm/lifecycle.h"
#include "sm/master/place_orders.h"

namespace weft::sm {
namespace {

using GivePlaceOrder = WaitingOrder (PlaceOrders::*)(PortKey);

void give_place_order(Lifecycle& core, GivePlaceOrder give, PortKey target, CommandDone done, const std::string& by) {
  if (!core.can_command(done)) return;
  const std::shared_ptr<const Snapshot> snapshot = core.snapshot();
  try {
    WaitingOrder order = (PlaceOrders(core.intent, core.ledger, *snapshot->fabric, by).*give)(target);
    order.done = std::move(done);
    core.master->wait_for(std::move(order));
  } catch (const Error& refusal) {
    core.answer(std::move(done), {false, refusal.what()});
  }
}

}  // namespace

Manager::Manager(mad::Transactor& transactor, Ledger& ledger, Settings settings, EventSink events)
    : core_(std::make_unique<Lifecycle>(transactor, ledger, std::move(settings), std::move(events))) {}
Manager::~Manager() = default;

void Manager::start() { core_->start(); }
void Manager::stop(std::function<void()> stopped) { core_->stop(std::move(stopped)); }

Status Manager::status() const {
  const Lifecycle& core = *core_;
  const Settings& settings = core.intent.settings();
  Status status{.state = core.election.state,
                .observing = settings.observe,
                .ready = core.ready(),
                .has_old_view = core.snapshot_to_show() == nullptr,
                .busy = core.busy(),
                .port = core.transactor.transport().local_port(),
                .priority = settings.priority,
                .since = core.since,
                .alarms = core.reporter.alarms(),
                .stats = core.stats,
                .engine = settings.routing.engine,
                .revisions = core.intent.revisions()};
  status.resting = core.election.resting;
  status.ports_in_init.assign(core.ports_in_init.begin(), core.ports_in_init.end());
  if (core.master) {
    const Applied& applied = core.master->applied();
    status.revisions.applied = applied.revision;
    status.unapplied = applied.missing;
    status.routes_damaged = applied.damage != core.survey.damage();
  }
  return status;
}

Sightings Manager::sightings(TimePoint since) const {
  if (!core_->master) return {core_->swept};
  Monitor& monitor = core_->master->monitor();
  Sightings seen{monitor.light_sweep().swept()};
  for (const auto& [guid, time] : monitor.last_traps()) {
    if (time >= since) seen.traps.emplace(guid, time);
  }
  return seen;
}

void Manager::look_for_lost_traps() {
  if (core_->master) core_->master->monitor().light_sweep().hurry();
}

std::shared_ptr<const Snapshot> Manager::snapshot() const { return core_->snapshot(); }

std::shared_ptr<const Snapshot> Manager::snapshot_to_show() const { return core_->snapshot_to_show(); }

void Manager::watch(std::function<void(std::shared_ptr<const Snapshot>)> watcher) {
  core_->watchers.push_back(std::move(watcher));
}

void Manager::attach(std::shared_ptr<const Inventory> inventory,
                     std::shared_ptr<const MaintenanceWindows> maintenance) {
  core_->attach(std::move(inventory), std::move(maintenance));
}

const sa::Administrator* Manager::administrator() const {
  return core_->master ? &core_->master->administrator() : nullptr;
}

std::shared_ptr<const Settings> Manager::settings() const { return core_->intent.current()->settings; }
std::shared_ptr<const Intent> Manager::intent() const { return core_->intent.current(); }
OrderBook& Manager::order_book() { return core_->intent.book(); }
void Manager::replicate_to(Replicas* replicas) { core_->intent.replicate_to(replicas); }

bool Manager::knows(Guid port) const {
  return core_->survey.find_port(port) != PortKey{} || core_->election.colleagues().knows(port);
}

void Manager::reload(Settings settings, Done done, const std::string& by, bool force) {
  if (!done) done = [](const CommandResult&) {};
  IntentStore& intent = core_->intent;
  // Settings that have been in force beside the tenants, as after a start with them, are no reason to refuse.
  const std::string conflict = conflict_with_tenants(settings, *tenants());
  if (!conflict.empty() && core_->master && conflict != conflict_with_tenants(intent.settings(), *tenants())) {
    return core_->answer(std::move(done), {false, "the subnet's settings stay as they are: " + conflict});
  }
  const bool overrules = intent.file_differs() || intent.kept().in_force();
  intent.read_file(std::move(settings));
  if (!core_->master) {
    return core_->answer(std::move(done),
                         force
                             ? CommandResult{false, "only the master can put a file in force; run the command there"}
                             : CommandResult{true, "This manager is not master, so nothing on the fabric has changed"});
  }
  // No edit of the file makes up for the orders about tenants that this manager may lack.
  if ((intent.file_is_outdated() || (intent.kept().in_force() && !tenants()->empty())) && !force) {
    // Without peers the file is in force as soon as it is read, all but its memberships.
    const char* why = intent.has_peers() || intent.file_differs()
                          ? "the subnet's settings stay as they are, since this file may be older than "
                            "those that another manager has set"
                          : "the ports keep their memberships, since this file may be older than the "
                            "last master's. Its other settings are taken";
    return core_->answer(std::move(done), {false, fmt::format("{}. If it is right, run `weft reload --force`", why)});
  }
  // An unedited file says nothing new, so it must not pass for an order that a takeover has to obey.
  if (force || intent.file_is_news()) intent.order_file(by, force);
  if (overrules) {
    done = [done = std::move(done)](CommandResult result) {
      result.message += ". The whole file has taken the place of what another manager had set";
      done(std::move(result));
    };
  }
  if (force) core_->election.colleagues().forget_absent();
  core_->master->wait_for({WaitingOrder::Kind::Settings, "", "", by, std::move(done)});
}

void Manager::sweep(Done done, const std::string& by) {
  if (core_->election.state == ManagerState::Discovering) {
    return core_->answer(std::move(done),
                         {false, "this manager is still discovering the fabric; see `weft status`, and try again"});
  }
  if (!core_->master) return core_->refresh_view(std::move(done));
  core_->pending.request().everything = true;
  core_->master->wait_for({WaitingOrder::Kind::Routes, "", "read every port again", by, std::move(done)});
}

void Manager::rebalance(Done done, const std::string& by, bool allow_disruption, bool force) {
  if (!core_->can_command(done)) return;
  core_->intent.order_rebalance(force              ? RebalanceTerms::Unconditional
                                : allow_disruption ? RebalanceTerms::MayDisrupt
                                                   : RebalanceTerms::Harmless);
  core_->master->wait_for({WaitingOrder::Kind::Routes, "", "computed all routes afresh", by, std::move(done), true});
}

void Manager::drain(PortKey target, Done done, const std::string& by) {
  give_place_order(*core_, &PlaceOrders::drain, target, std::move(done), by);
}

void Manager::undrain(PortKey target, Done done, const std::string& by) {
  give_place_order(*core_, &PlaceOrders::undrain, target, std::move(done), by);
}

void Manager::act_on_port(PortKey port, PortAction action, Done done, const std::string& by) {
  if (action != PortAction::Reset) {
    const GivePlaceOrder give = action == PortAction::Disable ? &PlaceOrders::disable : &PlaceOrders::enable;
    return give_place_order(*core_, give, port, std::move(done), by);
  }
  if (!core_->can_command(done)) return;
  try {
    const PortKey target = PlaceOrders(core_->intent, core_->ledger, *snapshot()->fabric, by).port_to_reset(port);
    core_->master->reset_port(target, by, done);
  } catch (const Error& refusal) {
    core_->answer(std::move(done), {false, refusal.what()});
  }
}

bool Manager::can_command(Done& done) { return core_->can_command(done); }

void Manager::await_drain(const std::string& subject, std::string words, Done done, const std::string& by) {
  core_->master->wait_for({WaitingOrder::Kind::Place, subject, std::move(words), by, std::move(done)});
}

void Manager::await_storing(const std::string& words, Done done, const std::string& by) {
  core_->reporter.tell(Severity::Info, EventKind::Command, "", words, "", {}, by);
  answer_when_stored(core_->intent, {true, words}, std::move(done));
}

std::shared_ptr<const Tenants> Manager::tenants() const { return core_->intent.tenant_book().current(); }

void Manager::order_tenants(TenantOrder order, TenantDone done) {
  CommandDone refused = [done](CommandResult result) { done({std::move(result), TenantResult::Failure::Refused}); };
  if (order.by.empty()) order.by = kAnOperator;
  if (!core_->can_command(refused)) return;
  const std::shared_ptr<const Snapshot> last = core_->snapshot();
  core_->master->order_tenants(order, last ? last->inventory : nullptr, std::move(done));
}

void Manager::order_job(JobOrder order, JobDone done) {
  CommandDone refused = [done](CommandResult result) { done({std::move(result)}); };
  if (order.by.empty()) order.by = kAnOperator;
  if (core_->can_command(refused)) core_->master->order_job(order, snapshot()->inventory.get(), std::move(done));
}

void Manager::read_keys(KeysRead done) {
  CommandDone refused = [done](CommandResult result) { done(std::move(result), nullptr); };
  if (core_->can_command(refused)) core_->master->read_keys(std::move(done));
}

void Manager::hand_over(Done done, const std::string& by) {
  if (!core_->can_command(done)) return;
  core_->reporter.tell(Severity::Info, EventKind::Command, "", "asked for a handover", "", {}, by);
  core_->hand_over(std::move(done));
}

}  // namespace weft::sm
