#include "sm/policy/policy_writer.h"

#include <numeric>
#include <utility>

#include "sm/lid_record.h"
#include "sm/policy/lane_writer.h"
#include "sm/policy/partition_writer.h"

namespace weft::sm {

struct PolicyWriter::State {
  mad::Transactor& transactor;
  NodeAccess& nodes;
  Ledger& ledger;
  PolicyPass::Unsupported unsupported;
  std::optional<LanePlan> finished_lanes;
  bool pruned = false;
  std::vector<PortKey> unfinished;
  std::vector<std::string> problems;

  /// A port's slots are remembered for as long as its LID is.
  void prune_slots(const Fabric& fabric) {
    std::vector<std::string> gone;
    for (const auto& [guid, slots] : ledger.section(kSlotSection)) {
      if (!ledger.section(kLidSection).contains(guid) && !fabric.find_port(parse_guid(guid).value_or(Guid{}))) {
        gone.push_back(guid);
      }
    }
    for (const std::string& guid : gone) ledger.erase(kSlotSection, guid);
  }
};

PolicyWriter::PolicyWriter(mad::Transactor& transactor, NodeAccess& nodes, Ledger& ledger)
    : state_(new State{transactor, nodes, ledger}) {}

PolicyWriter::~PolicyWriter() = default;

mad::Task PolicyWriter::apply(std::shared_ptr<const PolicyPlan> plan, std::optional<std::vector<NodeIndex>> changed) {
  State& state = *state_;
  if (!std::exchange(state.pruned, true)) state.prune_slots(plan->fabric());
  mad::Batch batch(state.transactor);
  PolicyPass pass(*plan, state.nodes, batch, state.unsupported);
  PartitionWriter partitions(pass, state.ledger);
  const bool finished_before = std::exchange(state.finished_lanes, std::nullopt) == plan->lanes();
  LaneWriter lanes(pass, finished_before);
  if (!changed || !finished_before || !state.problems.empty()) {
    changed.emplace(plan->fabric().node_count());
    std::iota(changed->begin(), changed->end(), 0);
  }
  for (const NodeIndex index : *changed) {
    const NodeAttributes* node = pass.attributes(index);
    if (node == nullptr) continue;
    partitions.settle_node(index, *node);
    if (!plan->lanes().shares.empty()) lanes.settle_node(index, *node);
  }
  co_await batch;
  partitions.grant();
  co_await batch;
  state.unfinished = pass.unfinished();
  state.problems = pass.problems();
  if (state.unfinished.empty()) state.finished_lanes = plan->lanes();
}

const std::vector<PortKey>& PolicyWriter::unfinished() const { return state_->unfinished; }

const std::vector<std::string>& PolicyWriter::problems() const { return state_->problems; }

}  // namespace weft::sm
