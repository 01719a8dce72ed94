#include "routing/proof/transition.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "routing/proof/walk.h"

namespace weft::routing::proof {
namespace {

/// One thread's share of a check. A single depth-first search for each LID finds loops, lost routes and turns.
class TransitionWalker {
 public:
  /// With `looks_forward`, a LID is first checked from its pending entries on, without asking who sends to them.
  TransitionWalker(const Transition& transition, const Proof* target, bool looks_forward)
      : upstream_(transition.wiring),
        transition_(transition),
        wiring_(transition.wiring),
        target_(target),
        known_(target != nullptr ? &target->host_turns : nullptr),
        looks_forward_(looks_forward),
        seen_(wiring_.size()),
        entered_(wiring_.size()) {}

  /// Checks some LIDs of one block, from every switch or else from those that lead to a `pending` entry.
  void check_block(size_t block, uint64_t lids, const EntrySet* pending) {
    constexpr int kLidsWorthACopy = 8;
    const bool copies = std::popcount(lids) >= kLidsWorthACopy &&
                        (pending == nullptr || pending->parts(block).size() > wiring_.size() / 8);
    if (copies) {
      block_before_.read(transition_.before, block);
      block_after_.read(transition_.after, block);
    }
    for_each_lid(block, block == 0 ? lids & ~uint64_t{1} : lids, [&](size_t lid) {
      before_ = copies ? block_before_.column(lid) : transition_.before.column(lid);
      after_ = copies ? block_after_.column(lid) : transition_.after.column(lid);
      if (pending != nullptr) pending->find_switches(lid, switches_);
      if (looks_forward_ && judge_forward(lid)) return;
      check(lid, pending != nullptr ? upstream_.at_least(switches_, lid, transition_.before, transition_.after)
                                    : upstream_.all());
    });
  }

  void add_turns(std::span<const Turn> turns) {
    if (!turns.empty() && !listed_) listed_.emplace(wiring_, lane_count(transition_.lanes));
    for (const Turn turn : turns) {
      if (listed_->has(turn)) continue;
      listed_->add(turn);
      verdict.turns.push_back(turn);
    }
  }

  TransitionVerdict verdict;

 private:
  // What is known of the packets at a switch. seen_ holds now_ plus these.
  static constexpr uint32_t kArrivedBefore = 1, kMayBeDropped = 2, kOnPath = 4, kStep = 8;

  /// Packets for a host that is out of reach or unknown count too: they hold buffers until they are dropped.
  static bool holds_buffers(Destination to) { return to.host || to.node == kNoNode; }

  /// Takes every pending entry to be in use. A loop has such an entry, since the target has none, and a route that is
  /// lost leaves its old path at one. A turn that is not the target's comes after one, or leads into one that has not
  /// changed yet. False where that is too coarse to tell.
  bool judge_forward(size_t lid) {
    to_ = wiring_.destination(lid);
    gathering_ = holds_buffers(to_);
    if (gathering_ && !holds_buffers(target_->wiring->destination(lid))) return false;
    loops_ = false;
    turns_.clear();
    lane_ = 0;
    now_ += kStep;
    for (const NodeIndex at : switches_) {
      const bool may_lose = visit(at) == (kArrivedBefore | kMayBeDropped);
      if (loops_) {
        verdict.forwarding_loop = true;
        verdict.faulty.push_back(static_cast<Lid>(lid));
        return true;
      }
      if (may_lose) return false;
    }
    if (gathering_) note_turns_into_old_entries();
    if (!std::ranges::all_of(turns_, [&](Turn turn) { return descends(wiring_, target_->heights, turn); }))
      return false;
    verdict.has_unused_turns |= !turns_.empty();
    add_turns(turns_);
    return true;
  }

