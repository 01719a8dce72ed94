#pragma once

// What a fabric has gained or lost in capacity since its last plan, beyond the cables that are gone.

#include "routing/repair/baseline_routes.h"
#include "routing/repair/context.h"

namespace weft::routing::repair {

/// Whether anything is there, can be written or is faster, that was not before.
bool has_gained(const Predecessor& before, const Topology& now);

/// Breaks the hosts' routes over cables that have become slower, so that rerouting gives each only its share again.
/// Unless routes have been `restored`, those that were slow in the last plan have that share already.
Tables off_slowed_cables(const Context& context, const Predecessor& before, const BaselineRoutes& baseline,
                         const Tables& tables, bool restored);

}  // namespace weft::routing::repair
