#pragma once

#include "sm/policy/policy_pass.h"

namespace weft::sm {

/// With an output port's number, the SL-to-VL modifier that stands for every input port. PortAttributes::blocks has a
/// switch port's table under it, also where the switch had to be told input by input.
constexpr uint32_t kEveryInputPort = 0x20000;

/// Settles SL-to-VL and arbitration tables during one pass. Arbitration comes first, so that no traffic is sent to a
/// lane that has no weight.
class LaneWriter {
 public:
  /// `unchanged` says that the last pass finished the same LanePlan, so only forgotten ports need a look.
  LaneWriter(PolicyPass& pass, bool unchanged) : pass_(pass), fabric_(pass.fabric()), unchanged_(unchanged) {}

  void settle_node(NodeIndex index, const NodeAttributes& node);

 private:
  void settle_port(PortRef port);
  /// False if the block is right already.
  bool settle_block(const PolicyPass::Step& wanted, size_t size, const PortAttributes& cached);
  void settle_input(PortRef port, int input, const mad::Attribute& table, bool read_first);
  uint32_t mapping_modifier(PortRef port) const;

  PolicyPass& pass_;
  const Fabric& fabric_;
  bool unchanged_;
};

}  // namespace weft::sm
