#pragma once

// Reference fabrics. They equal those of bench/tools/mkfabric in every cable, name and GUID.

#include <cstdint>
#include <string_view>

#include "fabric/fabric.h"

namespace weft {

/// The shapes and their sizes, for help texts.
extern const std::string_view kShapesHelp;

/// `shape` is a name and its sizes: "tree3 16", "torus 4 4 4". `cut_percent` of the links between switches are
/// removed, leaving the fabric connected. `seed` picks those links, and the GUIDs, which follow no cabling order.
/// The origin is the first host. No port has a LID. Throws Error for an unknown shape or a size out of range.
Fabric generate(std::string_view shape, double cut_percent = 0, uint32_t seed = 1);

/// The fabric with consecutive LIDs from 1, in place of any that it had: each switch, then its hosts in port order.
/// Hosts get 2^lmc aligned LIDs. Throws Error if there are too few.
Fabric with_lids(const Fabric& fabric, int lmc = 0);

/// Whether every endpoint has unicast LIDs that no other has.
bool has_lids(const Fabric& fabric);

}  // namespace weft
