#pragma once

// What is cabled to what, and how packets cross it.

#include "app/cli/command.h"
#include "app/query/query.h"

namespace weft::app {

Json answer_nodes(const sm::Snapshot& snapshot, const Arguments& arguments);
Json answer_links(const sm::Snapshot& snapshot, const Arguments& arguments);
Json answer_topology(const sm::Snapshot& snapshot, const Arguments& arguments);
Json answer_path(const sm::Snapshot& snapshot, const Arguments& arguments);

constexpr Query kNodesQuery{"/v1/nodes", answer_nodes};
constexpr Query kLinksQuery{"/v1/links", answer_links};
constexpr Query kTopologyQuery{"/v1/topology", answer_topology};
constexpr Query kPathQuery{"/v1/path", answer_path, true};

void add_topology_commands(Commands& commands);

}  // namespace weft::app
