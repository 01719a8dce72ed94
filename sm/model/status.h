#pragma once

// What a manager says of itself, and how it answers an order.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "mad/transport.h"
#include "sm/model/kinds.h"
#include "sm/model/snapshot.h"

namespace weft::sm {

/// Where the time of a repair went.
struct RepairTimes {
  Duration notice{};  ///< From the first news until the sweep had read what changed.
  Duration plan{};
  Duration prove{};  ///< Of the routes, and of the order of their writes.
  Duration write{};
};

struct ManagerStats {
  uint64_t full_sweeps = 0;
  uint64_t light_sweeps = 0;
  uint64_t repairs = 0;  ///< Passes that followed a change.
  uint64_t disruptive_updates = 0;
  uint64_t plans_verified = 0;
  uint64_t plans_rejected = 0;
  uint64_t table_writes = 0;
  uint64_t traps = 0;
  uint64_t drift_mended = 0;
  uint64_t state_changes = 0;
  uint64_t job_passes = 0;  ///< Those that moved routes for jobs.
  Duration last_job_pass{};
  Duration last_sweep{};    ///< Of the last full sweep's reading.
  Duration last_routing{};  ///< Of the last planning and verifying.
  Duration last_repair{};   ///< From hearing of a change to the last acknowledged write.
  Duration repair_total{};
  RepairTimes last_repair_times;
  std::string last_repair_strategy;
};

/// How far the intent has got. A revision counts the orders that have been given, on any manager.
struct Revisions {
  uint64_t given = 0;
  uint64_t stored = 0;                 ///< On this manager's disk.
  std::optional<uint64_t> replicated;  ///< On a peer's disk; none without peers.
  std::optional<uint64_t> applied;     ///< Wholly in the hardware; none unless this master has got that far.
};

/// A part of the intent that the hardware has not acknowledged.
struct Unapplied {
  enum class Part : uint8_t { Routes, Settings, Place };

  Part part{};
  std::string subject;  ///< For Part::Place, the order's subject in the OrderBook.
  std::string words;    ///< What is missing, and where.
};

struct Status {
  ManagerState state = ManagerState::Discovering;
  bool observing = false;
  /// A master has brought the subnet up; a standby or an observer has seen all of it.
  bool ready = false;
  /// It has no snapshot, or one from before its last change of state, which may be of any age.
  bool has_old_view = false;
  bool busy = false;  ///< A pass is running or due.
  mad::LocalPort port;
  uint8_t priority = 0;
  WallTime since;  ///< When it entered this state.
  std::vector<Alarm> alarms;
  ManagerStats stats;
  std::string engine;  ///< As the intent has it.
  Revisions revisions;
  std::vector<Unapplied> unapplied;
  /// A cable or a table has been lost since the snapshot's routes were proved, so its verdict no longer holds.
  bool routes_damaged = false;
  bool resting = false;                   ///< It has handed the subnet over on request, and does not want it back.
  std::vector<PortNumber> ports_in_init;  ///< The other ports of its adapter that have a link and are not configured.
};

/// How an operator's order ended.
struct CommandResult {
  bool ok = true;
  std::string message;             ///< What was done, or why not and what to do instead.
  std::optional<bool> replicated;  ///< Whether a peer has stored it; none without peers, or if nothing is to be stored.
};

/// Called once, from the loop, when the hardware has acknowledged an order or the order has failed.
using CommandDone = std::function<void(CommandResult)>;

enum class PortAction : uint8_t { Disable, Enable, Reset };

}  // namespace weft::sm
