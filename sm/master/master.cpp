#include "sm/master/master.h"

#include <algorithm>

#include "sm/intent/key_history.h"
#include "sm/master/snapshots.h"
#include "sm/program/early_writer.h"
#include "sm/program/port_switch.h"

namespace weft::sm {
namespace {

constexpr auto kRetryAfter = std::chrono::seconds(1);
constexpr auto kCatchUpPatience = std::chrono::seconds(2);
constexpr auto kCatchUpLook = std::chrono::milliseconds(50);
/// So that a link which flaps faster than routes are planned cannot keep every plan from being written.
constexpr int kMostPassesStopped = 3;
constexpr auto kDeadPathsLook = std::chrono::milliseconds(25);
constexpr int kOverdueOnDeadPaths = 32;
/// The repair of this many lost cables takes about as long as a fresh plan.
constexpr uint64_t kCablesOfALongRepair = 256;

/// While switches die one after another, a long plan is stale before it is made, and its Sets run into dead cables.
Task wait_for_a_lull(EventLoop& loop, const uint64_t& traps) {
  constexpr auto kLull = std::chrono::milliseconds(400), kLook = std::chrono::milliseconds(50);
  const TimePoint give_up = loop.now() + std::chrono::seconds(4);
  for (TimePoint last_news = loop.now(); loop.now() < std::min(last_news + kLull, give_up);) {
    const uint64_t seen = traps;
    co_await sleep_for(loop, kLook);
    if (traps != seen) last_news = loop.now();
  }
}

/// A cable that comes up may join two subnets, each with its master.
bool may_join_subnets(const Change& change) { return change.between_switches && change.kind != Change::Kind::LinkDown; }

/// A whole pass takes no longer than a repair for these.
bool are_a_few_lost_cables(std::span<const Change> changes) {
  constexpr size_t kFew = 4;
  return changes.size() <= kFew &&
         std::ranges::count(changes, Change::Kind::LinkDown, &Change::kind) == std::ssize(changes);
}

}  // namespace

Master::Master(Manager manager)
    : manager_(std::move(manager)),
      loop_(manager_.transactor.loop()),
      damper_(loop_, manager_.ledger),
      loss_watch_(manager_.transactor, manager_.reporter),
      monitor_(manager_.transactor, manager_.survey, manager_.keys, manager_.writer, manager_.pending,
               manager_.reporter, manager_.stats,
               {.sweep_interval = [this] { return manager_.intent.settings().sweep_interval; },
                .before_light_sweep =
                    [this] {
                      manager_.writer.give_another_chance();
                      loss_watch_.look();
                    },
                .link_lost = [this] { stop_for_repair(); }}),
      planner_(loop_, manager_.ledger, manager_.survey, damper_, manager_.pending, manager_.reporter),
      takeover_check_(manager_.transactor, manager_.survey, manager_.writer, manager_.intent,
                      manager_.election.colleagues()),
      administrator_(manager_.transactor, manager_.writer, manager_.ledger, manager_.intent.settings().administration,
                     manager_.reporter.sink()),
      programmer_(manager_.transactor, manager_.survey, manager_.writer, manager_.keys, manager_.ledger,
                  manager_.reporter, manager_.stats, *manager_.intent.current(), administrator_.tree_keeper(),
                  {.publish = [this](const Plan& plan, LidView view) { return publish(plan, view); },
                   .late = [this](Guid guid) { monitor_.check_way_to(guid); },
                   .switching_off =
                       [this](const LocatedOrder& order) {
                         if (manager_.intent.has_peers())
                           note_switched_off(manager_.intent.book(), manager_.ledger, order);
                       }}),
      auditor_(manager_.transactor, manager_.survey, manager_.pending, programmer_.applied(),
               [this] { return manager_.intent.settings().audit_interval; }),
      proof_audit_(loop_, manager_.reporter,
                   [this] { manager_.intent.order_rebalance(RebalanceTerms::Unconditional); }),
      orders_(loop_, manager_.intent, manager_.pending, manager_.reporter),
      reports_(loop_, manager_.survey, damper_, manager_.reporter, manager_.stats),
      release_timer_(loop_),
      retry_timer_(loop_),
      dead_paths_timer_(loop_) {
  Survey& survey = manager_.survey;
  survey.changes.clear();
  for (SurveyedNode* node : survey.nodes()) {
    survey.forget_tables(*node);
    // Even a switch that was found blank is asked again: another manager may have come and gone since.
    if (node->is_switch()) manager_.pending.request().ports.insert({node->guid(), PortNumber{0}});
  }
  manager_.pending.request();
  manager_.intent.lead(true);
  running_ = run();
  running_.start();
}

Master::~Master() { manager_.intent.lead(false); }

Task Master::run() {
  co_await take_office();
  for (;;) {
    // One step between two other passes, and then more for as long as nothing else is due.
    for (bool first = true; jobs_come_next() && (first || !manager_.pending.due()); first = false) {
      co_await route_jobs();
      settle_jobs();
    }
    settle_jobs();
    co_await manager_.pending.wait();
    const uint64_t unrepaired = applied().damage ? manager_.survey.damage() - *applied().damage : 0;
    if (passes_stopped_ >= kMostPassesStopped && unrepaired >= kCablesOfALongRepair) {
      co_await wait_for_a_lull(loop_, manager_.stats.traps);
    }
    if (only_ports_have_moved()) {
      co_await move_ports();
    } else {
      co_await take_pass();
    }
    end_pass();
  }
}

Task Master::take_pass() {
  begin_pass();
  co_await observe();
  if (!manager_.alone()) {
    orders_.fail_overdue("another manager is master too, so this one writes nothing");
    damage_planned_for_ = manager_.survey.damage();
    try_again_soon();
  } else if (repair_comes_first()) {
    co_await repair();
  } else if (monitor_.paused()) {
    damage_planned_for_ = manager_.survey.damage();
  } else if (pass_->orders > 0 || reconciled_ != Reconciled{pass_->intent, manager_.survey.version()}) {
    co_await reconcile();
  }
}

void Master::end_pass() {
  const bool stopped = pass_->stop.stop_requested();
  if (!manager_.writer.fenced() && !stopped) tenant_orders_.settle(applied());
  if (!pass_->for_jobs) passes_stopped_ = stopped ? passes_stopped_ + 1 : 0;
  if (monitor_.paused()) manager_.pending.request();
  // A switch that was given up for ignoring Sets must not wait for its next try while a new failure breaks its routes.
  const uint64_t damage = manager_.survey.damage();
  if (applied().damage == damage && std::exchange(damage_retried_for_, damage) != damage &&
      !applied().routes->verdict.complete()) {
    manager_.writer.give_another_chance();
  }
  pass_.reset();
  dead_paths_timer_.cancel();
  loss_watch_.look();
}

/// Waits for what the first pass must not go without, in the order in which they can overlap.
Task Master::take_office() {
  const TimePoint began = loop_.now();
  if (manager_.election.predecessor_unseen()) {
    manager_.pending.request().everything = true;
    co_await sleep_for(loop_, write_lease(manager_.transactor));
  }
  while (loop_.now() - began < kCatchUpPatience && manager_.election.a_peer_has_other_orders()) {
    co_await sleep_for(loop_, kCatchUpLook);
  }
  while (loop_.now() - began < kCatchUpPatience && !manager_.intent.current()->key_stored &&
         manager_.ledger.failure().empty()) {
    co_await sleep_for(loop_, std::chrono::milliseconds(5));
  }
}

void Master::begin_pass() {
  const std::shared_ptr<const Intent> intent = manager_.intent.current();
  pass_ = Pass{.intent = intent,
               .orders = orders_.size(),
               .record = {.news = manager_.pending.since()},
               .outdated = {planner_.last_problem().fabric, applied().routes, published_}};
  orders_.note_pass();
  const std::shared_ptr<const Intent> before = std::exchange(last_intent_, intent);
  if (intent == before) return;
  const Settings& settings = *intent->settings;
  manager_.keys.configure(settings.keys);
  manager_.survey.use_names(settings.node_names);
  administrator_.configure(settings.administration);
  if (before && before->settings->sweep_interval != settings.sweep_interval) monitor_.light_sweep().hurry();
}

Task Master::observe() {
  Survey& survey = manager_.survey;
  const TimePoint began = loop_.now();
  const size_t earlier_changes = survey.changes.size();
  const uint64_t switches_read = survey.switches_read;
  const std::optional<uint64_t> repaired = ready() ? std::optional(damage_planned_for_) : std::nullopt;
  co_await monitor_.observe(repaired);
  damp_flaps(earlier_changes);
  const bool joined = std::ranges::any_of(survey.changes, may_join_subnets);
  // A repair touches only switches that name this manager, so it need not wait to hear the others.
  if (!repair_comes_first() && (joined || !ready() || manager_.election.has_strangers())) {
    co_await manager_.election.poll(true);
  }
  const bool confirmed = survey.switches_read != switches_read && !(joined && repair_comes_first());
  manager_.writer.begin_pass(confirmed ? std::optional(began) : std::nullopt);
  // The pass may have begun long before the failure, for a host that boots.
  if (repair_comes_first()) pass_->record.news = monitor_.first_news_of_damage(pass_->record.news);
  pass_->record.times.notice = loop_.now() - pass_->record.news;
}

bool Master::repair_comes_first() const {
  Survey& survey = manager_.survey;
  if (!ready() || !applied().basis || survey.damage() == damage_planned_for_ || !survey.connected()) return false;
  const bool nothing_else = !monitor_.paused() && reconciled_ && reconciled_->intent == pass_->intent &&
                            are_a_few_lost_cables(survey.changes);
  return !nothing_else && survey.routes_are_known(survey.root()->port(survey.own_port().port).assigned_lid);
}

Task Master::repair() {
  reconciled_.reset();
  Plan plan = planner_.frame_repair(pass_->intent, *applied().basis);
  EarlyWriter early(manager_.transactor, manager_.survey, manager_.writer, administrator_.tree_keeper(), plan,
                    manager_.stats.table_writes);
  co_await route(plan, early.offer());
  bool sound = false;
  co_await early.finish(pass_->record.work, sound, pass_->stop.get_token());
  if (!sound) plan.routes = nullptr;
  if (!pass_->stop.stop_requested()) co_await programmer_.repair(plan, pass_->record.work, pass_->stop.get_token());
  if (!pass_->stop.stop_requested()) reports_.tell_repair(pass_->record, plan);
  manager_.pending.request();
}

bool Master::only_ports_have_moved() const {
  if (manager_.pending.requested() || !reconciled_ || reconciled_->survey != manager_.survey.version()) return false;
  const std::shared_ptr<const Intent> intent = manager_.intent.current();
  const auto follows = [&](const auto& policy) { return policy && policy->has_tenants_of(*intent->tenants); };
  return intent->edition == reconciled_->intent->edition && applied().policy_intent == reconciled_->intent &&
         follows(applied().policy) && follows(published_->policy) && orders_.size() == 0 && manager_.alone();
}

/// The pass for a move between tenants, whose cost must not grow with the fabric. It neither sweeps nor routes.
Task Master::move_ports() {
  const std::shared_ptr<const Intent> intent = manager_.intent.current();
  manager_.pending.take();
  pass_ = Pass{.intent = intent};
  if (intent == reconciled_->intent) co_return;
  manager_.writer.begin_pass(std::nullopt);
  co_await programmer_.move_ports(intent, pass_->stop.get_token());
  if (!applied().final || !reconciled_) {
    reconciled_.reset();
    manager_.pending.request();
    co_return;
  }
  reconciled_->intent = intent;
  const std::shared_ptr<Snapshot> snapshot = snapshot_after_moves(manager_.survey, *published_, intent->tenants);
  published_ = snapshot;
  manager_.publish(snapshot);
  administrator_.publish(snapshot, true);
}

Task Master::reconcile() {
  Survey& survey = manager_.survey;
  const std::stop_token stop = pass_->stop.get_token();
  reconciled_.reset();
  co_await planner_.assign_lids(*pass_->intent, !ready() || survey.damage() == applied().damage);
  if (stop.stop_requested()) co_return;
  programmer_.take_up_passed_over();
  Plan plan = planner_.frame(pass_->intent);
  plan.must_be_fresh = applied().strayed;
  if (plan.fabric().origin() && plan.fabric().port(plan.fabric().origin()).lid != kNoLid) {
    bool passed = false;
    co_await takeover_check_.run(plan, passed, stop);
    if (!passed) {
      orders_.fail_overdue("the P_Keys that the last master left cannot all be read");
      co_return try_again_soon();
    }
    co_await store_kept_memberships();
    co_await route(plan, nullptr);
  } else {
    plan.refusal = "this manager's own port has no LID yet";
  }
  if (plan.routes) {
    // Within a co_await, g++ 12 would read `published_->policy` before it tests `published_`.
    const auto last_policy = published_ ? published_->policy : nullptr;
    co_await planner_.apply_policy(plan, last_policy, stop);
  }
  // A standby that hears of new partitions knows that its own are out of date, whenever this master dies.
  const bool new_policy =
      applied().intent &&
      (applied().intent->policy != plan.intent->policy ||
       (applied().intent->tenants != plan.intent->tenants && applied().intent->edition != plan.intent->edition));
  if (new_policy && !stop.stop_requested()) co_await manager_.election.poll(true);
  if (!stop.stop_requested()) co_await programmer_.apply(plan, pass_->record.work, stop);
  if (stop.stop_requested()) co_return;

  reports_.tell_pass(pass_->record, plan, applied(), programmer_.policy_problems());
  // A key that is still being stored brings a new intent, and with it another pass.
  if (plan.intent->key_stored || !manager_.ledger.failure().empty()) {
    orders_.settle(pass_->orders, applied(), pass_->record.work, planner_.objection());
  }
  if (!applied().final) try_again_soon();
  if (applied().final && !manager_.pending.requested()) reconciled_ = {plan.intent, survey.version()};
  if (applied().missing.empty() && planner_.all_known_ports_are_present() && plan.intent == manager_.intent.current()) {
    forget_old_keys(manager_.intent.book(), plan.intent->settings->keys.current);
  }
  monitor_.light_sweep().start();
  auditor_.start();
  proof_audit_.follow(applied().routes);
}

/// Once the ports name this manager, only the ledger can tell after a crash that their memberships are another's.
Task Master::store_kept_memberships() {
  const KeptMemberships& kept = manager_.intent.kept();
  if (!kept.in_force() || kept == kept_on_disk_) co_return;
  kept_on_disk_ = kept;
  Completion<bool> stored;
  Timer patience(loop_);
  patience.start(kCatchUpPatience, [give_up = stored.callback()] { give_up(false); });
  manager_.ledger.flush(stored.callback());
  co_await stored;
}

Task Master::route(Plan& plan, std::shared_ptr<const routing::EarlyWrites> early) {
  const TimePoint began = loop_.now();
  const std::stop_token stop = pass_->stop.get_token();
  damage_planned_for_ = plan.damage;
  proof_audit_.cancel();
  plan.job_routes = job_router_.routed_in(applied().routes.get());
  co_await planner_.route(plan, applied().routes, applied().basis, stop, early);
  if (stop.stop_requested()) co_return;
  pass_->record.times.plan = manager_.stats.last_routing = loop_.now() - began;
  reports_.tell_routes(plan, applied().routes.get());
}

void Master::receive_trap(const mad::Packet& packet) {
  monitor_.receive_trap(packet, planner_.last_problem().fabric.get());
  if (pass_ && pass_->for_jobs && manager_.pending.requested()) pass_->stop.request_stop();
}

void Master::stop_for_repair() {
  manager_.pending.request();
  if (!pass_) return;
  if (pass_->for_jobs || (ready() && passes_stopped_ < kMostPassesStopped)) {
    pass_->stop.request_stop();
  } else {
    monitor_.drop_news();
    if (ready() && !dead_paths_timer_.pending()) stop_if_paths_are_dead();
  }
}

/// A pass that goes on in spite of a lost cable gains nothing by waiting for the Sets that it sends into that cable.
void Master::stop_if_paths_are_dead() {
  dead_paths_timer_.start(kDeadPathsLook, [this] {
    if (manager_.transactor.stats().overdue < kOverdueOnDeadPaths) return stop_if_paths_are_dead();
    pass_->stop.request_stop();
  });
}

void Master::follow_intent() {
  job_orders_.watch_expiry();
  if (!pass_ || pass_->intent->peer_changes == manager_.intent.current()->peer_changes) return;
  manager_.pending.request();
  pass_->stop.request_stop();
}

void Master::try_again_soon() {
  reconciled_.reset();
  retry_timer_.start(kRetryAfter, [this] { manager_.pending.request(); });
}

void Master::damp_flaps(size_t first_change) {
  Survey& survey = manager_.survey;
  std::set<PortKey> counted;
  for (const Change& change : std::span(survey.changes).subspan(first_change)) {
    const bool failure = change.kind == Change::Kind::LinkDown || change.kind == Change::Kind::LinkBounced;
    if (published_ && is_announced(*published_, change.near, change.far)) continue;
    if (!failure || !counted.insert(change.near).second) continue;
    if (damper_.note_failure(change.near, change.between_switches)) reports_.tell_hold(change);
  }
  const size_t remembered = damper_.size();
  for (const PortKey cable : damper_.release_due()) {
    reports_.tell_release(cable);
    survey.touch();
  }
  if (damper_.size() != remembered) survey.touch();
  if (const auto release = damper_.next_release()) {
    release_timer_.start(*release - loop_.now(), [this] { manager_.pending.request(); });
  }
}

std::vector<Guid> Master::publish(const Plan& plan, LidView view) {
  const std::shared_ptr<Snapshot> snapshot =
      make_snapshot(manager_.survey, plan, view, applied(), published_.get(), manager_.ledger);
  snapshot->problem.absent_hosts = planner_.absent_hosts(*snapshot->fabric);
  snapshot->flapping = damper_.links();
  snapshot->job_routes = job_router_.routed_in(applied().routes.get());
  published_ = snapshot;
  manager_.publish(snapshot);
  if (!applied().routes) return {};
  administrator_.publish(snapshot, pass_->record.work.complete && plan.policy);
  if (view != LidView::Applied || !plan.policy) return {};
  std::vector<Guid> ports = administrator_.ports_to_reregister();
  for (const Guid port : ports) administrator_.note_reregistered(port);
  return ports;
}

void Master::wait_for(WaitingOrder order) {
  orders_.add(std::move(order));
  manager_.pending.request();
}

void Master::reset_port(PortKey port, std::string by, CommandDone done) {
  std::erase_if(resets_, [](const Task& reset) { return !reset.running(); });
  resets_.push_back(write_reset(port, std::move(by), std::move(done)));
  resets_.back().start();
}

/// A reset is no part of the intent: it is done once, and leaves nothing to keep.
Task Master::write_reset(PortKey port, std::string by, CommandDone done) {
  const SurveyedNode* node = manager_.survey.find(port.node);
  const std::string name = manager_.survey.name(port);
  bool accepted = false;
  if (node != nullptr && node->info_known(port.port)) {
    Write write = physical_state_write(*node, port.port, mad::physical_state::kPolling);
    write.optional = true;
    write.accept = [&accepted](const mad::Reply& reply) { return accepted = reply.ok(); };
    write.fail = [&accepted, reply_dies = write.kills_its_reply](WriteFailure failure) {
      accepted = reply_dies && failure == WriteFailure::InDoubt;
    };
    mad::Batch batch(manager_.transactor);
    manager_.writer.write(batch, port, std::move(write));
    co_await batch;
    manager_.writer.read_back_cable(port);
  }
  if (accepted) co_return wait_for({WaitingOrder::Kind::Routes, "", "reset " + name, by, std::move(done)});
  loop_.post([done, name] { done({false, name + " did not accept the change; see `weft links`"}); });
}

}  // namespace weft::sm
