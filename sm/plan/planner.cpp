#include "sm/plan/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "routing/connectivity.h"
#include "routing/model/vacancies.h"
#include "routing/planner.h"
#include "sm/model/stoppable.h"

namespace weft::sm {
namespace {

constexpr auto kStoreLidsAgainAfter = std::chrono::seconds(1);

/// The hosts of `before` that `fabric` lacks keep their routes, so that their return moves nothing.
std::vector<routing::AbsentHost> hosts_gone_since(const routing::Problem& before, const Fabric& fabric) {
  const Fabric& old = *before.fabric;
  std::vector<routing::AbsentHost> gone;
  const auto carry_over = [&](routing::AbsentHost host) {
    host.switch_port = fabric.find(old.key(host.switch_port));
    if (!host.switch_port || routing::is_vacant(fabric.node(host.switch_port.node))) return;
    if (!fabric.port(host.switch_port).peer) gone.push_back(std::move(host));
  };
  for (const routing::AbsentHost& host : before.absent_hosts) carry_over(host);
  for (const PortRef host : std::span(old.endpoints()).subspan(old.switch_count())) {
    if (host.node < fabric.node_count() && &old.node(host.node) == &fabric.node(host.node)) continue;
    const Port& port = old.port(host);
    if (port.lid == kNoLid || fabric.find_lid(port.lid) || !old.is_switch(port.peer.node)) continue;
    if (old.node(host.node).is_aggregation_node()) continue;
    carry_over({port.guid, port.lid, port.lmc, port.peer, old.node(host.node).description});
  }
  return gone;
}

std::set<PortKey> idle_trunk_ports(Survey& survey) {
  std::set<PortKey> ports;
  for (const SurveyedNode* node : survey.nodes()) {
    if (!node->is_switch()) break;
    for (const Port& port : node->model.external_ports()) {
      const SurveyedNode* far = node->port(port.number).peer;
      if (far != nullptr && far->is_switch() && port.state != PortState::Active)
        ports.insert({node->guid(), port.number});
    }
  }
  return ports;
}

const char* words_for(SurveyedNode::Precaution precaution) {
  using enum SurveyedNode::Precaution;
  return precaution == Bypass        ? "traffic goes round it until it answers"
         : precaution == ShunEntries ? "no route relies on its unacknowledged blocks until it answers"
                                     : "cables that return stay out of service until it answers, or is turned off";
}

}  // namespace

Planner::Planner(EventLoop& loop, Ledger& ledger, Survey& survey, const FlapDamper& damper, PendingWork& pending,
                 Reporter& reporter)
    : loop_(loop),
      ledger_(ledger),
      survey_(survey),
      damper_(damper),
      pending_(pending),
      reporter_(reporter),
      lids_(ledger),
      lids_stored_(loop) {}

Task Planner::assign_lids(const Intent& intent, bool may_wait) {
  LidBook::Outcome outcome = assign_once(intent);
  if (outcome.needs_storing) {
    co_await store_lids(may_wait);
    outcome = assign_once(intent);
  }
  running_host_waits_ = outcome.running_host_waits;

  std::vector<std::string> names;
  names.reserve(outcome.unserved.size());
  for (const PortKey port : outcome.unserved) names.push_back(survey_.name(port));
  const std::string_view remedy = outcome.limit > raw(kLastUnicastLid)
                                      ? "Lower manager.lmc, or split the subnet"
                                      : "The smallest switch's table sets that limit: replace it, or lower manager.lmc";
  reporter_.alarm(AlarmKind::LidsExhausted,
                  names.empty() ? ""
                                : fmt::format("all {} LIDs are in use, so these ports stay down: {}. {}",
                                              std::max(outcome.limit, 1U) - 1, list_some(names), remedy));
  names.clear();
  for (const Guid guid : outcome.small_switches) names.push_back(survey_.name(*survey_.find(guid)));
  reporter_.alarm(AlarmKind::TableTooSmall,
                  names.empty() ? "" : "kept out, since their tables cannot hold the LIDs in use: " + list_some(names));
}

LidBook::Outcome Planner::assign_once(const Intent& intent) {
  const auto now = std::chrono::duration_cast<std::chrono::seconds>(loop_.wall_time().time_since_epoch());
  LidBook::Outcome outcome = lids_.assign(survey_, intent.settings->lmc, now.count());
  if (!outcome.conflicts.empty()) {
    reporter_.tell(Severity::Warning, EventKind::LidConflict, "", list_some(outcome.conflicts),
                   "gave each another LID");
  }
  return outcome;
}

Task Planner::store_lids(bool may_wait) {
  Completion<bool> done;
  const auto waiting = std::make_shared<bool>(true);
  ledger_.flush(
      [this, alive = std::weak_ptr(alive_), waiting, wake = done.callback(), edition = lids_.edition()](bool stored) {
        if (alive.expired()) return;
        if (stored) lids_.mark_stored(edition);
        if (!stored || !*waiting) {
          lids_stored_.start(stored ? Duration{} : kStoreLidsAgainAfter, [this] {
            survey_.touch();
            pending_.request();
          });
        }
        wake(stored);
      });
  if (may_wait) {
    // The first plan has nothing to go on with, so it waits whatever happens.
    if (last_problem_.fabric) pending_.on_request(done.callback());
    co_await done;
  }
  *waiting = false;
}

Plan Planner::frame(std::shared_ptr<const Intent> intent) {
  Plan plan = frame(intent, LidView::Planned);
  std::set<PortKey> disabled;
  for (const LocatedOrder& order : plan.places.disabled) {
    if (order.port && plan.fabric().port(order.port).peer != plan.fabric().origin()) disabled.insert(order.place.port);
  }
  // A host without a LID is in no proof, so its traffic must not be let onto further cables.
  if (running_host_waits_) disabled.merge(idle_trunk_ports(survey_));
  if (survey_.keep_down(std::move(disabled))) plan = frame(intent, LidView::Planned);
  plan.places.remember(ledger_);
  plan.problem.absent_hosts = lids_.absent_hosts(plan.fabric());
  plan.basis = {intent->settings->routing, intent->rebalances.count};
  last_problem_ = plan.problem;
  return plan;
}

Plan Planner::frame_repair(std::shared_ptr<const Intent> intent, const RouteBasis& basis) {
  Plan plan = frame(std::move(intent), LidView::Running);
  plan.problem.absent_hosts = hosts_gone_since(last_problem_, plan.fabric());
  plan.basis = basis;
  last_problem_ = plan.problem;
  return plan;
}

Plan Planner::frame(std::shared_ptr<const Intent> intent, LidView view) {
  Plan plan{.intent = std::move(intent), .damage = survey_.damage(), .problem = {survey_.freeze(view)}};
  const Fabric& fabric = plan.fabric();
  plan.places = Places::locate(*plan.intent, fabric, ledger_);
  plan.problem.kept_lids = lids_.kept_lids();
  choose_avoided_links(plan);
  if (fabric.origin()) plan.problem.managers.push_back(fabric.origin());
  for (const PortKey port : survey_.managers) {
    const PortRef manager = fabric.find(port);
    if (manager && fabric.port(manager).lid != kNoLid) plan.problem.managers.push_back(manager);
  }
  return plan;
}

void Planner::choose_avoided_links(Plan& plan) {
  const Fabric& fabric = plan.fabric();
  std::vector<PortRef>& avoided = plan.problem.avoided_links = avoided_links(fabric, plan.places);
  const std::map<Guid, Precaution> told = std::exchange(precautions_told_, {});
  for (NodeIndex at = 0; at < fabric.switch_count(); ++at) {
    const Node& node = fabric.node(at);
    const SurveyedNode* silent = node.answering || routing::is_vacant(node) ? nullptr : survey_.find(node.guid);
    if (silent == nullptr || !silent->needs(Precaution::Bypass)) continue;
    // Traffic that only begins or ends at a switch can close no loop through it, whatever its table holds.
    for (const Port& port : node.external_ports()) {
      if (fabric.is_switch(port.peer.node)) avoided.push_back({at, port.number});
    }
    precautions_told_[node.guid] = silent->precaution;
    if (told.contains(node.guid) && told.at(node.guid) == silent->precaution) continue;
    reporter_.tell(Severity::Warning, EventKind::NodeSilent, survey_.name(*silent),
                   "no new routes are safe beside the table that this silent switch may hold",
                   words_for(silent->precaution));
  }
}

/// An order outranks a hold and a quarantine: a bad link is used where the only other way is a drained one.
std::vector<PortRef> Planner::avoided_links(const Fabric& fabric, const Places& places) const {
  routing::Removal avoided{cables_at(fabric, places.drains)};
  std::ranges::copy(cables_at(fabric, places.disabled), std::back_inserter(avoided.links));
  std::vector<PortRef> bad = cables_at(fabric, places.quarantined);
  for (const FlappingLink& link : damper_.links()) {
    const PortRef end = fabric.find(link.port);
    if (link.held && end && fabric.is_switch(fabric.port(end).peer.node)) bad.push_back(end);
  }
  routing::Removal all = avoided;
  std::ranges::copy(bad, std::back_inserter(all.links));
  if (avoided.links.empty() || bad.empty()) return std::move(all.links);
  const size_t cut_off = routing::cut_off_by(fabric, avoided).hosts.size();
  if (routing::cut_off_by(fabric, all).hosts.size() <= cut_off) return std::move(all.links);
  for (const PortRef end : bad) {
    avoided.links.push_back(end);
    if (routing::cut_off_by(fabric, avoided).hosts.size() > cut_off) avoided.links.pop_back();
  }
  return std::move(avoided.links);
}

Task Planner::route(Plan& plan, std::shared_ptr<const routing::Routes> previous, std::optional<RouteBasis> installed,
                    std::stop_token stop, std::shared_ptr<const routing::EarlyWrites> early) {
  const auto routes = std::make_shared<routing::Routes>();
  const bool afresh = installed != plan.basis || plan.must_be_fresh;
  // Other settings must be obeyed. A rebalance alone is an offer, which the routes in use may beat.
  const Rebalances& orders = plan.intent->rebalances;
  const bool only_rebalances = afresh && !plan.must_be_fresh && previous && installed &&
                               orders.last_unconditional <= installed->rebalances &&
                               RouteBasis{installed->options, plan.basis.rebalances} == plan.basis;
  if (only_rebalances) {
    const bool may_disrupt = orders.last_that_may_disrupt > installed->rebalances;
    co_await rebalance(plan, previous, may_disrupt, stop);
    if (plan.routes || stop.stop_requested()) co_return;
  }
  if (afresh) objection_.reset();
  const std::string earlier_refusal = plan.refusal;
  std::function<void()> work = [routes, afresh, previous, stop, early, problem = plan.problem,
                                options = plan.basis.options, tables = survey_.tables_to_plan_on()] {
    const bool blank = std::ranges::all_of(tables.rows, [](const TableRow& row) { return !row; });
    *routes = afresh || (!previous && blank) ? routing::plan_routes(problem, options, &tables, stop)
              : previous ? routing::repair_routes(problem, options, *previous, tables, stop, early.get())
                         : routing::adopt_routes(problem, options, tables, stop);
  };
  try {
    co_await run_until_stopped(loop_, std::move(work), stop);
    if (!stop.stop_requested()) plan.routes = routes;
  } catch (const Error& error) {
    plan.refusal = error.what();
  }
  // Routes that cannot be replaced must still be repaired.
  if (!plan.routes && afresh && installed && !stop.stop_requested()) {
    plan.basis = *installed;
    plan.must_be_fresh = false;
    co_await route(plan, previous, installed, stop, early);
  } else if (!plan.routes && !stop.stop_requested() && bypass_silent_switches(plan)) {
    plan.refusal = earlier_refusal;
    co_await route(plan, previous, installed, stop);
  }
}

/// Engines know nothing of what a silent switch holds. False if all such switches are bypassed already.
bool Planner::bypass_silent_switches(Plan& plan) {
  bool news = false;
  for (const Node& node : plan.fabric().switches()) {
    if (node.answering || routing::is_vacant(node)) continue;
    news |= survey_.find(node.guid)->raise_precaution(Precaution::Bypass);
  }
  if (!news) return false;
  choose_avoided_links(plan);
  last_problem_ = plan.problem;
  return true;
}

/// Leaves the plan without routes if no engine has any.
Task Planner::rebalance(Plan& plan, std::shared_ptr<const routing::Routes> previous, bool may_disrupt,
                        std::stop_token stop) {
  const auto made = std::make_shared<routing::Rebalance>();
  std::function<void()> work = [made, previous, may_disrupt, stop, problem = plan.problem, options = plan.basis.options,
                                tables = survey_.tables_to_plan_on(), jobs = plan.job_routes] {
    std::vector<routing::JobMove> for_jobs;
    for (const auto& [serial, job] : *jobs) std::ranges::copy(job->moves, std::back_inserter(for_jobs));
    *made = routing::rebalance_routes(problem, options, *previous, tables, may_disrupt, stop, for_jobs);
  };
  try {
    co_await run_until_stopped(loop_, std::move(work), stop);
  } catch (const Error&) {
    co_return;
  }
  if (stop.stop_requested()) co_return;
  plan.routes = std::make_shared<routing::Routes>(std::move(made->routes));
  objection_ = made->objection;
}

Task Planner::apply_policy(Plan& plan, std::shared_ptr<const PolicyPlan> previous, std::stop_token stop) {
  const auto made = std::make_shared<std::shared_ptr<const PolicyPlan>>();
  std::function<void()> work = [made, previous, intent = plan.intent, fabric = plan.problem.fabric,
                                routes = plan.routes] {
    *made = plan_policy(*intent->policy, intent->settings->routing.roles, fabric, fabric->origin(), routes->lanes.get(),
                        previous.get(), intent->tenants_in_force());
  };
  co_await run_until_stopped(loop_, std::move(work), stop);
  if (!stop.stop_requested()) plan.policy = *made;
}

}  // namespace weft::sm
