#pragma once

// A LanePlan as one port's tables. On a port with too few lanes, classes double up and their shares add.

#include "mad/wire.h"
#include "sm/policy/policy_plan.h"

namespace weft::sm {

constexpr int kArbitrationEntriesPerBlock = 32;

/// With an output port's number, the SL-to-VL modifier that stands for every input port. PortAttributes::blocks has a
/// switch port's table under it, also where the switch had to be told input by input.
constexpr uint32_t kEveryInputPort = 0x20000;

mad::Attribute level_to_lane_table(const LanePlan& plan, int port_lanes);

/// The first block of the low-priority arbitration table, for a port that holds `capacity` entries.
mad::Attribute arbitration_table(const LanePlan& plan, int port_lanes, int capacity);

}  // namespace weft::sm
