#include "sm/sa/multicast_tables.h"

#include <spdlog/spdlog.h>

#include <cstdlib>

#include <utility>

#include "mad/fields.h"

namespace weft::sm::sa {
namespace {

constexpr const char* kTreeSection = "multicast_trees";
constexpr const char* kTreeTopKey = "top";
constexpr int kLidsPerCell = 32;
constexpr int kPortsPerCell = 16;
constexpr uint32_t kHasMulticastTop = 0x40000000;
/// Joins that come within this time share their writes.
constexpr auto kGatheringTime = std::chrono::milliseconds(2);
constexpr auto kRestingTime = std::chrono::seconds(2);

using CellMasks = std::array<Be16, kLidsPerCell>;

int block_of(Lid mlid) { return (raw(mlid) - raw(kFirstMulticastLid)) / kLidsPerCell; }
uint32_t cell_of(int block, int position) { return static_cast<uint32_t>(position) << 28 | block; }
int position_of(uint32_t cell) { return cell >> 28; }
Lid first_lid_of(uint32_t cell) { return kFirstMulticastLid + (cell & 0x1FF) * kLidsPerCell; }
size_t cell_index(uint32_t cell) { return (cell & 0x1FF) << 4 | position_of(cell); }
bool is_multicast_lid(uint32_t lid) { return lid >= raw(kFirstMulticastLid) && lid < raw(kPermissiveLid); }

uint16_t ports_at(const PortMask& mask, int position) {
  return (mask >> position * kPortsPerCell & PortMask(0xFFFF)).to_ulong();
}

PortMask mask_in(const TreeEntries& entries, Guid guid) {
  const auto found = entries.find(guid);
  return found == entries.end() ? PortMask() : found->second;
}

bool same_cabling(const Fabric& one, const Node& before, const Fabric& other, const Node& after) {
  return before.answering == after.answering &&
         std::ranges::equal(before.ports, after.ports, [&](const Port& a, const Port& b) {
           if (a.state != b.state || a.mtu != b.mtu || a.rate != b.rate || !a.peer != !b.peer) return false;
           return !a.peer || one.key(a.peer) == other.key(b.peer);
         });
}

std::set<PortKey> avoided_ends(const Snapshot& snapshot) {
  std::set<PortKey> ends;
  for (const PortRef end : snapshot.problem.avoided_links) {
    ends.insert(snapshot.fabric->key(end));
    if (const PortRef peer = snapshot.fabric->port(end).peer) ends.insert(snapshot.fabric->key(peer));
  }
  return ends;
}

uint32_t stored_multicast_top(const Ledger& ledger) {
  const LedgerSection& stored = ledger.section(kTreeSection);
  const auto top = stored.find(kTreeTopKey);
  const uint32_t lid = top == stored.end() ? 0 : std::strtoul(top->second.c_str(), {}, 16);
  return is_multicast_lid(lid) ? lid : 0;
}

}  // namespace

void remember_multicast_top(Ledger& ledger, Lid top) {
  if (raw(top) > stored_multicast_top(ledger)) ledger.put(kTreeSection, kTreeTopKey, fmt::format("{:#x}", raw(top)));
}

MulticastTables::MulticastTables(mad::Transactor& transactor, NodeAccess& nodes, Ledger& ledger, Source source)
    : transactor_(transactor),
      nodes_(nodes),
      ledger_(ledger),
      source_(std::move(source)),
      timer_(transactor.loop()),
      rest_timer_(transactor.loop()) {}

void MulticastTables::update(std::shared_ptr<const Snapshot> snapshot) {
  newest_ = std::move(snapshot);
  if (snapshot_) {
    // With no tree anywhere there is nothing to compare.
    const bool idle = switches_.empty() && columns_.empty() && (!inheriting_ || inherited_top_ == kNoLid);
    if (!idle || busy()) return wake();
    snapshot_ = newest_;
    return;
  }
  snapshot_ = newest_;
  const auto note_top = [&](uint32_t top) {
    if (is_multicast_lid(top)) top_ = inherited_top_ = std::max(inherited_top_, static_cast<Lid>(top));
  };
  for (NodeIndex index = 0; index < snapshot_->fabric->switch_count(); ++index) {
    note_top(mad::get(snapshot_->attributes[index]->switch_info, IB_SW_MCAST_FDB_TOP_F));
  }
  note_top(stored_multicast_top(ledger_));
}

void MulticastTables::touch(Lid mlid) {
  dirty_.insert(mlid);
  wake();
}

void MulticastTables::end_inheritance() {
  inheriting_ = false;
  for (Lid mlid = kFirstMulticastLid; mlid <= inherited_top_; mlid = mlid + 1) touch(mlid);
  for (const auto& column : columns_) touch(column.first);
}

const Tree* MulticastTables::tree(Lid mlid) const {
  const auto found = columns_.find(mlid);
  return found != columns_.end() && found->second.planned ? &*found->second.planned : nullptr;
}

MulticastBlocks MulticastTables::blocks() const {
  MulticastBlocks blocks;
  for (const auto& [mlid, column] : columns_) {
    for (const auto& [guid, mask] : column.held) {
      blocks.count = block_of(mlid) + 1;
      for (int position = 0; (mask >> position * kPortsPerCell).any(); ++position) {
        const Be16 ports = ports_at(mask, position);
        mad::Attribute& content = blocks.content[{guid, cell_of(block_of(mlid), position)}];
        std::ranges::copy(bytes_of(ports), content.begin() + raw(mlid) % kLidsPerCell * 2);
      }
    }
  }
  return blocks;
}

void MulticastTables::wake() {
  if (!busy()) schedule_round();
}

void MulticastTables::schedule_round() {
  timer_.start(kGatheringTime, [this] {
    task_ = run_round();
    task_.start();
  });
}

mad::Task MulticastTables::run_round() {
  take_snapshot();
  round_ = std::exchange(dirty_, {});
  co_await read_inherited();
  co_await plan();
  co_await exchange(unknown_cells(), Step::Read);
  co_await exchange(changed_cells(Step::Remove), Step::Remove);
  hold_back_unsafe_trees();
  co_await exchange(changed_cells(Step::Add), Step::Add);
  end_round();
}

void MulticastTables::take_snapshot() {
  const std::shared_ptr<const Snapshot> before = std::exchange(snapshot_, newest_);
  if (before != snapshot_) note_changes(*before);
}

void MulticastTables::note_changes(const Snapshot& before) {
  const Fabric& old = *before.fabric;
  const Fabric& fabric = *snapshot_->fabric;
  std::set<Guid> changed;
  std::vector<PortKey> ends;
  std::ranges::set_symmetric_difference(avoided_ends(before), avoided_ends(*snapshot_), std::back_inserter(ends));
  for (const PortKey end : ends) changed.insert(end.node);
  for (NodeIndex was = 0; was < old.switch_count(); ++was) {
    const Guid guid = old.node(was).guid;
    const NodeIndex index = fabric.find_node(guid);
    if (!fabric.is_switch(index) || before.attributes[was]->incarnation != snapshot_->attributes[index]->incarnation) {
      forget(guid);
      changed.insert(guid);
    } else if (&old != &fabric && !same_cabling(old, old.node(was), fabric, fabric.node(index))) {
      changed.insert(guid);
    }
  }
  for (const auto& [guid, state] : switches_) {
    const NodeAttributes* node = state.top != 0 ? nodes_.attributes(guid) : nullptr;
    if (node != nullptr && mad::get(node->switch_info, IB_SW_MCAST_FDB_TOP_F) < state.top) changed.insert(guid);
  }
  if (changed.empty()) return;

  const auto affected = [&](const auto& entry) { return changed.contains(entry.first); };
  for (const auto& [mlid, column] : columns_) {
    if (!column.planned || column.planned->makeshift || std::ranges::any_of(column.planned->entries, affected) ||
        std::ranges::any_of(column.held, affected)) {
      dirty_.insert(mlid);
    }
  }
  for (Lid mlid = kFirstMulticastLid; inheriting_ && mlid <= inherited_top_; mlid = mlid + 1) {
    if (!columns_.contains(mlid)) dirty_.insert(mlid);
  }
}

void MulticastTables::forget(Guid guid) {
  if (switches_.erase(guid) == 0) return;
  for (auto& column : columns_) column.second.held.erase(guid);
}

bool MulticastTables::writable(Guid guid) const {
  const NodeIndex index = snapshot_->fabric->find_node(guid);
  return snapshot_->fabric->is_switch(index) && snapshot_->fabric->node(index).answering && !resting_.contains(guid) &&
         !failed_.contains(guid);
}

void MulticastTables::add_unknown_cells(Cells& cells, NodeIndex index, int block) const {
  const Node& node = snapshot_->fabric->node(index);
  if (block * kLidsPerCell >= multicast_capacity(*snapshot_, index)) return;
  const auto state = switches_.find(node.guid);
  for (int position = 0; position <= node.port_count() / kPortsPerCell; ++position) {
    const uint32_t cell = cell_of(block, position);
    const bool known = state != switches_.end() && cell_index(cell) < state->second.known.size() &&
                       state->second.known[cell_index(cell)];
    if (!known) cells[node.guid].insert(cell);
  }
}

// A manager that leaves no trace of its highest LID has still used the first block.
mad::Task MulticastTables::read_inherited() {
  std::set<int> blocks;
  for (const Lid mlid : round_) {
    if (inherited_top_ != kNoLid ? block_of(mlid) <= block_of(inherited_top_) : inheriting_ && block_of(mlid) == 0) {
      blocks.insert(block_of(mlid));
    }
  }
  for (const int block : blocks) {
    Cells cells;
    for (NodeIndex index = 0; index < snapshot_->fabric->switch_count(); ++index)
      add_unknown_cells(cells, index, block);
    co_await exchange(std::move(cells), Step::Read);
  }
}

mad::Task MulticastTables::plan() {
  struct Work {
    std::vector<TreeRequest> requests;
    std::map<Guid, int> roots;
    std::vector<Tree> trees;
  };
  const auto work = std::make_shared<Work>();
  for (const Lid mlid : std::exchange(round_, {})) {
    std::optional<TreeRequest> request = source_(mlid);
    if (!request && (inheriting_ ? tree(mlid) == nullptr : !columns_.contains(mlid))) continue;
    round_.insert(mlid);
    Column& column = columns_[mlid];
    if (!request) {
      column.planned = Tree{};
      continue;
    }
    request->present = column.held;
    request->root = column.planned ? column.planned->root : Guid{};
    work->requests.push_back(std::move(*request));
  }
  if (work->requests.empty()) co_return;
  for (const auto& [mlid, column] : columns_) {
    if (column.planned) ++work->roots[column.planned->root];
  }
  std::function<void()> job = [work, snapshot = snapshot_, unwritable = resting_] {
    TreePlanner planner(*snapshot, unwritable, work->roots);
    for (const TreeRequest& request : work->requests) work->trees.push_back(planner.plan(request));
  };
  co_await mad::run_on_pool(transactor_.loop(), job);
  for (size_t index = 0; index < work->trees.size(); ++index) {
    const Lid mlid = work->requests[index].mlid;
    if (!work->trees[index].entries.empty()) top_ = std::max(top_, mlid);
    columns_[mlid].planned = std::move(work->trees[index]);
  }
  remember_multicast_top(ledger_, top_);
}

MulticastTables::Cells MulticastTables::unknown_cells() const {
  Cells cells;
  for (const Lid mlid : round_) {
    const Column& column = columns_.at(mlid);
    for (const TreeEntries* entries : {&column.held, &column.planned->entries}) {
      for (const auto& entry : *entries) {
        add_unknown_cells(cells, snapshot_->fabric->find_node(entry.first), block_of(mlid));
      }
    }
  }
  return cells;
}

MulticastTables::Cells MulticastTables::changed_cells(Step step) const {
  Cells cells;
  for (const Lid mlid : round_) {
    const Column& column = columns_.at(mlid);
    const TreeEntries& more = step == Step::Remove ? column.held : column.planned->entries;
    const TreeEntries& less = step == Step::Remove ? column.planned->entries : column.held;
    for (const auto& [guid, mask] : more) {
      const PortMask difference = mask & ~mask_in(less, guid);
      for (int position = 0; (difference >> position * kPortsPerCell).any(); ++position) {
        if (ports_at(difference, position) != 0) cells[guid].insert(cell_of(block_of(mlid), position));
      }
    }
  }
  return cells;
}

// A switch that may still hold ports of the old tree would close a loop in the new one.
void MulticastTables::hold_back_unsafe_trees() {
  std::erase_if(round_, [&](Lid mlid) {
    const TreeEntries& entries = columns_.at(mlid).planned->entries;
    return std::ranges::any_of(failed_, [&](Guid guid) { return entries.contains(guid); });
  });
}

void MulticastTables::end_round() {
  for (auto& [guid, state] : switches_) {
    state.failed_rounds = failed_.contains(guid) ? state.failed_rounds + 1 : 0;
    if (state.failed_rounds < 2) continue;
    const NodeIndex index = snapshot_->fabric->find_node(guid);
    if (resting_.insert(guid).second) {
      spdlog::debug("{} does not take multicast entries; trees go round it for now", snapshot_->fabric->name(index));
    }
  }
  for (auto at = columns_.begin(); at != columns_.end();) {
    const Column& column = at->second;
    const auto involved = [&](Guid guid) {
      return column.held.contains(guid) || (column.planned && column.planned->entries.contains(guid));
    };
    if (std::ranges::any_of(failed_, involved)) dirty_.insert(at->first);
    const bool empty = column.held.empty() && (!column.planned || (column.planned->entries.empty() &&  //
                                                                   !column.planned->makeshift));
    at = empty ? columns_.erase(at) : std::next(at);
  }
  failed_.clear();
  ++rounds_;
  if (!resting_.empty() && !rest_timer_.pending()) {
    rest_timer_.start(kRestingTime, [this] {
      const std::set<Guid> rested = std::exchange(resting_, {});
      for (const auto& [mlid, column] : columns_) {
        const bool holds = std::ranges::any_of(rested, [&](Guid guid) { return column.held.contains(guid); });
        if (holds || (column.planned && column.planned->makeshift)) touch(mlid);
      }
    });
  }
  if (!dirty_.empty() || snapshot_ != newest_) schedule_round();
}

mad::Task MulticastTables::exchange(Cells cells, Step step) {
  mad::Batch batch(transactor_);
  for (auto& [switch_guid, switch_cells] : cells) {
    const Guid guid = switch_guid;
    if (!writable(guid)) continue;
    switches_.try_emplace(guid);
    batch.add_each(guid, [this, guid, step, left = std::move(switch_cells)](mad::Request& request) mutable {
      if (left.empty() || failed_.contains(guid)) return false;
      if (!nodes_.address({guid, PortNumber{0}}, request)) return failed_.insert(guid), false;
      const uint32_t cell = left.extract(left.begin()).value();
      request.method = step == Step::Read ? mad::Method::Get : mad::Method::Set;
      request.attribute = mad::attribute::kMulticastForwardingTable;
      request.modifier = cell;
      if (step != Step::Read) request.data = content(guid, cell, step);
      request.on_reply = [this, guid, cell, step, sent = request.data](const mad::Reply& reply) {
        note_content(guid, cell, reply.ok() && step == Step::Read ? reply.attribute() : sent, reply.ok());
        if (!reply.ok()) failed_.insert(guid);
        if (reply.ok() && step != Step::Read) ++writes_;
      };
      return true;
    });
  }
  if (step == Step::Add) raise_tops(batch);
  co_await batch;
}

mad::Attribute MulticastTables::content(Guid guid, uint32_t cell, Step step) const {
  CellMasks masks{};
  const Lid first = first_lid_of(cell);
  for (auto at = columns_.lower_bound(first); at != columns_.end() && block_of(at->first) == block_of(first); ++at) {
    PortMask mask = mask_in(at->second.held, guid);
    if (round_.contains(at->first)) {
      const PortMask planned = mask_in(at->second.planned->entries, guid);
      mask = step == Step::Remove ? mask & planned : planned;
    }
    masks[raw(at->first) - raw(first)] = ports_at(mask, position_of(cell));
  }
  return std::bit_cast<mad::Attribute>(masks);
}

void MulticastTables::note_content(Guid guid, uint32_t cell, const mad::Attribute& content, bool certain) {
  std::vector<bool>& known = switches_[guid].known;
  known.resize(std::max(known.size(), cell_index(cell) + 1));
  const bool was_known = known[cell_index(cell)];
  known[cell_index(cell)] = certain;
  const auto masks = std::bit_cast<CellMasks>(content);
  const int shift = position_of(cell) * kPortsPerCell;
  for (int slot = 0; slot < kLidsPerCell; ++slot) {
    const Lid mlid = first_lid_of(cell) + slot;
    if (mlid == kPermissiveLid || (masks[slot] == 0 && !columns_.contains(mlid))) continue;
    Column& column = columns_[mlid];
    const PortMask before = mask_in(column.held, guid);
    const PortMask after = (certain ? before & ~(PortMask(0xFFFF) << shift) : before) | PortMask(masks[slot]) << shift;
    if (after == before) continue;
    if (after.any()) column.held[guid] = after;
    if (after.none()) column.held.erase(guid);
    if (!was_known && !round_.contains(mlid) && (column.planned || !inheriting_)) dirty_.insert(mlid);
  }
}

void MulticastTables::raise_tops(mad::Batch& batch) {
  std::map<Guid, Lid> highest;
  for (const Lid mlid : round_) {
    for (const auto& entry : columns_.at(mlid).planned->entries) highest[entry.first] = mlid;
  }
  for (const auto& [guid, mlid] : highest) {
    const NodeAttributes* node = nodes_.attributes(guid);
    if (node == nullptr || !writable(guid)) continue;
    const NodeIndex index = snapshot_->fabric->find_node(guid);
    if ((snapshot_->fabric->node(index).ports[0].capabilities & kHasMulticastTop) == 0) continue;
    if (mad::get(node->switch_info, IB_SW_MCAST_FDB_TOP_F) >= raw(mlid)) continue;
    // To the end of the block, so that the next groups need no write.
    const int lids = std::min((block_of(top_) + 1) * kLidsPerCell, multicast_capacity(*snapshot_, index));
    raise_top(batch, guid, raw(kFirstMulticastLid) + lids - 1);
  }
}

// The sweep also sets SwitchInfo. A Set has no field mask, so one that crossed the sweep's is sent again.
void MulticastTables::raise_top(mad::Batch& batch, Guid guid, uint16_t top) {
  batch.add_each(guid, [this, &batch, guid, top, sent = false](mad::Request& request) mutable {
    if (std::exchange(sent, true)) return false;
    const NodeAttributes* node = nodes_.attributes(guid);
    if (node == nullptr || !nodes_.address({guid, PortNumber{0}}, request)) return failed_.insert(guid), false;
    request.method = mad::Method::Set;
    request.attribute = mad::attribute::kSwitchInfo;
    request.data = node->switch_info;
    request.retries = 0;  // A copy sent later would carry fields that have grown old.
    mad::set(request.data, IB_SW_STATE_CHANGE_F, 0);
    mad::set(request.data, IB_SW_MCAST_FDB_TOP_F, top);
    request.on_reply = [this, &batch, guid, top, echoed = request.data](const mad::Reply& reply) {
      NodeAttributes* now = nodes_.edit_attributes(guid);
      if (now == nullptr) return;
      const auto differs = [&](MAD_FIELDS field) {
        return mad::get(now->switch_info, field) != mad::get(echoed, field);
      };
      if (differs(IB_SW_LINEAR_FDB_TOP_F) || differs(IB_SW_LIFE_TIME_F)) return raise_top(batch, guid, top);
      if (!reply.ok()) return void(failed_.insert(guid));
      mad::set(now->switch_info, IB_SW_MCAST_FDB_TOP_F, top);
      switches_[guid].top = top;
    };
    return true;
  });
}

}  // namespace weft::sm::sa
