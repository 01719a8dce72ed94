// Following a change. The strategies are tried in their order, cheapest first, and the first whose tables are accepted
// wins. Context::accept() is the one rule for that; a plan that comes back whole has passed it for the same topology.

#include <algorithm>
#include <array>

#include "routing/disruption.h"
#include "routing/evening/changes.h"
#include "routing/fresh_plan.h"
#include "routing/planner.h"
#include "routing/repair/capacity_changes.h"
#include "routing/repair/context.h"
#include "routing/repair/management_routes.h"
#include "routing/repair/new_link_routes.h"
#include "routing/repair/routing_state.h"
#include "routing/repair/service_levels.h"

namespace weft::routing {
namespace {

constexpr double kTolerableLoad = 1.10;

class Repair {
 public:
  Repair(const Problem& problem, const Options& options, const Routes& previous, const Tables& installed,
         repair::Effort& effort, const EarlyWrites* early)
      : previous_(previous),
        state_(*previous.state),
        installed_(installed),
        context_{problem, options, effort, std::make_shared<repair::Topology>(problem)},
        topology_(*context_.topology),
        wiring_(*topology_.wiring),
        before_(state_.verified, topology_),
        gained_(repair::has_gained(before_, topology_)) {
    context_.size = std::max(previous.tables.row_size(), wiring_.destinations.size());
    context_.lanes = repair::carry_over(*state_.verified.proof, wiring_, context_.size);
    context_.backbone = state_.verified.backbone ? state_.verified.backbone->carried_over(before_.delta, topology_)
                                                 : repair::Backbone{};
    context_.usual_peak = state_.baseline->peak_in(topology_);
    effort.search_steps = search_budget(context_.size * wiring_.size());
    if (early != nullptr && !gained_)
      context_.head_start = &head_start_.emplace(*early, *state_.verified.proof, before_.delta, installed, effort);
  }

  /// A cable that returns has broken nothing, so no better routes are worth a loss. Only where there are no tiers may
  /// the way to them have one.
  Routes run() {
    Routes routes = try_strategies();
    if (!gained_ || !evening::suits(context_)) return routes;
    const auto is_harmless = [&](const Routes& next) {
      return !drops_traffic(context_.problem, installed_, next, previous_, context_.effort.workers.stop_token());
    };
    if (std::optional<Plan> plan = plan_of(evening::remake_detours(change(), routes.state->verified))) {
      if (Routes better = finish(std::move(*plan), Strategy::FromBaseline); is_harmless(better)) return better;
    }
    if (is_harmless(routes)) return routes;
    if (std::optional<Plan> plan = plan_of(evening::approach(change(), routes.tables))) {
      plan->state.stone = state_.stone;
      if (Routes gentle = finish(std::move(*plan), Strategy::AllRoutes); is_harmless(gentle)) return gentle;
    }
    return routes;
  }

 private:
  Routes try_strategies() {
    using Attempt = std::optional<Plan> (Repair::*)();
    static constexpr std::array<std::pair<Strategy, Attempt>, 6> kStrategies{{
        {Strategy::Unchanged, &Repair::keep_previous},
        {Strategy::EarlierPlan, &Repair::recall_earlier_plan},
        {Strategy::AllRoutes, &Repair::even_out_detours},
        {Strategy::Incremental, &Repair::reroute_touched},
        {Strategy::AllRoutes, &Repair::reroute_all_broken},
        {Strategy::FromBaseline, &Repair::reroute_from_baseline},
    }};
    for (const auto& [strategy, attempt] : kStrategies) {
      context_.effort.workers.check_stop();
      std::optional<Plan> plan = (this->*attempt)();
      if (!plan) continue;
      if (strategy == Strategy::Incremental || strategy == Strategy::AllRoutes) {
        if (std::optional<Plan> better = balance_after_silence(*plan))
          return finish(std::move(*better), Strategy::FromBaseline);
      }
      return finish(std::move(*plan), strategy);
    }
    return finish(plan_of(plan_afresh(), history()), Strategy::FreshPlan);
  }

  /// What a strategy yields. `routes` gives only the engine and the reason for it.
  struct Plan {
    Routes routes;
    RoutingState state;
    bool replaced_by_fresh_plan = false;
  };

  static Plan plan_of(const Routes& routes, std::vector<Routes> earlier) {
    return {routes, {{}, routes.state->verified, routes.state->baseline, std::move(earlier), routes.state->stone}};
  }

