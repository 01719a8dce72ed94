#include "sm/program/table_writer.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "mad/fields.h"
#include "routing/model/vacancies.h"
#include "sm/program/mastership_check.h"

namespace weft::sm {
namespace {

constexpr uint32_t kSwitchLifetime = 18;
/// When no block at all is acknowledged for this long, the switches that still owe some are late.
constexpr auto kLateAfter = std::chrono::milliseconds(25);
/// Many that are late at once lie behind the same few cables.
constexpr size_t kMostLateTold = 8;

TableRow padded(const TableRow& row, size_t size) { return resized(row, std::max(size, row->size())); }

bool is_isolated(const SurveyedNode& node) {
  return std::ranges::count(node.model.external_ports(), PortState::Active, &Port::state) == 0;
}

}  // namespace

TableWriter::TableWriter(EventLoop& loop, Survey& survey, Writer& writer, mad::Batch& batch, const Plan& plan,
                         uint64_t& sets)
    : loop_(loop),
      survey_(survey),
      writer_(writer),
      batch_(batch),
      sets_(sets),
      conservative_(plan.intent->settings->conservative) {
  for (const Node& node : plan.fabric().switches())
    switches_.push_back(routing::is_vacant(node) ? nullptr : survey_.find(node.guid));
}

Task TableWriter::make_room(Lid highest, size_t size) {
  struct Growth {
    SurveyedNode* node;
    TableRow row;
    bool top_first;
    std::vector<uint16_t> blocks, landed;
  };
  std::deque<Growth> growths;
  mad::Batch& batch = batch_;
  for (SurveyedNode* node : switches_) {
    if (node == nullptr || !node->table || !node->writable()) continue;
    if (node->table->size() >= size && node->table_top >= raw(highest)) continue;
    Growth& growth = growths.emplace_back(Growth{node, padded(node->table, size), needs_top_first(*node)});
    for (size_t block = (node->table_top + 1) / kLidsPerBlock; block < growth.row->size() / kLidsPerBlock; ++block) {
      growth.blocks.push_back(static_cast<uint16_t>(block));
    }
    growth.top_first ? write_top(*node, growth.row->size(), growth.row)
                     : write_blocks(*node, growth.row, growth.blocks, growth.landed);
  }
  co_await batch;
  for (Growth& growth : growths) {
    if (growth.top_first) {
      write_blocks(*growth.node, growth.row, growth.blocks, growth.landed);
    } else if (growth.landed.size() == growth.blocks.size()) {
      write_top(*growth.node, growth.row->size(), growth.row);
    }
  }
  co_await batch;
  for (const Growth& growth : growths) {
    if (growth.node->table != growth.row || growth.landed.size() == growth.blocks.size()) continue;
    for (const uint16_t block : growth.blocks) writer_.read_back_block(growth.node->guid(), block);
  }
}

bool TableWriter::needs_top_first(const SurveyedNode& node) const {
  return conservative_ || writer_.has_quirk(node.guid(), Quirk::TopFirst);
}

Task TableWriter::open_new_switches(std::span<const routing::Wave> waves) {
  std::set<NodeIndex> opened;
  for (const routing::Wave& wave : waves) {
    for (const routing::SwitchWrites& writes : wave) {
      SurveyedNode& node = *switches_[writes.node];
      if (node.table || node.table_top + 1U == writes.row->size() || !opened.insert(writes.node).second) continue;
      if (is_isolated(node) || needs_top_first(node)) write_top(node, writes.row->size(), nullptr);
    }
  }
  mad::Batch& batch = batch_;
  co_await batch;
}

Task TableWriter::confirm_armed_switches() {
  for (SurveyedNode* node : switches_) {
    if (node == nullptr || !node->writable()) continue;
    if (std::ranges::count(node->model.external_ports(), PortState::Armed, &Port::state) == 0) continue;
    Write get{.method = mad::Method::Get, .attribute = mad::attribute::kSwitchInfo};
    get.accept = [node](const mad::Reply& reply) {
      return reply.ok() && mad::get(reply.data, IB_SW_LINEAR_FDB_TOP_F) == node->table_top;
    };
    get.fail = [this, node](WriteFailure) { failed_.insert(node->guid()); };
    writer_.write(batch_, {node->guid()}, std::move(get));
  }
  mad::Batch& batch = batch_;
  co_await batch;
}

Tables TableWriter::installed(size_t size) const {
  Tables tables = survey_.tables_to_plan_on();
  for (TableRow& row : tables.rows) {
    if (row) row = padded(row, size);
  }
  return tables;
}

std::vector<routing::TableInDoubt> TableWriter::doubts() const {
  std::vector<routing::TableInDoubt> found;
  for (NodeIndex at = 0; at < switches_.size(); ++at) {
    const SurveyedNode* node = switches_[at];
    if (node == nullptr || node->blocks_in_doubt.empty() || node->writable()) continue;
    found.push_back({at, node->table, std::make_shared<const Lft>(node->table->with(node->blocks_in_doubt))});
  }
  return found;
}

bool TableWriter::take_precautions(const Fabric& planned) {
  const bool activates = std::ranges::any_of(planned.switches(), [&](const Node& node) {
    return std::ranges::any_of(node.external_ports(), [&](const Port& port) {
      return planned.is_switch(port.peer.node) && port.state != PortState::Active;
    });
  });
  using Precaution = SurveyedNode::Precaution;
  const Precaution utmost = activates ? Precaution::HoldCables : Precaution::ShunEntries;
  bool news = false;
  for (const routing::TableInDoubt& doubt : doubts()) news |= switches_[doubt.node]->raise_precaution(utmost);
  if (!news) return false;
  survey_.note_damage();
  survey_.touch();
  return true;
}

Task TableWriter::write(std::span<const routing::Wave> waves) {
  for (const routing::Wave& wave : waves) {
    if (failed()) break;
    start(wave);
    co_await finish_wave();
  }
}

void TableWriter::start(routing::Wave wave) {
  for (routing::SwitchWrites& writes : wave) {
    Job& job = jobs_.emplace_back(Job{std::move(writes)});
    write_blocks(*switches_[job.writes.node], job.writes.row, job.writes.blocks, job.landed);
  }
}

Task TableWriter::wait_while_blocks_land() {
  Completion<bool> ended;
  Timer timer(loop_);
  std::function<void(size_t)> watch = [&, end = ended.callback()](size_t seen) {
    timer.start(kLateAfter, [&, end, seen] { seen == blocks_written_ ? end(false) : watch(blocks_written_); });
  };
  watch(blocks_written_);
  Task waiting =
      mad::call_when_done(batch_, [&timer, end = ended.callback()] { timer.start({}, [end] { end(true); }); });
  waiting.start();
  co_await ended;
  if (!waiting.running()) co_return;
  batch_.stop_waiting();
  size_t told = 0;
  for (const Job& job : jobs_) {
    if (hear_of_late_ && !job.done() && told++ < kMostLateTold) hear_of_late_(switches_[job.writes.node]->guid());
  }
}

Task TableWriter::write_without_waiting(routing::Wave wave) {
  start(std::move(wave));
  co_await wait_while_blocks_land();
  std::erase_if(jobs_, [this](const Job& job) {
    if (job.done()) record(*switches_[job.writes.node], job.writes, job.landed);
    return job.done();
  });
}

bool TableWriter::take_doubts_as_late() {
  for (NodeIndex at = 0; at < switches_.size(); ++at) {
    const SurveyedNode* node = switches_[at];
    if (node != nullptr && !node->blocks_in_doubt.empty() && node->writable()) doubted_.push_back(at);
  }
  return !doubted_.empty();
}

routing::Wave TableWriter::beside_late_switches(const routing::Wave& wave) const {
  std::map<NodeIndex, std::vector<Lft::Patch>> late;
  for (const NodeIndex at : doubted_) late[at] = switches_[at]->blocks_in_doubt;
  for (const Job& job : jobs_) {
    for (const uint16_t block : job.writes.blocks) {
      std::ranges::copy(job.writes.row->block(block),
                        late[job.writes.node].emplace_back(Lft::Patch{.block = block}).entries.begin());
    }
  }
  routing::Wave rest;
  std::map<NodeIndex, const Lft*> proved;
  for (const routing::SwitchWrites& writes : wave) {
    if (late.contains(writes.node)) {
      proved[writes.node] = writes.row.get();
    } else {
      rest.push_back(writes);
    }
  }
  for (const auto& [at, blocks] : late) {
    const SurveyedNode& node = *switches_[at];
    const Lft& next = proved.contains(at) ? *proved[at] : *node.table;
    for (const auto& [block, sent] : blocks) {
      // The proof covers any mixture of old and new entries, and an entry that leads nowhere adds no loop to those.
      for (size_t i = 0; i < kLidsPerBlock; ++i) {
        if (node.leads_on(sent[i]) && sent[i] != next.block(block)[i] && sent[i] != node.table->block(block)[i])
          return {};
      }
    }
  }
  return rest;
}

void TableWriter::extend_wave(std::span<const routing::BlockWrite> blocks) {
  std::map<NodeIndex, std::vector<Lft::Patch>> by_switch;
  for (const auto& [at, patch] : blocks) by_switch[at].push_back(patch);
  for (auto& [at, patches] : by_switch) {
    Addition& part = additions_.emplace_back(Addition{at, std::move(patches)});
    SurveyedNode& node = *switches_[at];
    writer_.write_each(batch_, {node.guid()}, [this, &node, &part, next = size_t{0}](Write& write) mutable {
      if (next == part.blocks.size() || failed_.contains(node.guid())) return false;
      const Lft::Patch& patch = part.blocks[next++];
      write = block_write(node, patch.entries.data(), patch.block, part.landed);
      return true;
    });
  }
}

Task TableWriter::end_growing_wave(const Tables* planned, bool& sound) {
  co_await wait_while_blocks_land();
  sound = !failed();
  batch_.abandon();
  std::map<NodeIndex, std::vector<Lft::Patch>> landed;
  for (const Addition& part : additions_) {
    for (const uint16_t block : part.landed)
      landed[part.node].push_back(*std::ranges::find(part.blocks, block, &Lft::Patch::block));
  }
  for (const auto& [at, patches] : landed) {
    SurveyedNode& node = *switches_[at];
    Lft table = node.table->with(patches);
    const bool as_planned = planned != nullptr && *planned->rows[at] == table;
    node.table = as_planned ? planned->rows[at] : std::make_shared<const Lft>(std::move(table));
    switches_written_.insert(node.guid());
  }
  survey_.touch();
}

Task TableWriter::finish_wave() {
  if (!jobs_.empty()) co_await wait_while_blocks_land();
  mad::Batch& batch = batch_;
  co_await batch;
  for (const Job& job : jobs_) record(*switches_[job.writes.node], job.writes, job.landed);
  jobs_.clear();
}

void TableWriter::write_blocks(SurveyedNode& node, const TableRow& row, const std::vector<uint16_t>& blocks,
                               std::vector<uint16_t>& landed) {
  writer_.write_each(
      batch_, {node.guid()},
      [this, &node, &row, &blocks, &landed, next = size_t{0}, count = blocks.size()](Write& write) mutable {
        // Once its last block has landed, the job may be gone.
        if (next == count || failed_.contains(node.guid())) return false;
        const uint16_t block = blocks[next++];
        write = block_write(node, row->block(block).data(), block, landed);
        return true;
      });
}

Write TableWriter::block_write(SurveyedNode& node, const uint8_t* entries, uint16_t block,
                               std::vector<uint16_t>& landed) {
  Write write{.attribute = mad::attribute::kLinearForwardingTable,
              .modifier = block,
              .retries = kTableRetries,
              .confirm_other_echo = true};
  std::copy_n(entries, kLidsPerBlock, write.data.begin());
  write.accept = [this, &node, &landed, block, entries, read_back = false](const mad::Reply& reply) mutable {
    if (!reply.ok() || !std::equal(entries, entries + kLidsPerBlock, reply.data.begin())) {
      read_back = true;
      return false;
    }
    if (read_back) writer_.note_quirk(node.guid(), Quirk::OtherEcho);
    ++sets_;
    ++blocks_written_;
    landed.push_back(block);
    node.end_doubt(block);
    return true;
  };
  write.fail = [this, &node, block, entries](WriteFailure failure) {
    if (failure == WriteFailure::InDoubt && node.table && block < node.table->block_count()) {
      std::copy_n(entries, kLidsPerBlock,
                  node.blocks_in_doubt.emplace_back(Lft::Patch{.block = block}).entries.begin());
    }
    sets_ += failure != WriteFailure::Withheld ? 1 : 0;
    failed_.insert(node.guid());
    const bool above_top = (block + 1U) * kLidsPerBlock - 1 > node.table_top;
    if (failure == WriteFailure::Refused && above_top) writer_.note_quirk(node.guid(), Quirk::TopFirst);
  };
  return write;
}

void TableWriter::record(SurveyedNode& node, const routing::SwitchWrites& writes, const std::vector<uint16_t>& landed) {
  const bool whole = landed.size() == writes.blocks.size();
  if (!landed.empty()) switches_written_.insert(node.guid());
  survey_.touch();
  if (!node.table) {
    NewTable& table = new_tables_[writes.node];
    table.row = writes.row;
    table.written.resize(writes.row->size() / kLidsPerBlock);
    for (const uint16_t block : landed) table.written[block] = true;
    return;
  }
  if (whole && writes.row->size() == node.table->size()) {
    node.table = writes.row;
    return;
  }
  std::vector<Lft::Patch> patches;
  for (const uint16_t block : landed) {
    std::ranges::copy(writes.row->block(block), patches.emplace_back(Lft::Patch{.block = block}).entries.begin());
  }
  node.table = std::make_shared<const Lft>(node.table->with(patches));
}

Task TableWriter::start_new_switches() {
  const bool after_failure = failed();
  mad::Batch& batch = batch_;
  for (const auto& [index, table] : new_tables_) {
    SurveyedNode& node = *switches_[index];
    if (failed_.contains(node.guid()) || (after_failure && !is_isolated(node))) continue;
    if (std::find(table.written.begin(), table.written.end(), false) != table.written.end()) continue;
    node.table_top + 1U == table.row->size() ? adopt(node, table.row) : write_top(node, table.row->size(), table.row);
  }
  co_await batch;
  new_tables_.clear();
}

void TableWriter::adopt(SurveyedNode& node, TableRow row) {
  if (!node.table) node.unwatched_sweeps = 2;
  node.table = std::move(row);
  survey_.touch();
}

void TableWriter::write_top(SurveyedNode& node, size_t size, TableRow row) {
  const auto top = static_cast<uint16_t>(size - 1);
  Write write{.attribute = mad::attribute::kSwitchInfo,
              .switch_fields = {{IB_SW_LINEAR_FDB_TOP_F, top}, {IB_SW_LIFE_TIME_F, kSwitchLifetime}},
              .retries = kTableRetries,
              .fail = [this, &node](WriteFailure) { failed_.insert(node.guid()); }};
  write.accept = [this, &node, row = std::move(row), top](const mad::Reply& reply) {
    if (!reply.ok() || mad::get(reply.data, IB_SW_LINEAR_FDB_TOP_F) != top) return false;
    node.table_top = top;
    if (row) adopt(node, row);
    return true;
  };
  writer_.write(batch_, {node.guid()}, std::move(write));
}

}  // namespace weft::sm
