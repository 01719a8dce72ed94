#include "app/weftd/order_routes.h"

#include <algorithm>

#include "api/core/common.h"
#include "api/manager/orders.h"
#include "api/routes.h"
#include "app/common/parameter.h"
#include "app/weftd/feature.h"

namespace weft::app {
namespace {

/// Gives one order for each place, and answers for all of them.
void order_each(const std::vector<PortKey>& places, sm::CommandDone done,
                const std::function<void(PortKey, sm::CommandDone)>& order) {
  if (places.size() == 1) return order(places[0], std::move(done));
  const auto results = std::make_shared<std::vector<sm::CommandResult>>();
  for (const PortKey place : places) {
    order(place, [results, count = places.size(), done](sm::CommandResult result) {
      results->push_back(std::move(result));
      if (results->size() < count) return;
      sm::CommandResult all;
      for (const sm::CommandResult& each : *results) {
        all.ok &= each.ok;
        all.message += (all.message.empty() ? "" : "\n") + each.message;
        if (each.replicated) all.replicated = all.replicated.value_or(true) && *each.replicated;
      }
      done(std::move(all));
    });
  }
}

}  // namespace

sm::CommandDone warning_of_standby(const sm::Snapshot& snapshot, sm::CommandDone done) {
  const auto standby = std::ranges::find(snapshot.managers, sm::ManagerState::Standby, &sm::PeerManager::state);
  if (standby == snapshot.managers.end()) return done;
  return [name = standby->name, done = std::move(done)](sm::CommandResult result) {
    if (result.ok && !result.replicated) {
      result.message += ". The standby " + name +
                        " is no peer, so it would take over without this order; see `replication` in the manual";
    }
    done(std::move(result));
  };
}

void serve_orders(api::Server& server, sm::Manager* manager) {
  using Call = api::Call<api::OrderOutcome>;
  using Done = sm::Manager::Done;
  using Order = std::function<void(const Call&, Done)>;
  const auto serve = [&](const api::Route<api::OrderOutcome>& route, Order order) {
    server.serve(route, [manager, order = std::move(order)](const Call& call) {
      require_manager(manager);
      order(call, [call](const sm::CommandResult& result) {
        result.ok ? call.reply({{result.message}, result.replicated}) : call.fail(result.message, 409);
      });
    });
  };
  const auto act_on_port = [&server, manager](sm::PortAction action) {
    return [&server, manager, action](const Call& call, Done done) {
      if (action == sm::PortAction::Disable) done = warning_of_standby(*server.snapshot(), std::move(done));
      order_each(api::ordered_ports(*server.snapshot(), call.arguments()), std::move(done),
                 [&](PortKey port, Done one) { manager->act_on_port(port, action, std::move(one), call.user()); });
    };
  };

  serve(api::kSweep, [manager](const Call& call, Done done) { manager->sweep(std::move(done), call.user()); });
  serve(api::kRebalance, [manager](const Call& call, Done done) {
    manager->rebalance(std::move(done), call.user(), call.arguments().flag("allow_disruption"),
                       call.arguments().flag("force"));
  });
  serve(api::kHandover, [manager](const Call& call, Done done) { manager->hand_over(std::move(done), call.user()); });
  serve(api::kDrain, [&server, manager](const Call& call, Done done) {
    done = warning_of_standby(*server.snapshot(), std::move(done));
    order_each(api::targets_to_drain(*server.snapshot(), call.arguments()), std::move(done),
               [&](PortKey target, Done one) { manager->drain(target, std::move(one), call.user()); });
  });
  serve(api::kUndrain, [&server, manager](const Call& call, Done done) {
    order_each(api::targets_to_undrain(*server.snapshot(), call.arguments()), std::move(done),
               [&](PortKey target, Done one) { manager->undrain(target, std::move(one), call.user()); });
  });
  serve(api::kDisablePort, act_on_port(sm::PortAction::Disable));
  serve(api::kEnablePort, act_on_port(sm::PortAction::Enable));
  serve(api::kResetPort, act_on_port(sm::PortAction::Reset));
}

}  // namespace weft::app