  std::optional<Plan> plan_of(std::optional<evening::Evened> evened) const {
    if (!evened) return std::nullopt;
    std::shared_ptr<const repair::BaselineRoutes> baseline =
        state_.baseline->grown(topology_, evened->verified.proof->tables);
    if (baseline == nullptr) baseline = state_.baseline;
    return Plan{previous_,
                {{}, evened->verified, baseline, history(), std::make_shared<Tables>(std::move(evened->stone))}};
  }

  evening::Change change() const { return {context_, state_, before_, frozen(previous_.tables)}; }

  Routes finish(Plan plan, Strategy strategy) const {
    plan.state.problem = context_.problem;
    plan.state.verified.topology = context_.topology;
    if (strategy == Strategy::EarlierPlan) plan.state.verified.urgent = nullptr;
    return make_routes(std::move(plan.routes), plan.replaced_by_fresh_plan ? Strategy::FreshPlan : strategy,
                       std::move(plan.state), context_.effort);
  }

  std::optional<Plan> keep_previous() {
    if (!still_fits(previous_)) return std::nullopt;
    return plan_of(previous_, state_.earlier);
  }

  std::optional<Plan> recall_earlier_plan() {
    const std::vector<Routes>& earlier = state_.earlier;
    for (auto plan = earlier.begin(); gained_ && plan != earlier.end(); ++plan) {
      if (still_fits(*plan)) return plan_of(*plan, {earlier.begin(), plan});
    }
    return std::nullopt;
  }

  std::optional<Plan> even_out_detours() {
    if (gained_ || !evening::suits(context_) || start().rows != frozen(previous_.tables).rows) return std::nullopt;
    return plan_of(evening::make_detours(change()));
  }

  std::optional<Plan> reroute_touched() { return accept(context_.reroute_touched(before_, start())); }

  std::optional<Plan> reroute_all_broken() { return reroute_all_broken_in(start()); }

  std::optional<Plan> reroute_from_baseline() {
    const Tables baseline = state_.baseline->overlay(topology_, frozen(previous_.tables));
    return baseline.rows == start().rows ? std::nullopt : reroute_all_broken_in(off_slowed_cables(baseline, true));
  }

  std::optional<Plan> reroute_all_broken_in(const Tables& tables) {
    if (context_.effort.search_steps <= 0) return std::nullopt;
    context_.tier_load = topology_.tier_load(*state_.verified.topology, *state_.verified.load);
    return accept(context_.reroute_broken(tables, context_.inventory_of(tables, true)));
  }

  /// Detours that had to go round silent switches may crowd the others. Once those answer, they are chosen anew.
  std::optional<Plan> balance_after_silence(const Plan& plan) {
    if (!before_.delta.before.any_silent || wiring_.any_silent || plan.replaced_by_fresh_plan) return std::nullopt;
    const double peak = plan.state.verified.peak();
    if (peak <= kTolerableLoad * std::max(context_.usual_peak, topology_.load_bound()) ||
        peak <= kTolerableLoad * topology_.tier_load(*state_.verified.topology, *state_.verified.load))
      return std::nullopt;
    std::optional<Plan> other = reroute_from_baseline();
    if (other && kTolerableLoad * other->state.verified.peak() > peak) other.reset();
    return other;
  }

  Routes plan_afresh() const {
    return fresh_plan(context_.problem, context_.options, &installed_, context_.topology, context_.effort);
  }

  std::optional<Plan> accept(std::optional<repair::Candidate> candidate) {
    std::optional<repair::VerifiedTables> repaired = context_.accept(std::move(candidate), &before_);
    if (!repaired) return std::nullopt;
    if (!repaired->proof->verdict.management_loop.empty() && previous_.verdict.management_loop.empty())
      repaired = without_management_loop(context_, *repaired).value_or(*repaired);
    const auto has_an_owner = [&](Lid lid) { return wiring_.destination(raw(lid)).node != kNoNode; };
    const bool may_have_grown = gained_ || std::ranges::any_of(before_.delta.moved_lids, has_an_owner);
    if (const auto grown = may_have_grown ? state_.baseline->grown(topology_, repaired->proof->tables) : nullptr) {
      return use_new_cables(*repaired, grown);
    }
    return Plan{previous_, {{}, *repaired, state_.baseline, history()}};
  }

  Tables frozen(const Tables& tables) const {
    return repair::with_frozen_rows(*context_.problem.fabric, tables, installed_, context_.size);
  }

  /// The present tables, in which every route whose baseline works again has gone back to that.
  const Tables& start() {
    if (!start_) {
      start_ = frozen(previous_.tables);
      if (gained_) start_ = state_.baseline->restore(topology_, *start_, context_.size);
      start_ = off_slowed_cables(*start_, gained_);
    }
    return *start_;
  }

