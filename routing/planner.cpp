#include "routing/planner.h"

#include <fmt/format.h>

#include <algorithm>

#include "routing/engine.h"
#include "routing/memory.h"
#include "routing/proof/proof.h"

namespace weft::routing {

Routes plan_routes(const Problem& problem, const Options& options, const Tables* installed) {
  Choice choice = choose_engines(problem, options);
  if (options.engine != "auto") choice.engines.insert(choice.engines.begin(), options.engine);
  Routes routes{.reason = choice.reason};
  std::string reasons;
  for (const std::string_view name : choice.engines) {
    try {
      const Engine* engine = find_engine(name);
      if (engine == nullptr) throw Refusal("there is no such engine");
      Proposal proposal = engine->route(problem, options);
      for (NodeIndex at = 0; installed != nullptr && at < problem.fabric->switch_count(); ++at) {
        if (!problem.fabric->node(at).answering && installed->rows[at]) proposal.tables.rows[at] = installed->rows[at];
      }
      auto proof =
          std::make_shared<proof::Proof>(proof::prove(problem, proposal.tables, proposal.lanes, options.threads));
      const bool allowed = options.allow_unsafe_routes && !proof->verdict.forwarding_loop;
      if (proof->needlessly_broken || !(proof->verdict.safe() || allowed)) throw Refusal(proof->verdict.first_fault);
      routes.tables = proof->tables;
      routes.lanes = proof->lanes;
      routes.engine = name;
      routes.verdict = proof->verdict;
      routes.memory = std::make_shared<PlanMemory>(PlanMemory{options, proof, nullptr});
      return routes;
    } catch (const Error& error) {
      routes.rejections.push_back({std::string(name), error.what()});
      reasons += fmt::format("; {}: {}", name, error.what());
    }
  }
  throw Error("no engine found safe routes" + reasons);
}

Routes repair_routes(const Problem& problem, const Options& options, const Routes& previous, const Tables& installed) {
  Routes routes = previous;
  routes.tables = previous.tables.aligned_to(*problem.fabric);
  if (previous.lanes || !proof::prove(problem, routes.tables, nullptr, 0).verdict.passed()) {
    return plan_routes(problem, options, &installed);
  }
  return routes;
}

Routes adopt_routes(const Problem& problem, const Options& options, const Tables& installed) {
  Routes routes{
      .tables = installed, .engine = std::string(choose_engines(problem, options).engines[0]), .adopted = true};
  const bool whole = std::ranges::count(installed.rows, nullptr) == 0;
  if (whole && proof::prove(problem, installed, nullptr, 0).verdict.passed()) return routes;
  return plan_routes(problem, options, &installed);
}

}  // namespace weft::routing
