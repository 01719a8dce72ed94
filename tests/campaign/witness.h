#pragma once

// Judges the simulated hardware after every single Set. It shares no logic with the manager's own verifier.

#include <map>
#include <set>
#include <string>

#include "campaign/seat.h"
#include "sm/rig.h"

namespace weft::testing {

class Witness {
 public:
  Witness(Rig& rig, const std::list<Seat>& seats);

  /// The P_Keys that each host's port may hold while it is Active. Ports that are not listed are not judged.
  std::map<PortKey, std::set<uint16_t>> allowed_keys;
  /// Whether a port that has lost its LID must get the same again: true where one ledger has seen everything.
  bool lids_are_remembered = false;

  /// Is told of each Set before it is judged.
  std::function<void(const sim::AppliedSet&)> onlooker;

  /// From now on a working path must not break, unless the update is announced as disruptive. The managers must
  /// have heard of every fault but the last.
  void guard_working_paths();

  void hear_event(const std::string& kind, const std::string& words);
  /// The node has forgotten its settings.
  void note_reboot(Guid node);

  /// The first breach; empty if there was none.
  const std::string& breach() const { return breach_; }
  uint64_t writes_judged() const { return writes_judged_; }

 private:
  using Pairs = std::set<std::pair<PortKey, PortKey>>;

  void judge(const sim::AppliedSet& set);
  /// Walks from every running host to every LID. Returns the pairs that arrive.
  Pairs judge_routes();
  void judge_lid(const sim::AppliedSet& set);
  void judge_partitions(PortKey port);
  bool another_claims(Lid lid, PortKey port) const;
  void accuse(const std::string& what);

  Rig& rig_;
  const std::list<Seat>& seats_;
  std::string breach_;
  uint64_t writes_judged_ = 0;
  std::map<PortKey, Lid> last_lid_;
  std::map<Lid, std::set<PortKey>> holders_;  // Every port that has ever had the LID.
  std::map<PortKey, Lid> on_the_wire_;
  std::optional<Pairs> guarded_;
  bool disruption_announced_ = false;
};

}  // namespace weft::testing
