#pragma once

// Switches ports off and on, as the orders of one plan say. It comes last in a pass, when no route uses the cable.

#include <functional>
#include <vector>

#include "base/task.h"
#include "sm/model/status.h"
#include "sm/plan/plan.h"
#include "sm/program/writer.h"

namespace weft::sm {

/// A Set of a switch port's physical state, and of nothing else. It raises no trap, so a sweep must follow.
Write physical_state_write(const SurveyedNode& node, PortNumber port, uint32_t state);

class PortSwitch {
 public:
  /// Is told of each order for which a Set is about to disable a port.
  using SwitchingOff = std::function<void(const LocatedOrder&)>;

  PortSwitch(Survey& survey, Writer& writer, Ledger& ledger, mad::Batch& batch, const SwitchingOff& switching_off)
      : survey_(survey), writer_(writer), ledger_(ledger), batch_(batch), switching_off_(switching_off) {}

  /// While `rerouting`, the plan's routes are not all written, so no cable between switches is cut.
  Task apply(const Plan& plan, bool rerouting);

  /// A port counts as done only once a sweep has seen it so, which takes another pass after a Set.
  bool wrote() const { return wrote_; }
  const std::vector<Unapplied>& missing() const { return missing_; }

 private:
  /// True if the port is as wanted already.
  bool settle(const LocatedOrder& order, bool disabled);

  Survey& survey_;
  Writer& writer_;
  Ledger& ledger_;
  mad::Batch& batch_;
  const SwitchingOff& switching_off_;
  bool wrote_ = false;
  std::vector<Unapplied> missing_;
};

}  // namespace weft::sm
