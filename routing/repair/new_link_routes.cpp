#include "routing/repair/new_link_routes.h"

#include <algorithm>

#include "routing/proof/entry_set.h"
#include "routing/proof/walk.h"
#include "routing/repair/table_editor.h"

namespace weft::routing::repair {

NewLinkRoutes routes_over_new_links(const Topology& topology, const Tables& present, const Tables& fresh,
                                    std::span<const proof::PortIndex> new_exits) {
  const proof::Wiring& wiring = *topology.wiring;
  const size_t size = present.row_size();
  const proof::TableView wanted(fresh.rows, size);
  TableEditor editor(present, size);
  const proof::EntrySet differences = proof::EntrySet::differing({present.rows, size}, wanted);
  proof::Upstream upstream(wiring);
  NewLinkRoutes result;
  std::vector<NodeIndex> found;
  for (size_t lid = 1; lid < wiring.destinations.size(); ++lid) {
    const proof::Destination to = wiring.destinations[lid];
    if (to.node == kNoNode) continue;
    const proof::Column column = wanted.column(lid);
    differences.find_switches(lid, found);
    result.differing += found.size();
    found.clear();
    for (const proof::PortIndex exit : new_exits) {
      const proof::Hop near = wiring.near_end(exit);
      if (column[near.node] == wiring.port_of(near)) found.push_back(near.node);
    }
    const std::span<const NodeIndex> leading = upstream.exactly(found, lid, wanted);
    result.entries += leading.size();
    if (std::ranges::none_of(leading, [&](NodeIndex at) { return topology.senders(at, to) > 0; })) continue;
    result.moves_hosts = true;
    for (const NodeIndex at : leading) {
      if (wiring.silent[at] == 0) editor.set(at, lid, column[at]);
    }
  }
  result.tables = std::move(editor).finish();
  return result;
}

}  // namespace weft::routing::repair
