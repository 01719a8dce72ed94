#include "app/weftd/inventory.h"

#include <fmt/format.h>

#include <algorithm>

#include "api/inventory/acceptance.h"
#include "api/inventory/listing.h"
#include "api/inventory/maintenance.h"
#include "api/inventory/plan.h"
#include "api/inventory/retirement.h"
#include "api/routes.h"
#include "api/tenants/reports.h"
#include "app/weftd/order_routes.h"
#include "sm/inventory/keeper.h"
#include "sm/inventory/orders.h"

namespace weft::app {
namespace {

constexpr int kRefusedStatus = 409;

struct MatchedPlan {
  std::string content;
  std::shared_ptr<const Fabric> fabric;
  size_t cables = 0;
};

/// Answers with `outcome`, whose message follows the manager's.
template <class Call, class Outcome>
sm::CommandDone answer_with(const Call& call, Outcome outcome) {
  return [call, outcome](const sm::CommandResult& result) {
    if (!result.ok) return call.fail(result.message, kRefusedStatus);
    Outcome reply = outcome;
    reply.message = outcome.message.empty() ? result.message : result.message + ". " + outcome.message;
    reply.replicated = result.replicated;
    call.reply(reply);
  };
}

class InventoryService final : public Feature {
 public:
  explicit InventoryService(const Services& services) : services_(services), manager_(services.manager) {
    if (manager_ != nullptr) keeper_.emplace(services.loop, *manager_, *services.ledger, services.record);
    api::Server& server = services.api;
    server.serve(api::kInventory);
    server.serve(api::kMaintenance);
    server.serve(api::kRetire, [this](const auto& call) { retire(call); });
    server.serve(api::kAcceptSpares, [this](const auto& call) { accept_spares(call); });
    server.serve(api::kAdoptPlan, [this](const auto& call) { adopt_plan(call); });
    server.serve(api::kBeginMaintenance, [this](const auto& call) { begin_maintenance(call); });
    server.serve(api::kEndMaintenance, [this](const auto& call) { end_maintenance(call); });
  }

 private:
  /// Runs `work(snapshot)` off the loop, and `then(result)` on it. If other maintenance has begun or ended meanwhile,
  /// the work is done again, so that two orders cannot both pass the floor.
  template <class Work, class Then>
  void prepare_order(const api::AnyCall& call, Work work, Then then) {
    const auto snapshot = services_.api.snapshot();
    const auto result = std::make_shared<std::optional<decltype(work(*snapshot))>>();
    const auto refusal = std::make_shared<std::string>();
    const auto off_loop = [snapshot, result, refusal, work] {
      try {
        *result = work(*snapshot);
      } catch (const std::exception& error) {
        *refusal = error.what();
      }
    };
    const uint64_t changes = window_changes_;
    services_.loop.offload(off_loop, [this, call, work, then, result, refusal, changes] {
      if (changes != window_changes_) {
        return services_.api.run_on_loop(
            call, [this, work, then](const api::AnyCall& same) { prepare_order(same, work, then); });
      }
      *result ? then(**result) : call.fail(*refusal);
    });
  }

  bool takes_inventory_orders(const api::AnyCall& call) {
    if (keeper_->keeps()) return true;
    call.fail("This manager follows the master's inventory. Run the command there; `weft status` names it.",
              kRefusedStatus);
    return false;
  }

  bool is_master(const api::AnyCall& call) {
    sm::CommandDone refuse = [call](const sm::CommandResult& result) { call.fail(result.message, kRefusedStatus); };
    return manager_->can_command(refuse);
  }

  template <class Call>
  void answer_when_kept(const Call& call, const std::string& words) {
    keeper_->catch_up(
        [this, call, words] { manager_->await_storing(words, answer_with(call, api::OrderOutcome{}), call.user()); });
  }

  void retire(const api::Call<api::OrderOutcome>& call) {
    const bool dry_run = call.arguments().flag("dry_run");
    // Asked first too, since a standby's old view would otherwise give a reason that is not true.
    if (!dry_run && keeper_ && !takes_inventory_orders(call)) return;
    prepare_order(
        call, [call](const sm::Snapshot& snapshot) { return api::plan_retirement(snapshot, call.arguments()); },
        [this, call, dry_run](const api::Retirement& retirement) {
          if (dry_run) return call.reply({{"would retire " + retirement.words}});
          if (!takes_inventory_orders(call)) return;
          for (const auto& [part, name] : retirement.parts)
            sm::order_retirement(manager_->order_book(), part, name, call.user());
          answer_when_kept(call, "retired " + retirement.words);
        });
  }

