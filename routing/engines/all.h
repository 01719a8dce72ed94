#pragma once

#include "routing/engine.h"

namespace weft::routing::engine {

Proposal route_tree(const Problem& problem, const Options& options);
Proposal route_updn(const Problem& problem, const Options& options);

}  // namespace weft::routing::engine
