#include "api/inventory/maintenance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "api/inventory/naming.h"
#include "base/quantities.h"
#include "diagnosis/fitness/outage.h"
#include "fabric/host_list.h"
#include "fabric/host_words.h"
#include "sm/inventory/orders.h"

namespace weft::api {
namespace {

constexpr double kUsualFloorPercent = 50;
constexpr size_t kLongestReason = 200;

/// Work on an adapter takes its whole server down.
std::vector<NodeIndex> with_whole_servers(const sm::Stocktaking& stock, const std::vector<NodeIndex>& named) {
  std::set<NodeIndex> nodes(named.begin(), named.end());
  for (const NodeIndex node : named) {
    if (const weft::Server* server = stock.servers().find(server_name(stock.expected().node(node))))
      nodes.insert(server->adapters.begin(), server->adapters.end());
  }
  return {nodes.begin(), nodes.end()};
}

Duration announced_length(const Arguments& arguments) {
  const auto length = arguments.has("for") ? parse_duration(arguments.text("for")) : sm::kUsualMaintenance;
  if (!length || *length <= Duration{} || *length > sm::kLongestMaintenance)
    throw Error("'for' must be a time with its unit, such as 90m, 36h or 14d, and at most 365d.");
  return *length;
}

/// A window that is begun again keeps what the order does not say anew. So does a spare in a switch's place.
void carry_on(const sm::MaintenanceWindow& open, const Arguments& arguments, WallTime now,
              sm::MaintenanceWindow& window) {
  window.subject = open.subject;
  if (!arguments.has("reason")) window.reason = open.reason;
  if (!arguments.has("for")) window.length = std::max<Duration>(window.length, open.due() - now);
}

std::optional<double> as_percent(std::optional<double> share) {
  return share ? std::optional(std::round(*share * 1000) / 10) : std::nullopt;
}

std::string cost_in_words(const MaintenanceOutcome& outcome) {
  std::vector<std::string> parts;
  if (outcome.uplinks_left_percent) {
    parts.push_back(fmt::format("{} keeps {:g}% of its uplinks' bandwidth, and no switch beside the work keeps less.",
                                *outcome.weakest_switch, *outcome.uplinks_left_percent));
  }
  if (outcome.host_ports_left_percent)
    parts.push_back(fmt::format("{:g}% of the hosts' ports stay in service.", *outcome.host_ports_left_percent));
  if (!outcome.cut_off.empty()) parts.push_back("Out of service: " + describe_hosts(outcome.cut_off) + ".");
  if (!outcome.weakened.empty()) parts.push_back("Short of a rail: " + describe_hosts(outcome.weakened) + ".");
  return parts.empty() ? "Nothing that is in service is lost." : fmt::to_string(fmt::join(parts, " "));
}

void check_floor(const MaintenancePlan& plan, bool cuts_off_manager, const Arguments& arguments) {
  const double floor = arguments.number("floor", kUsualFloorPercent, 0, 100);
  const MaintenanceOutcome& outcome = plan.outcome;
  if (arguments.flag("force")) return;
  if (std::min(outcome.uplinks_left_percent.value_or(100), outcome.host_ports_left_percent.value_or(100)) < floor) {
    throw Error(
        fmt::format("Maintenance on {} would leave less than {:g}%: {} End other work or mend what `weft doctor` "
                    "finds first, or give --force.",
                    plan.names, floor, outcome.message));
  }
  if (cuts_off_manager) {
    throw Error(fmt::format("Maintenance on {} would cut this manager off. Run `weft handover` first, or give --force.",
                            plan.names));
  }
}

std::string names_of_windows(const MaintenancePlan& plan) {
  std::vector<std::string> names;
  names.reserve(plan.windows.size());
  for (const auto& [window, drains] : plan.windows) names.push_back(window.name);
  return compress_host_list(names);
}

}  // namespace

MaintenanceList list_maintenance(const sm::Snapshot& snapshot, const Arguments& /*arguments*/) {
  MaintenanceList list;
  if (!snapshot.maintenance) return list;
  for (const sm::MaintenanceWindow& window : snapshot.maintenance->all) {
    list.maintenance.push_back({window.name, window.is_switch ? "switch" : "server", format_time(window.since),
                                window.by, unless_empty(window.reason), format_time(window.due()), window.overdue});
  }
  std::ranges::sort(list.maintenance, sorts_before, &MaintenanceEntry::name);
  return list;
}

MaintenancePlan plan_maintenance(const sm::Snapshot& snapshot, const Arguments& arguments, WallTime now) {
  const std::string reason = printable(arguments.text("reason"));
  if (reason.size() > kLongestReason) throw Error(fmt::format("A reason may have {} bytes at most.", kLongestReason));
  const Duration length = announced_length(arguments);
  const sm::Stocktaking stock(snapshot);
  const Fabric& expected = stock.expected();
  const std::vector<NodeIndex> nodes =
      with_whole_servers(stock, resolve_in_inventory(stock, arguments.required("target")));
  diagnosis::Outage outage = diagnosis::weigh_outage(stock, nodes);

  std::map<Guid, const sm::MaintenanceWindow*> open;
  for (const sm::MaintenanceWindow& window : snapshot.maintenance->all) {
    for (const Guid guid : window.nodes) open[guid] = &window;
  }
  MaintenancePlan plan;
  std::map<std::string, size_t> by_name;
  std::vector<std::string> indispensable;
  for (const NodeIndex node : nodes) {
    const Guid guid = expected.node(node).guid;
    const auto [entry, added] = by_name.try_emplace(stock.owner(node), plan.windows.size());
    if (added) {
      sm::MaintenanceWindow window{.subject = std::string(sm::kMaintenanceSubject) + to_string(guid),
                                   .name = entry->first,
                                   .is_switch = expected.is_switch(node),
                                   .reason = reason,
                                   .length = length};
      if (open.contains(guid)) carry_on(*open.at(guid), arguments, now, window);
      plan.windows.emplace_back(std::move(window), outage.drains[node]);
    }
    plan.windows[entry->second].first.nodes.push_back(guid);
    if (outage.indispensable.contains(node)) indispensable.push_back(entry->first);
    for (const sm::Place& place : outage.drains[node]) plan.outcome.drained.push_back(place.words());
  }
  plan.names = names_of_windows(plan);
  plan.outcome.uplinks_left_percent = as_percent(outage.uplinks_left);
  plan.outcome.weakest_switch = unless_empty(outage.weakest_switch);
  plan.outcome.host_ports_left_percent = as_percent(outage.host_ports_left);
  plan.outcome.cut_off = std::move(outage.cut_off);
  plan.outcome.weakened = std::move(outage.weakened);
  plan.outcome.message = cost_in_words(plan.outcome);
  check_floor(plan, outage.cuts_off_manager, arguments);
  if (!indispensable.empty())
    plan.outcome.message += fmt::format(" Not drained, for want of another way: {}. Begin again once there is one.",
                                        compress_host_list(indispensable));
  return plan;
}

MaintenancePlan plan_end_of_maintenance(const sm::Snapshot& snapshot, const Arguments& arguments) {
  const sm::Stocktaking stock(snapshot);
  const std::string& target = arguments.required("target");
  const std::vector<sm::MaintenanceWindow>& windows = snapshot.maintenance->all;
  // A window is known by its name too, since its nodes may have been retired or renamed.
  std::set<std::string> names{target};
  if (std::ranges::count(windows, target, &sm::MaintenanceWindow::name) == 0) {
    for (std::string& name :
         target.find_first_of("*?") == std::string::npos ? expand_host_list(target) : std::vector<std::string>())
      names.insert(std::move(name));
  }
  std::set<Guid> nodes;
  try {
    for (const NodeIndex node : resolve_in_inventory(stock, target)) nodes.insert(stock.expected().node(node).guid);
  } catch (const Error&) {
    if (std::ranges::none_of(windows, [&](const auto& window) { return names.contains(window.name); })) throw;
  }
  MaintenancePlan plan;
  std::set<Guid> ended;
  for (const sm::MaintenanceWindow& window : windows) {
    const auto is_named = [&](Guid node) { return nodes.contains(node); };
    if (!names.contains(window.name) && std::ranges::none_of(window.nodes, is_named)) continue;
    plan.windows.emplace_back(window, std::vector<sm::Place>());
    ended.insert(window.nodes.begin(), window.nodes.end());
  }
  if (plan.windows.empty())
    throw Error(fmt::format("{} is not under maintenance; `weft maintenance list` says what is.", printable(target)));
  plan.names = names_of_windows(plan);
  const size_t absent = std::ranges::count_if(stock.absent_cables(), [&](const Link& cable) {
    return ended.contains(stock.expected().key(cable.a).node) || ended.contains(stock.expected().key(cable.b).node);
  });
  if (absent > 0)
    plan.outcome.message = fmt::format("Still without a link: {}; see `weft doctor`.", counted(absent, "cable"));
  return plan;
}

}  // namespace weft::api
