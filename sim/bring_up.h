#pragma once

#include "sim/hardware.h"

namespace weft::sim {

/// See Network::bring_up(). `lids` has the LIDs that the ports are to get.
void bring_up_at_once(Hardware& hardware, const Fabric& lids, PortRef manager, const Tables* tables);

}  // namespace weft::sim
