#pragma once

#include <span>
#include <vector>

#include "routing/engines/graph.h"

namespace weft::routing::engine {

/// Hops from the nearest of `sources` to each switch; kNone where there is no way.
std::vector<uint32_t> hops_from(const Graph& graph, std::span<const Switch> sources);

/// Each switch's mean distance from the hosts of its piece.
std::vector<double> remoteness(const Graph& graph);

}  // namespace weft::routing::engine
