#pragma once

#include <vector>

#include "fabric/fabric.h"

namespace weft::routing {

/// Parts of a fabric that are to be taken away.
struct Removal {
  std::vector<PortRef> links;  ///< Each by either end. Hosts' own cables may be among them.
  std::vector<NodeIndex> switches;
};

/// The endpoints that are cabled to the rest now, and would not be.
struct CutOff {
  std::vector<PortRef> hosts;       ///< Ports of adapters and routers, less aggregation nodes.
  std::vector<NodeIndex> switches;  ///< Not the removed ones.
};

/// Who would be cut off. "The rest" is the side that has `anchor`, such as the manager's port. Without an anchor it is
/// the side with the most hosts, in each piece of the fabric.
CutOff cut_off_by(const Fabric& fabric, const Removal& removal, PortRef anchor = {});

/// The fabric with those cables, and all of those switches' cables, unplugged. Indices stay as they are.
Fabric without(const Fabric& fabric, const Removal& removal);

}  // namespace weft::routing