  void accept_spares(const api::Call<api::TenantOutcome>& call) {
    prepare_order(
        call, [call](const sm::Snapshot& snapshot) { return api::accept_spares(snapshot, call.arguments()); },
        [this, call](sm::TenantOrder& order) {
          const bool dry_run = order.dry_run;
          if (!is_master(call)) return;
          // Like every order about tenants, it is safe to repeat.
          if (order.successors.empty())
            return call.reply(api::tenant_outcome({{true, "no spare adapter waits there"}}, dry_run));
          order.by = call.user();
          manager_->order_tenants(std::move(order), [call, dry_run](const sm::TenantResult& result) {
            result.ok ? call.reply(api::tenant_outcome(result, dry_run))
                      : call.fail(result.message, api::status_of(result.failure));
          });
        });
  }

  void adopt_plan(const api::Call<api::OrderOutcome, api::CablingPlan>& call) {
    const auto match = [call](const sm::Snapshot& snapshot) {
      const sm::Inventory plan = api::match_plan(call.body(), snapshot);
      return MatchedPlan{sm::encode_cabling_plan(plan), plan.expected, plan.planned.size() / 2};
    };
    prepare_order(call, match, [this, call](const MatchedPlan& plan) {
      if (!takes_inventory_orders(call)) return;
      sm::OrderBook& book = manager_->order_book();
      for (const PortKey key : sm::retirements_in(book)) {
        const PortRef port = plan.fabric->find(key);
        if (port && (raw(key.port) == 0 || plan.fabric->port(port).peer))
          sm::withdraw_retirement(book, key, call.user());
      }
      const std::string words =
          plan.cables == 0 ? "dropped the cabling plan" : "adopted a plan of " + counted(plan.cables, "cable");
      book.give(sm::kCablingPlanSubject,
                {.standing = plan.cables > 0, .words = words, .by = call.user(), .content = plan.content});
      answer_when_kept(call, words);
    });
  }

  void begin_maintenance(const api::Call<api::MaintenanceOutcome>& call) {
    const bool dry_run = call.arguments().flag("dry_run");
    prepare_order(
        call,
        [call, now = services_.loop.wall_time()](const sm::Snapshot& snapshot) {
          return api::plan_maintenance(snapshot, call.arguments(), now);
        },
        [this, call, dry_run](api::MaintenancePlan& plan) {
          if (dry_run) return answer_with(call, plan.outcome)({true, "would begin maintenance on " + plan.names});
          if (!is_master(call)) return;
          std::vector<std::string> drains;
          for (auto& [window, places] : plan.windows) {
            window.by = call.user();
            std::ranges::move(sm::open_window(manager_->order_book(), window, places), std::back_inserter(drains));
          }
          show_windows();
          const std::string words = "began maintenance on " + plan.names;
          const sm::CommandDone done = warning_of_standby(*services_.api.snapshot(), answer_with(call, plan.outcome));
          if (drains.empty()) return manager_->await_storing(words, done, call.user());
          manager_->await_drain(drains[0], words, with_all_drains(drains, done), call.user());
        });
  }

  /// The manager waits for one of them, and has tried them all by then.
  sm::CommandDone with_all_drains(std::vector<std::string> drains, sm::CommandDone done) {
    return [this, drains = std::move(drains), done = std::move(done)](sm::CommandResult result) {
      for (const sm::Unapplied& missing : result.ok ? manager_->status().unapplied : std::vector<sm::Unapplied>()) {
        if (std::ranges::count(drains, missing.subject) != 0)
          result = {false, "the order is taken, but " + missing.words};
      }
      done(std::move(result));
    };
  }

  void end_maintenance(const api::Call<api::OrderOutcome>& call) {
    prepare_order(
        call, [call](const sm::Snapshot& snapshot) { return api::plan_end_of_maintenance(snapshot, call.arguments()); },
        [this, call](const api::MaintenancePlan& plan) {
          if (!is_master(call)) return;
          for (const auto& [window, places] : plan.windows)
            sm::close_window(manager_->order_book(), window, call.user());
          show_windows();
          manager_->await_drain(plan.windows[0].first.subject, "ended maintenance on " + plan.names,
                                answer_with(call, api::OrderOutcome(plan.outcome)), call.user());
        });
  }

  void show_windows() {
    ++window_changes_;
    keeper_->publish();
  }

  Services services_;
  sm::Manager* manager_;
  std::optional<sm::InventoryKeeper> keeper_;
  uint64_t window_changes_ = 0;
};

}  // namespace

std::unique_ptr<Feature> start_inventory(const Services& services) {
  return std::make_unique<InventoryService>(services);
}

}  // namespace weft::app
