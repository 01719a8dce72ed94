#pragma once

// A LanePlan as one port's tables. On a port with too few lanes, classes double up and their shares add.

#include "mad/wire.h"
#include "sm/policy/policy_plan.h"

namespace weft::sm {

constexpr int kArbitrationEntriesPerBlock = 32;

mad::Attribute level_to_lane_table(const LanePlan& plan, int port_lanes);

/// The first block of the low-priority arbitration table, for a port that holds `capacity` entries.
mad::Attribute arbitration_table(const LanePlan& plan, int port_lanes, int capacity);

}  // namespace weft::sm
