#include "api/routing/plan.h"

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <chrono>
#include <iterator>

#include "config/config.h"
#include "fabric/topology_file.h"
#include "routing/engines/engine.h"
#include "routing/multicast/safe_trees.h"
#include "routing/planner.h"
#include "sm/model/snapshot.h"

namespace weft::api {
namespace {

routing::Options options_meant(const sm::Snapshot& snapshot, const Arguments& arguments) {
  routing::Options options = snapshot.routing;
  options.engine = lower_case(arguments.text("engine", options.engine));
  config::check_engine_name(options.engine);
  options.allow_unsafe_routes |= arguments.flag("allow_unsafe_routes");
  return options;
}

int lane_count(const routing::Routes& routes) { return routes.lanes ? routes.lanes->count : 1; }

/// One engine's row of a comparison. No other engine stands in for it, and unsafe routes are scored too.
RoutePlan try_engine(const sm::Snapshot& snapshot, routing::Options options) {
  options.allow_unsafe_routes = true;
  const std::string& engine = options.engine;
  RoutePlan row{.engine = engine};
  row.refusal.emplace();
  row.configured = routing::traits_of(engine).is_configured(options);
  const auto choice = routing::choose_engines(snapshot.problem, options);
  row.auto_tries.emplace(choice.engines.begin(), choice.engines.end());
  try {
    const auto began = std::chrono::steady_clock::now();
    const routing::Routes routes = options.automatic() ? routing::plan_routes(snapshot.problem, options)
                                                       : routing::plan_without_fallback(snapshot.problem, options);
    row.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
    row.engine = routes.engine;
    if (options.automatic()) row.engines_compared = compared_engines(routes);
    row.lanes = lane_count(routes);
    row.verdict = public_verdict(*snapshot.fabric, routes.verdict);
    row.score = score_tables(*snapshot.fabric, routes.tables, options.threads);
  } catch (const Error& error) {
    row.refusal.emplace(error.what());
  }
  return row;
}

}  // namespace

HexTables hex_tables(const Tables& tables) {
  HexTables rows;
  for (size_t i = 0; i < tables.rows.size(); ++i) {
    std::string& digits = rows[to_string(tables.switches[i])];
    if (tables.rows[i]) boost::algorithm::hex_lower(tables.rows[i]->entries(), std::back_inserter(digits));
  }
  return rows;
}

Tables tables_from_hex(const HexTables& rows, const Fabric& fabric) try {
  Tables tables = Tables::empty_for(fabric);
  for (size_t i = 0; i < tables.rows.size(); ++i) {
    std::vector<uint8_t> row;
    boost::algorithm::unhex(rows.at(to_string(tables.switches[i])), std::back_inserter(row));
    if (!row.empty()) tables.rows[i] = std::make_shared<const Lft>(std::move(row));
  }
  return tables;
} catch (const std::exception&) {
  throw Error("The tables in weftd's reply are damaged or incomplete.");
}

ComputedRoutes compute_routes(const sm::Snapshot& snapshot, const Arguments& arguments) {
  const auto routes =
      std::make_shared<routing::Routes>(routing::plan_routes(snapshot.problem, options_meant(snapshot, arguments)));
  RoutePlan summary{.engine = routes->engine};
  summary.lanes = lane_count(*routes);
  summary.verdict = public_verdict(*snapshot.fabric, routes->verdict);
  summary.reason = routes->reason;
  summary.engines_compared = compared_engines(*routes);
  summary.switches = snapshot.fabric->switch_count();
  auto& rejected = summary.engines_rejected.emplace();
  for (const auto& rejection : routes->rejections) rejected.push_back({rejection.engine, rejection.reason});
  return {std::move(summary), snapshot.fabric, routes, routing::multicast::broadcast_tree(*snapshot.fabric, *routes)};
}

RoutePlan answer_route(const sm::Snapshot& snapshot, const Arguments& arguments) {
  if (arguments.flag("compare")) return try_engine(snapshot, options_meant(snapshot, arguments));
  auto [reply, fabric, routes, tree] = compute_routes(snapshot, arguments);
  if (arguments.flag("with_tables")) {
    reply.topology = format_topology(*fabric);
    reply.tables = hex_tables(routes->tables);
    if (routes->lanes) reply.service_levels = hex_tables(routes->lanes->service_levels);
    auto& listed = reply.broadcast_tree.emplace();
    for (const auto& [guid, ports] : tree) {
      for (size_t port = 0; port < ports.size(); ++port) {
        if (ports[port]) listed[to_string(guid)].push_back(static_cast<int>(port));
      }
    }
  }
  return std::move(reply);
}

ComputedRoutes unpack_routes(RoutePlan reply) {
  if (!reply.topology || !reply.tables || !reply.broadcast_tree || (reply.service_levels && !reply.lanes))
    throw Error("weftd's reply lacks a part of the routes.");
  const auto fabric = std::make_shared<Fabric>(parse_topology(reply.topology.value(), "the daemon's topology"));
  const auto routes = std::make_shared<routing::Routes>();
  routes->tables = tables_from_hex(reply.tables.value(), *fabric);
  if (reply.service_levels) {
    routes->lanes = std::make_shared<routing::Lanes>(
        routing::Lanes{reply.lanes.value(), tables_from_hex(*reply.service_levels, *fabric)});
  }
  routing::multicast::TreeEntries tree;
  for (const auto& [name, ports] : reply.broadcast_tree.value()) {
    const std::optional<Guid> guid = parse_guid(name);
    for (const int port : ports) {
      if (!guid || port < 0 || port > kMostPorts) throw Error("weftd's reply has a damaged multicast tree.");
      tree[*guid].set(static_cast<size_t>(port));
    }
  }
  reply.broadcast_tree.reset();
  reply.topology.reset();
  reply.tables.reset();
  reply.service_levels.reset();
  return {std::move(reply), fabric, routes, std::move(tree)};
}

EngineComparison compare_trials(std::vector<RoutePlan> trials) {
  std::erase_if(trials, [](const RoutePlan& trial) { return !trial.configured.value(); });
  EngineComparison comparison;
  for (RoutePlan& trial : trials) {
    trial.configured.reset();
    trial.auto_tries.reset();
    if (trial.engines_compared) {
      comparison.auto_ = trial.engine;
      comparison.auto_routes = std::move(trial);
    } else {
      comparison.engines.push_back(std::move(trial));
    }
  }
  return comparison;
}

}  // namespace weft::api
