#include "routing/repair/baseline_routes.h"

#include <algorithm>

#include "routing/proof/entry_set.h"
#include "routing/repair/route_checker.h"
#include "routing/repair/table_editor.h"

namespace weft::routing::repair {
namespace {

PortKey owner_of(const proof::Wiring& wiring, size_t lid) {
  const proof::Destination to = wiring.destination(lid);
  return to.node == kNoNode ? PortKey{} : PortKey{wiring.switches[to.node], PortNumber{to.port}};
}

/// `row` with the entries of `source` for `lids`, which rise. It is `source` itself where they come out equal, to save
/// memory.
TableRow patched(const TableRow& row, const TableRow& source, std::span<const size_t> lids) {
  if (lids.empty() || row == source) return row;
  const TableRow grown = resized(row, std::max(row->size(), source->size()));
  std::vector<Lft::Patch> patches;
  for (const size_t lid : lids) {
    const auto block = static_cast<uint16_t>(lid / kLidsPerBlock);
    if (patches.empty() || patches.back().block != block) {
      std::ranges::copy(grown->block(block), patches.emplace_back(Lft::Patch{.block = block}).entries.begin());
    }
    patches.back().entries[lid % kLidsPerBlock] = (*source)[lid];
  }
  Lft changed = grown->with(patches);
  return changed == *source ? source : std::make_shared<const Lft>(std::move(changed));
}

}  // namespace

BaselineRoutes::BaselineRoutes(const Topology& topology, Tables tables, const Load& load)
    : tables_(std::move(tables)),
      median_speed_(topology.median_speed),
      peak_(topology.peak(load)),
      hosts_(topology.wiring->host_count()) {
  const proof::Wiring& wiring = *topology.wiring;
  cables_.reserve(std::ranges::count_if(wiring.hops, [](proof::Hop far) { return far.node != kNoNode; }));
  for (proof::PortIndex exit = 0; exit < wiring.hops.size(); ++exit) {
    if (!topology.open(exit)) continue;
    cables_.push_back(cable_at(wiring, exit));
    note_speed(cables_.back().first, topology.speed(exit));
  }
  for (size_t lid = 0; lid < wiring.destinations.size(); ++lid) owners_.push_back(owner_of(wiring, lid));
}

BaselineRoutes::Cable BaselineRoutes::cable_at(const proof::Wiring& wiring, proof::PortIndex exit) {
  const auto key = [&](proof::Hop end) { return PortKey{wiring.switches[end.node], PortNumber{wiring.port_of(end)}}; };
  const proof::Hop far = wiring.hops[exit];
  return {key(wiring.hops[far.index]), key(far)};
}

size_t BaselineRoutes::place_of(Guid guid) const {
  return static_cast<size_t>(std::ranges::lower_bound(tables_.switches, guid) - tables_.switches.begin());
}

float BaselineRoutes::speed_of(PortKey exit) const {
  const auto found = speeds_.find(exit);
  return found == speeds_.end() ? median_speed_ : found->second;
}

void BaselineRoutes::note_speed(PortKey exit, float speed) {
  speeds_.erase(exit);
  if (speed != median_speed_) speeds_.emplace(exit, speed);
}

std::vector<proof::PortIndex> BaselineRoutes::slowed_exits(const Topology& topology) const {
  std::vector<proof::PortIndex> slowed;
  for (proof::PortIndex exit = 0; exit < topology.slowness.size(); ++exit) {
    if ((topology.speed(exit) == median_speed_ && speeds_.empty()) || !topology.open(exit)) continue;
    if (topology.speed(exit) < speed_of(cable_at(*topology.wiring, exit).first)) slowed.push_back(exit);
  }
  return slowed;
}

bool BaselineRoutes::knows_switch(Guid guid) const { return std::ranges::binary_search(tables_.switches, guid); }

std::vector<proof::PortIndex> BaselineRoutes::unknown_exits(const Topology& topology) const {
  std::vector<proof::PortIndex> unknown;
  auto known = cables_.begin();
  for (proof::PortIndex exit = 0; exit < topology.wiring->hops.size(); ++exit) {
    if (!topology.open(exit)) continue;
    const Cable cable = cable_at(*topology.wiring, exit);
    while (known != cables_.end() && *known < cable) ++known;
    if (known == cables_.end() || *known != cable || topology.speed(exit) > speed_of(cable.first))
      unknown.push_back(exit);
  }
  return unknown;
}

Tables BaselineRoutes::overlay(const Topology& topology, const Tables& tables) const {
  Tables result = tables;
  for (NodeIndex at = 0; at < topology.wiring->size(); ++at) {
    const Guid guid = tables.switches[at];
    if (topology.wiring->silent[at] == 0 && knows_switch(guid)) result.rows[at] = tables_.rows[place_of(guid)];
  }
  return result;
}

Tables BaselineRoutes::restore(const Topology& topology, const Tables& tables, size_t size) const {
  const Tables overlaid = overlay(topology, tables);
  Tables start = tables;
  for (NodeIndex at = 0; at < start.rows.size(); ++at) {
    if (start.rows[at] == nullptr) start.rows[at] = overlaid.rows[at];
  }
  const proof::TableView baseline(with_row_size(overlaid, size).rows, size);
  const proof::EntrySet away = proof::EntrySet::differing(baseline, {start.rows, size});
  TableEditor editor(start, size);
  RouteChecker checker(topology);
  std::vector<NodeIndex> switches;
  for (const Lid lid : away.lids()) {
    const proof::Column column = baseline.column(raw(lid));
    checker.begin(column, topology.wiring->destination(raw(lid)));
    away.find_switches(raw(lid), switches);
    for (const NodeIndex at : switches) {
      if (checker.sound(at)) editor.set(at, raw(lid), column[at]);
    }
  }
  Tables restored = std::move(editor).finish();
  for (NodeIndex at = 0; at < restored.rows.size(); ++at) {
    TableRow& row = restored.rows[at];
    if (row != start.rows[at] && *row == *baseline.rows()[at]) row = baseline.rows()[at];
  }
  return restored;
}

std::shared_ptr<BaselineRoutes> BaselineRoutes::grown(const Topology& topology, const Tables& tables) const {
  const proof::Wiring& wiring = *topology.wiring;
  const std::vector<proof::PortIndex> exits = unknown_exits(topology);
  std::vector<size_t> lids;
  for (size_t lid = 1; lid < wiring.destinations.size(); ++lid) {
    if (wiring.destinations[lid].node == kNoNode) continue;
    if (lid >= owners_.size() || owners_[lid] != owner_of(wiring, lid)) lids.push_back(lid);
  }
  if (exits.empty() && lids.empty()) return nullptr;

  auto baseline = std::make_shared<BaselineRoutes>(*this);
  std::vector<Cable>& cables = baseline->cables_;
  for (const proof::PortIndex exit : exits) {
    cables.push_back(cable_at(wiring, exit));
    baseline->note_speed(cables.back().first, topology.speed(exit));
  }
  std::ranges::inplace_merge(cables, cables.end() - std::ssize(exits));
  cables.erase(std::unique(cables.begin(), cables.end()), cables.end());
  baseline->owners_.resize(std::max(owners_.size(), wiring.destinations.size()));
  for (const size_t lid : lids) baseline->owners_[lid] = owner_of(wiring, lid);
  Tables& own = baseline->tables_;
  for (NodeIndex at = 0; at < wiring.size(); ++at) {
    const auto place = static_cast<ptrdiff_t>(baseline->place_of(wiring.switches[at]));
    if (baseline->knows_switch(wiring.switches[at])) {
      own.rows[place] = patched(own.rows[place], tables.rows[at], lids);
    } else {
      own.switches.insert(own.switches.begin() + place, wiring.switches[at]);
      own.rows.insert(own.rows.begin() + place, tables.rows[at]);
    }
  }
  return baseline;
}

void BaselineRoutes::move(const Tables& before, const Tables& after) {
  std::vector<size_t> lids;
  for (NodeIndex at = 0; at < after.rows.size(); ++at) {
    if (before.rows[at] == after.rows[at] || !knows_switch(after.switches[at])) continue;
    lids.clear();
    for (size_t lid = 1; lid < after.rows[at]->size(); ++lid) {
      if (before.port(at, static_cast<Lid>(lid)) != (*after.rows[at])[lid]) lids.push_back(lid);
    }
    TableRow& row = tables_.rows[place_of(after.switches[at])];
    row = patched(row, after.rows[at], lids);
  }
}

uint8_t BaselineRoutes::entry(Guid at, Lid lid) const {
  const size_t place = place_of(at);
  const bool known = place < tables_.switches.size() && tables_.switches[place] == at;
  return known ? tables_.port(static_cast<NodeIndex>(place), lid) : kNoRoute;
}

std::shared_ptr<BaselineRoutes> BaselineRoutes::with(std::vector<JobMove> moves, const Tables& live) const {
  auto baseline = std::make_shared<BaselineRoutes>(*this);
  std::ranges::stable_sort(moves, {}, [](const JobMove& move) { return std::pair(move.at, move.lid); });
  std::vector<Lft::Patch> patches;
  for (auto move = moves.begin(); move != moves.end();) {
    const Guid at = move->at;
    TableRow none;
    TableRow& row = knows_switch(at) ? baseline->tables_.rows[place_of(at)] : none;
    for (patches.clear(); move != moves.end() && move->at == at; ++move) {
      const auto block = static_cast<uint16_t>(raw(move->lid) / kLidsPerBlock);
      if (row == nullptr || block >= row->block_count()) continue;
      if (patches.empty() || patches.back().block != block)
        std::ranges::copy(row->block(block), patches.emplace_back(Lft::Patch{.block = block}).entries.begin());
      patches.back().entries[raw(move->lid) % kLidsPerBlock] = move->to;
    }
    if (patches.empty()) continue;
    Lft changed = row->with(patches);
    const auto now = std::ranges::lower_bound(live.switches, at);
    const TableRow& same = now != live.switches.end() && *now == at ? live.rows[now - live.switches.begin()] : none;
    row = same != nullptr && *same == changed ? same : std::make_shared<const Lft>(std::move(changed));
  }
  return baseline;
}

}  // namespace weft::routing::repair
