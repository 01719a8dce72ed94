#include <fmt/format.h>

#include "routing/engine.h"
#include "routing/engines/order.h"

namespace weft::routing {

Choice choose_engines(const Problem& problem, const Options& options) {
  const engine::Graph graph(problem);
  const engine::Tiers tiers = engine::find_tiers(graph, options.roots);
  if (tiers.plausible) return {{"tree", "updn"}, fmt::format("a tree of {} tiers", tiers.count)};
  return {{"updn"}, "an irregular fabric"};
}

}  // namespace weft::routing
