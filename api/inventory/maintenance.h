#pragma once

// What `weft maintenance` lists, begins and ends.

#include "api/core/common.h"
#include "api/core/route.h"
#include "sm/model/inventory.h"
#include "sm/model/place.h"

namespace weft::api {

struct MaintenanceEntry {
  std::string name, kind, since, by;
  std::optional<std::string> reason;
  std::string due;  ///< When it was announced to end.
  bool overdue = false;
};
BOOST_DESCRIBE_STRUCT(MaintenanceEntry, (), (name, kind, since, by, reason, due, overdue))

struct MaintenanceList {
  std::vector<MaintenanceEntry> maintenance;
};
BOOST_DESCRIBE_STRUCT(MaintenanceList, (), (maintenance))

struct MaintenanceOutcome : OrderOutcome {
  std::optional<double> uplinks_left_percent;  ///< Of `weakest_switch`. Null if no switch loses an uplink.
  std::optional<std::string> weakest_switch;
  std::optional<double> host_ports_left_percent;  ///< Null if no host loses a port.
  std::vector<std::string> cut_off, weakened;     ///< The hosts that keep no rail, and those that keep some.
  std::vector<std::string> drained;
};
BOOST_DESCRIBE_STRUCT(MaintenanceOutcome, (OrderOutcome),
                      (uplinks_left_percent, weakest_switch, host_ports_left_percent, cut_off, weakened, drained))

/// Windows to open or to close.
struct MaintenancePlan {
  std::vector<std::pair<sm::MaintenanceWindow, std::vector<sm::Place>>> windows;  ///< Each with its drains.
  std::string names;
  MaintenanceOutcome outcome;  ///< Its message says what is left, or what is still missing.
};

MaintenanceList list_maintenance(const sm::Snapshot& snapshot, const Arguments& arguments);
/// Throws Error if too little would be left.
MaintenancePlan plan_maintenance(const sm::Snapshot& snapshot, const Arguments& arguments, WallTime now);
MaintenancePlan plan_end_of_maintenance(const sm::Snapshot& snapshot, const Arguments& arguments);

}  // namespace weft::api