  Tables off_slowed_cables(const Tables& tables, bool restored) const {
    return repair::off_slowed_cables(context_, before_, *state_.baseline, tables, restored);
  }

  bool still_fits(const Routes& routes) const {
    return *routes.state->verified.topology == topology_ && frozen(routes.tables).rows == routes.tables.rows;
  }

  bool only_closes_vacancies() const {
    const proof::WiringDelta& delta = before_.delta;
    return delta.renumbered && delta.recabled.empty() &&
           std::ranges::all_of(delta.lost_switches, [&](NodeIndex old) { return delta.before.is_vacant(old); });
  }

  /// The earlier plans that the next one remembers. After pure damage the previous plan joins them.
  std::vector<Routes> history() const {
    constexpr size_t kMostRemembered = 3;
    std::vector<Routes> earlier = state_.earlier;
    if (gained_ || only_closes_vacancies()) return earlier;
    if (earlier.size() == kMostRemembered) earlier.erase(earlier.begin());
    earlier.emplace_back(previous_).state =
        std::make_shared<RoutingState>(RoutingState{{}, state_.verified, state_.baseline, {}, state_.stone});
    return earlier;
  }

  /// The cables that the baseline never had, less those of a new leaf, which carry that leaf's traffic already.
  std::vector<proof::PortIndex> idle_new_exits() const {
    const auto is_new_leaf = [&](proof::Hop end) {
      return wiring_.hosts[end.node] != 0 && !state_.baseline->knows_switch(wiring_.switches[end.node]);
    };
    std::vector<proof::PortIndex> exits = state_.baseline->unknown_exits(topology_);
    std::erase_if(exits, [&](proof::PortIndex exit) {
      return is_new_leaf(wiring_.hops[exit]) || is_new_leaf(wiring_.near_end(exit));
    });
    return exits;
  }

  /// A fabric that is still being switched on has no routes worth keeping.
  bool has_outgrown_its_plan() const {
    return wiring_.size() > before_.delta.before.size() && wiring_.host_count() > 2 * state_.baseline->hosts();
  }

  /// Moves onto new cables the routes that a fresh plan puts there, or takes that whole plan where it is as good a
  /// deal.
  Plan use_new_cables(const repair::VerifiedTables& repaired, const std::shared_ptr<repair::BaselineRoutes>& baseline) {
    constexpr uint64_t kNearlyTheSame = 2;
    const auto keeping = [&](const repair::VerifiedTables& tables) { return Plan{previous_, {{}, tables, baseline}}; };
    const std::vector<proof::PortIndex> exits = idle_new_exits();
    if (exits.empty() && !has_outgrown_its_plan()) return keeping(repaired);
    Plan fresh;
    try {
      fresh = plan_of(plan_afresh(), {});
      fresh.replaced_by_fresh_plan = true;
    } catch (const Error&) {
      return keeping(repaired);
    }
    if (has_outgrown_its_plan()) return fresh;
    const repair::NewLinkRoutes additions =
        repair::routes_over_new_links(topology_, repaired.proof->tables, fresh.routes.tables, exits);
    if (!additions.moves_hosts) return keeping(repaired);
    // Engines are deterministic, so this brings back the routes of a cable that was out when the manager restarted.
    if (additions.differing <= kNearlyTheSame * additions.entries) return fresh;
    const repair::Predecessor before(repaired, topology_);
    const repair::VerifiedTables extended =
        context_.accept(context_.reroute_touched(before, additions.tables, true), &before).value_or(repaired);
    if (extended.peak() > kTolerableLoad * fresh.state.verified.peak()) return fresh;
    baseline->move(repaired.proof->tables, extended.proof->tables);
    return keeping(extended);
  }

  const Routes& previous_;
  const RoutingState& state_;
  const Tables& installed_;
  repair::Context context_;
  const repair::Topology& topology_;
  const proof::Wiring& wiring_;
  repair::Predecessor before_;
  bool gained_;
  std::optional<Tables> start_;
  std::optional<repair::HeadStart> head_start_;
};

}  // namespace

Routes repair_routes(const Problem& problem, const Options& options, const Routes& previous, const Tables& installed,
                     std::stop_token stop, const EarlyWrites* early) {
  repair::Effort effort{Workers(options.threads, std::move(stop))};
  return Repair(problem, options, previous, installed, effort, early).run();
}

}  // namespace weft::routing
