#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "diagnosis/doctor/checks.h"

namespace weft::diagnosis {
namespace {

/// No work makes these harmless.
bool outlasts_maintenance(FindingKind kind) {
  return kind == FindingKind::UnsafeRoutes || kind == FindingKind::DuplicateGuid ||
         kind == FindingKind::ForeignManager || kind == FindingKind::PartitionMismatch;
}

/// Keeps the single points of failure that would be there without the work too.
void drop_passing_single_points(const sm::Stocktaking& stock, Finding& finding) {
  const auto at_work = [&](const Link& cable) { return stock.presence(cable.a) == sm::Presence::Maintenance; };
  if (finding.sites.empty() || std::ranges::none_of(stock.absent_cables(), at_work)) return;
  const auto& expected = stock.inventory().expected;
  const Finding lasting = check_single_points(*expected, Tiers::of(expected, stock.snapshot().routing.roots));
  std::erase_if(finding.sites, [&](const FaultSite& site) {
    return std::ranges::count(lasting.sites, site.ports, &FaultSite::ports) == 0;
  });
}

/// A forced order leaves a switch so if it is some host's only way at the time.
bool lacks_its_drain(const sm::Stocktaking& stock, Guid guid) {
  const Fabric& expected = stock.expected();
  const NodeIndex node = expected.find_node(guid);
  if (node == kNoNode || !expected.is_switch(node) || stock.live(node) == kNoNode) return false;
  const auto leads_to_host = [&](const Port& port) { return port.peer && !expected.is_switch(port.peer.node); };
  return std::ranges::none_of(expected.node(node).ports, leads_to_host) &&
         std::ranges::count(stock.snapshot().drained, PortKey{guid}) == 0;
}

FaultSite site_of_window(const sm::Stocktaking& stock, const sm::MaintenanceWindow& window) {
  FaultSite site{window.name,
                 fmt::format("since {}, for {}, by {}{}{}", format_time(window.since), format_duration(window.length),
                             window.by, window.reason.empty() ? "" : ": ", window.reason)};
  for (const Guid node : window.nodes) site.ports.push_back({node, PortNumber{0}});
  if (std::ranges::any_of(window.nodes, [&](Guid node) { return lacks_its_drain(stock, node); }))
    site.evidence += "; not drained, so run `weft maintenance begin` again once its traffic has another way";
  return site;
}

void tell_of_windows(const sm::Stocktaking& stock, const sm::MaintenanceWindows& windows, Findings& findings) {
  Finding notice{Gravity::Notice, FindingKind::Maintenance}, late{Gravity::Warning, FindingKind::MaintenanceOverdue};
  for (const sm::MaintenanceWindow& window : windows.all)
    (window.overdue ? late : notice).sites.push_back(site_of_window(stock, window));
  notice.summary = "Maintenance is under way in " + counted(notice.sites.size(), "place");
  notice.next_step = "Findings there are muted until `weft maintenance end`.";
  late.summary = "Maintenance has lasted longer than announced in " + counted(late.sites.size(), "place");
  late.next_step =
      "Findings there are still muted. Run `weft maintenance end`, or `weft maintenance begin` again with --for.";
  findings.insert(findings.end(), {std::move(notice), std::move(late)});
}

}  // namespace

void allow_for_maintenance(const sm::Stocktaking& stock, Findings& findings) {
  const sm::MaintenanceWindows* windows = stock.snapshot().maintenance.get();
  if (windows == nullptr || windows->all.empty()) return;
  const auto covered = [&](PortKey port) { return windows->covers(port.node); };
  for (Finding& finding : findings) {
    if (outlasts_maintenance(finding.kind)) continue;
    const size_t before = finding.sites.size();
    if (finding.kind == FindingKind::SinglePointOfFailure) drop_passing_single_points(stock, finding);
    std::erase_if(finding.sites, [&](const FaultSite& site) { return std::ranges::any_of(site.ports, covered); });
    if (finding.sites.size() < before)
      finding.summary += fmt::format(", less {} under maintenance", before - finding.sites.size());
  }
  tell_of_windows(stock, *windows, findings);
}

}  // namespace weft::diagnosis
