#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "routing/proof/wiring_delta.h"

namespace weft::routing::proof {

/// Traffic on a virtual lane that enters a switch by one port and leaves it by another.
struct Turn {
  int lane;
  Hop entry;
  uint8_t exit;
};

/// By virtual lane and port index, a number for each exit that is higher than those of all exits that it waits for.
/// Such numbers exist only where there is no cycle, so they certify that, and a turn that leads downhill keeps it so.
using Heights = std::vector<uint32_t>;

/// Whether a turn leads downhill, or to no switch.
inline bool descends(const Wiring& wiring, const Heights& heights, Turn turn) {
  if (wiring.hop(turn.entry.node, turn.exit) == nullptr) return true;
  const uint32_t* on_lane = &heights[turn.lane * wiring.hops.size()];
  return on_lane[wiring.hops[turn.entry.index].index] > on_lane[wiring.first[turn.entry.node] + turn.exit];
}

/// A channel dependency graph: for each lane and each port of a switch, the ports by which traffic that enters there
/// leaves. A cycle in it is a credit loop.
class ChannelDependencies {
 public:
  ChannelDependencies() = default;
  ChannelDependencies(const Wiring& wiring, int lanes);

  void add(int lane, PortIndex entry, uint8_t exit) {
    if (exit / 64U < words_) bits_[place(lane, entry) + exit / 64U] |= uint64_t{1} << (exit % 64U);
  }
  void remove(int lane, PortIndex entry, uint8_t exit) {
    if (exit / 64U < words_) bits_[place(lane, entry) + exit / 64U] &= ~(uint64_t{1} << (exit % 64U));
  }
  bool has(int lane, PortIndex entry, uint8_t exit) const {
    return exit / 64U < words_ && (bits_[place(lane, entry) + exit / 64U] >> (exit % 64U) & 1) != 0;
  }
  bool has(Turn turn) const { return has(turn.lane, turn.entry.index, turn.exit); }
  void add(Turn turn) { add(turn.lane, turn.entry.index, turn.exit); }
  void remove(Turn turn) { remove(turn.lane, turn.entry.index, turn.exit); }
  ChannelDependencies& operator|=(const ChannelDependencies& other);
  bool operator==(const ChannelDependencies&) const = default;
  /// The same graph in the numbers of a changed wiring, without the turns into or out of a recabled port.
  ChannelDependencies carried_over(const WiringDelta& delta) const;
  /// Those over cables between switches that `known` lacks.
  std::vector<Turn> turns_beyond(const Wiring& wiring, const ChannelDependencies& known) const;
  /// Adds the turns of `other`, and appends to `added` what turns_beyond() would have given.
  void absorb(const Wiring& wiring, const ChannelDependencies& other, std::vector<Turn>& added);

  int lanes() const { return lanes_; }
  const uint64_t* exits(int lane, PortIndex entry) const { return &bits_[place(lane, entry)]; }

 private:
  size_t place(int lane, PortIndex entry) const { return (lane * ports_ + entry) * words_; }
  void list_turns(const Wiring& wiring, size_t word, uint64_t bits, std::vector<Turn>& found) const;

  int lanes_ = 0;
  size_t ports_ = 0;
  size_t words_ = 0;
  std::vector<uint64_t> bits_;
};

/// Searches a dependency graph for cycles, in time that grows with the cables and not with the turns. Boost.Graph would
/// visit each of the million turns of a large fabric; this tests 64 of them at once.
class CycleFinder {
 public:
  explicit CycleFinder(const Wiring& wiring);

  /// The exits that form a cycle on any lane, in order; empty if there is none.
  std::vector<PortIndex> find(const ChannelDependencies& turns);
  /// Heights that certify the graph; none if it has a cycle. They have gaps, so that raising one seldom raises others.
  std::optional<Heights> heights(const ChannelDependencies& turns);

 private:
  std::vector<PortIndex> search_lane(const ChannelDependencies& turns, int lane, std::vector<PortIndex>* finished);
  std::vector<PortIndex> search(const ChannelDependencies& turns, int lane, PortIndex root,
                                std::vector<PortIndex>* finished);

  const Wiring& wiring_;
  size_t words_;
  std::vector<uint64_t> cabled_;      // By switch, a bit for each port that leads to a switch.
  std::vector<uint64_t> unfinished_;  // Those that may still lead to a cycle.
  std::vector<uint8_t> on_path_;
  std::vector<PortIndex> path_;
};

}  // namespace weft::routing::proof
