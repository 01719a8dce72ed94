#include "app/cabling/cabling.h"
#include "app/cli/command.h"
#include "app/topology/topology.h"

namespace weft::app {

/// In the order of `weft --help`.
Commands all_commands() {
  Commands commands;
  add_topology_commands(commands);
  add_cabling_commands(commands);
  return commands;
}

}  // namespace weft::app
