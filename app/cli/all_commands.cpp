#include "app/cabling/cabling.h"
#include "app/cli/command.h"
#include "app/daemon/history.h"
#include "app/daemon/reloader.h"
#include "app/manager/manager_api.h"
#include "app/migration/migration.h"
#include "app/multicast/multicast.h"
#include "app/nvme/nvme.h"
#include "app/policy/partitions_command.h"
#include "app/replication/replication.h"
#include "app/routes/routes.h"
#include "app/sim/commands.h"
#include "app/telemetry/telemetry.h"
#include "app/topology/topology.h"

namespace weft::app {

/// In the order of `weft --help`.
Commands all_commands() {
  Commands commands;
  add_status_commands(commands);
  add_topology_commands(commands);
  add_telemetry_commands(commands);
  add_multicast_commands(commands);
  commands.insert(commands.end(), {route_command(), verify_command(), score_command(), what_if_command()});
  add_event_commands(commands);
  add_maintenance_commands(commands);
  add_reload_commands(commands);
  add_cabling_commands(commands);
  add_policy_commands(commands);
  add_replication_commands(commands);
  add_migration_commands(commands);
  add_sim_commands(commands);
  add_nvme_commands(commands);
  return commands;
}

}  // namespace weft::app
