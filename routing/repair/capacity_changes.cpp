#include "routing/repair/capacity_changes.h"

#include <algorithm>
#include <optional>

#include "routing/repair/table_editor.h"

namespace weft::routing::repair {
namespace {

/// `at` must have been in the last plan.
float speed_before(const Predecessor& before, const proof::Wiring& wiring, NodeIndex at, proof::PortIndex exit) {
  const proof::WiringDelta& delta = before.delta;
  return before.verified.topology->speed(delta.before.first[delta.was[at]] + (exit - wiring.first[at]));
}

bool has_faster_cable(const Predecessor& before, const Topology& now) {
  if (!before.delta.renumbered && now.slowness == before.verified.topology->slowness) return false;
  const proof::Wiring& wiring = *now.wiring;
  for (NodeIndex at = 0; at < wiring.size(); ++at) {
    for (proof::PortIndex exit = wiring.first[at]; exit < wiring.first[at + 1]; ++exit) {
      if (now.speed(exit) > speed_before(before, wiring, at, exit) && now.open(exit)) return true;
    }
  }
  return false;
}

}  // namespace

bool has_gained(const Predecessor& before, const Topology& now) {
  const proof::WiringDelta& delta = before.delta;
  const proof::Wiring& wiring = *now.wiring;
  if (!delta.new_switches.empty() || has_faster_cable(before, now)) return true;
  for (NodeIndex at = 0; at < wiring.size(); ++at) {
    const NodeIndex old = delta.was[at];
    if (delta.before.silent[old] > wiring.silent[at] || delta.before.hosts[old] < wiring.hosts[at]) return true;
  }
  for (const auto& [at, ports] : delta.recabled) {
    for (uint32_t port = 1; port < wiring.port_limit(at); ++port) {
      if (ports[port] && now.open(wiring.first[at] + port)) return true;
    }
  }
  return std::ranges::any_of(before.verified.topology->avoided_exits, [&](proof::PortIndex exit) {
    const PortRef end = delta.before.port_at(exit);
    return delta.now[end.node] != kNoNode && now.open(wiring.first[delta.now[end.node]] + raw(end.port));
  });
}

Tables off_slowed_cables(const Context& context, const Predecessor& before, const BaselineRoutes& baseline,
                         const Tables& tables, bool restored) {
  const Topology& now = *context.topology;
  const proof::Wiring& wiring = *now.wiring;
  if (!restored && now.slowness == before.verified.topology->slowness) return tables;
  std::optional<TableEditor> editor;
  for (const proof::PortIndex exit : baseline.slowed_exits(now)) {
    const auto [at, port] = wiring.port_at(exit);
    if (wiring.silent[at] != 0 || (!restored && now.speed(exit) >= speed_before(before, wiring, at, exit))) continue;
    if (!editor) editor.emplace(tables, context.size);
    for (size_t lid = 1; lid < wiring.destinations.size(); ++lid) {
      if (wiring.destinations[lid].host && editor->column(lid)[at] == raw(port)) editor->set(at, lid, kNoRoute);
    }
  }
  return editor ? std::move(*editor).finish() : tables;
}

}  // namespace weft::routing::repair
