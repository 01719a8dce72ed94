#include "routing/repair/acyclic_dependencies.h"

#include <functional>
#include <queue>

namespace weft::routing::repair {

AcyclicDependencies::AcyclicDependencies(const proof::Wiring& wiring, proof::ChannelDependencies turns,
                                         proof::Heights heights)
    : wiring_(wiring), turns_(std::move(turns)), heights_(std::move(heights)) {}

std::optional<AcyclicDependencies> AcyclicDependencies::of(const proof::Wiring& wiring,
                                                           proof::ChannelDependencies turns) {
  std::optional<proof::Heights> heights = proof::CycleFinder(wiring).heights(turns);
  if (!heights) return std::nullopt;
  return AcyclicDependencies(wiring, std::move(turns), std::move(*heights));
}

void AcyclicDependencies::refuse(proof::Turn turn) {
  turns_.remove(turn);
  if (!refused_) refused_.emplace(wiring_, turns_.lanes());
  refused_->add(turn);
}

bool AcyclicDependencies::admit(std::span<const proof::Turn> turns) {
  std::vector<proof::Turn> added;
  const auto undo = [&] {
    for (const proof::Turn& turn : added) turns_.remove(turn);
    return false;
  };
  for (const proof::Turn& turn : turns) {
    if (turns_.has(turn)) continue;
    if (refuses(turn) || !lift(turn)) {
      refuse(turn);
      return undo();
    }
    turns_.add(turn);
    added.push_back(turn);
  }
  return twin_ == nullptr || twin_->admit(turns) || undo();
}

/// Raises the exit that leads into the turn above the one that leads out of it, then the exits that wait for that one,
/// and so on. If this comes round to the exit out of the turn, the turn closes a cycle and all is undone.
bool AcyclicDependencies::lift(proof::Turn turn) {
  uint32_t* heights = &heights_[turn.lane * wiring_.hops.size()];
  const proof::PortIndex in = wiring_.hops[turn.entry.index].index;
  const proof::PortIndex out = wiring_.first[turn.entry.node] + turn.exit;
  if (heights[in] > heights[out]) return true;
  using Raised = std::pair<uint32_t, proof::PortIndex>;  // With its height before.
  std::vector<Raised> undo;
  std::priority_queue<Raised, std::vector<Raised>, std::greater<>> lowest_first;
  const auto raise = [&](proof::PortIndex exit, uint32_t height) {
    undo.emplace_back(heights[exit], exit);
    lowest_first.push(undo.back());
    heights[exit] = height;
  };
  raise(in, heights[out] + 1);
  const size_t most_raised = 100 + wiring_.hops.size() / 32;
  while (!lowest_first.empty() && undo.back().second != out && undo.size() < most_raised) {
    const proof::PortIndex exit = lowest_first.top().second;
    lowest_first.pop();
    ++work_;
    const proof::Hop near = wiring_.near_end(exit);
    const uint8_t port = wiring_.port_of(near);
    for (proof::PortIndex entry = wiring_.first[near.node]; entry < wiring_.first[near.node + 1]; ++entry) {
      const proof::Hop before = wiring_.hops[entry];
      if (before.node == kNoNode || !turns_.has(turn.lane, entry, port) || heights[before.index] > heights[exit])
        continue;
      raise(before.index, heights[exit] + 1);
      if (before.index == out) break;
    }
  }
  const bool closes_cycle = undo.back().second == out;
  if (!closes_cycle && lowest_first.empty()) return true;
  for (; !undo.empty(); undo.pop_back()) heights[undo.back().second] = undo.back().first;
  return !closes_cycle && find_heights_with(turn);
}

/// For a turn that would raise much of the graph, where one search of all of it is quicker.
bool AcyclicDependencies::find_heights_with(proof::Turn turn) {
  turns_.add(turn);
  std::optional<proof::Heights> heights = proof::CycleFinder(wiring_).heights(turns_);
  turns_.remove(turn);
  work_ += std::ssize(heights_);
  if (heights) heights_ = std::move(*heights);
  return heights.has_value();
}

}  // namespace weft::routing::repair