  void note_turns_into_old_entries() {
    entered_.clear();
    size_t ports = 0;
    for (const NodeIndex at : switches_) {
      if (wiring_.hop(at, before_[at]) == nullptr) continue;
      entered_.add(at);
      ports += wiring_.port_limit(at);
    }
    if (ports > wiring_.size()) {
      for (NodeIndex from = 0; from < wiring_.size(); ++from) {
        const Hop* far = wiring_.hop(from, before_[from]);
        if (far != nullptr && entered_.has(far->node)) note({0, *far, before_[far->node]});
      }
      return;
    }
    for (const NodeIndex at : ports == 0 ? std::span<const NodeIndex>() : switches_) {
      for (PortIndex index = wiring_.first[at]; entered_.has(at) && index < wiring_.first[at + 1]; ++index) {
        const Hop far = wiring_.hops[index];
        if (far.node != kNoNode && before_[far.node] == wiring_.port_of(far)) note({0, {at, index}, before_[at]});
      }
    }
  }

  void check(size_t lid, std::span<const NodeIndex> sources) {
    to_ = wiring_.destination(lid);
    loops_ = false;
    turns_.clear();
    gathering_ = holds_buffers(to_);
    now_ += kStep;
    for (lane_ = 0; gathering_ && lane_ < lane_count(transition_.lanes); ++lane_) {
      now_ += kStep;
      for (const NodeIndex from : sources) {
        if (wiring_.hosts[from] != 0 && lane_of(transition_.lanes, from, lid) == lane_) visit(from);
      }
    }
    gathering_ = false;
    bool loses = false;
    for (const NodeIndex from : sources)
      loses |= visit(from) == (kArrivedBefore | kMayBeDropped) && wiring_.must_reach(from, to_);
    loses &= transition_.minds_losses;
    verdict.forwarding_loop |= loops_;
    verdict.loses_routes |= loses;
    if (loops_ || loses) {
      verdict.faulty.push_back(static_cast<Lid>(lid));
    } else {
      add_turns(turns_);
    }
  }

  uint32_t visit(NodeIndex at) {
    if (seen_[at] < now_) return explore(at);
    const uint32_t known = seen_[at] - now_;
    loops_ |= known == kOnPath;
    return known & ~kOnPath;
  }

  uint32_t explore(NodeIndex at) {
    seen_[at] = now_ + kOnPath;
    const uint8_t old_port = before_[at], new_port = after_[at];
    uint32_t found = leave(at, old_port);
    if (new_port != old_port) found |= leave(at, new_port) & kMayBeDropped;
    seen_[at] = now_ + found;
    return found;
  }

  [[gnu::always_inline]] uint32_t leave(NodeIndex at, uint8_t port) {
    const Hop* far = wiring_.hop(at, port);
    if (far == nullptr) return at == to_.node && port == to_.port ? kArrivedBefore : kMayBeDropped;
    if (gathering_) {
      const uint8_t old_port = before_[far->node], new_port = after_[far->node];
      note({lane_, *far, old_port});
      if (new_port != old_port) note({lane_, *far, new_port});
    }
    return visit(far->node);
  }

  [[gnu::always_inline]] void note(Turn turn) {
    if ((known_ == nullptr || !known_->has(turn)) && wiring_.hop(turn.entry.node, turn.exit) != nullptr)
      turns_.push_back(turn);
  }

  Upstream upstream_;
  const Transition& transition_;
  const Wiring& wiring_;
  const Proof* target_;
  const ChannelDependencies* known_;
  bool looks_forward_;
  std::optional<ChannelDependencies> listed_;  // The turns of the verdict.
  std::vector<uint32_t> seen_;
  uint32_t now_ = 0;
  Marks entered_;

  BlockCopy block_before_, block_after_;

  // Of the LID in hand.
  std::vector<NodeIndex> switches_;
  Column before_{}, after_{};
  Destination to_;
  int lane_ = 0;
  bool gathering_ = false, loops_ = false;
  std::vector<Turn> turns_;
};

/// Runs `check_block(walker, block)` for every block, and merges what the walkers found with the `earlier` turns.
template <class CheckBlock>
TransitionVerdict walk_blocks(const TransitionWalker& prototype, size_t blocks, const TransitionVerdict* earlier,
                              const Workers& workers, CheckBlock check_block) {
  std::vector<TransitionWalker> walkers(workers.count(), prototype);
  workers.run(blocks, [&](size_t block, size_t worker) { check_block(walkers[worker], block); });
  TransitionVerdict& verdict = walkers[0].verdict;
  if (earlier != nullptr) {
    walkers[0].add_turns(earlier->turns);
    verdict.has_unused_turns |= earlier->has_unused_turns;
  }
  for (size_t i = 1; i < walkers.size(); ++i) {
    const TransitionVerdict& part = walkers[i].verdict;
    verdict.faulty.insert(verdict.faulty.end(), part.faulty.begin(), part.faulty.end());
    verdict.forwarding_loop |= part.forwarding_loop;
    verdict.loses_routes |= part.loses_routes;
    verdict.has_unused_turns |= part.has_unused_turns;
    walkers[0].add_turns(part.turns);
  }
  std::ranges::sort(verdict.faulty);
  return std::move(verdict);
}

bool closes_cycle(const Wiring& wiring, ChannelDependencies graph, std::span<const Turn> turns) {
  for (const Turn turn : turns) graph.add(turn);
  return !CycleFinder(wiring).find(graph).empty();
}

std::vector<Turn> with_standing_turns(const Transition& transition, const TransitionVerdict& verdict) {
  std::vector<Turn> turns = verdict.turns;
  std::ranges::copy_if(transition.standing, std::back_inserter(turns),
                       [&](Turn turn) { return transition.wiring.hops[turn.entry.index].node != kNoNode; });
  return turns;
}

TransitionVerdict check_pending(const TransitionWalker& prototype, const Transition& transition, const Proof& target,
                                const EntrySet& pending, const TransitionVerdict* failed, const Workers& workers) {
  LidSet again(pending.blocks());
  for (const Lid lid : failed != nullptr ? std::span(failed->faulty) : std::span<const Lid>()) again.add(lid);
  const auto check_block = [&](TransitionWalker& walker, size_t block) {
    walker.check_block(block, failed != nullptr ? again.in_block(block) : pending.lids_in(block), &pending);
  };
  TransitionVerdict verdict =
      walk_blocks(prototype, transition.before.blocks(), failed,
                  workers_for(pending.size() * kEntriesReadForEachChange, workers), check_block);
  if (!verdict.faulty.empty()) return verdict;
  verdict.credit_loop = closes_cycle_with(target, transition.wiring, with_standing_turns(transition, verdict));
  return verdict;
}

}  // namespace

bool closes_cycle_with(const Proof& proof, const Wiring& wiring, std::span<const Turn> turns) {
  const auto is_certified = [&](Turn turn) { return !proof.heights.empty() && descends(wiring, proof.heights, turn); };
  return !std::ranges::all_of(turns, is_certified) && closes_cycle(wiring, proof.host_turns, turns);
}

TransitionVerdict check_transition(const Transition& transition, const Workers& workers) {
  const auto check_block = [](TransitionWalker& walker, size_t block) {
    walker.check_block(block, UINT64_MAX, nullptr);
  };
  TransitionVerdict verdict = walk_blocks({transition, nullptr, false}, transition.before.blocks(), nullptr,
                                          workers_for(transition.before.entry_count(), workers), check_block);
  verdict.credit_loop =
      verdict.faulty.empty() && closes_cycle(transition.wiring, {transition.wiring, lane_count(transition.lanes)},
                                             with_standing_turns(transition, verdict));
  return verdict;
}

TransitionVerdict follow_changes(const Transition& transition, const Proof& origin, const EntrySet& changes,
                                 const Workers& workers) {
  const auto check_block = [&](TransitionWalker& walker, size_t block) {
    walker.check_block(block, changes.lids_in(block), &changes);
  };
  return walk_blocks({transition, &origin, false}, transition.before.blocks(), nullptr,
                     workers_for(changes.size() * kEntriesReadForEachChange, workers), check_block);
}

TransitionVerdict check_transition(const Transition& transition, const Proof& target, const EntrySet& pending,
                                   const TransitionVerdict* failed, const Workers& workers) {
  const bool looks_forward = transition.lanes == nullptr && !target.heights.empty() && !target.stray_loop;
  TransitionVerdict verdict =
      check_pending({transition, &target, looks_forward}, transition, target, pending, failed, workers);
  if (!verdict.credit_loop || !verdict.has_unused_turns) return verdict;
  return check_pending({transition, &target, false}, transition, target, pending, nullptr, workers);
}

}  // namespace weft::routing::proof
