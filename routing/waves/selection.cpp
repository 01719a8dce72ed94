#include "routing/waves/selection.h"

#include <algorithm>
#include <bit>

namespace weft::routing::waves {
namespace {

/// Tells which switches lie on a needed route that arrives.
class Traffic {
 public:
  Traffic(const proof::Wiring& wiring, const Progress& progress)
      : wiring_(wiring), progress_(progress), upstream_(wiring), tracer_(wiring), used_(wiring.size()) {}

  /// `at` must have a pending entry for the LID.
  bool uses(size_t lid, NodeIndex at) {
    if (lid != lid_) survey(lid);
    return used_.has(at);
  }

 private:
  void survey(size_t lid) {
    lid_ = lid;
    const proof::Column column = progress_.current.column(lid);
    const proof::Destination to = wiring_.destination(lid);
    select_differing(progress_.pending[lid / kLidsPerBlock], column, progress_.target.column(lid), pending_);
    tracer_.begin(column, to);
    used_.clear();
    for (NodeIndex at : upstream_.at_least(pending_, column, column)) {
      if (!wiring_.must_reach(at, to) || tracer_.follow(at) != proof::Fate::Arrives) continue;
      while (used_.add(at) && at != to.node) at = wiring_.hop(at, column[at])->node;
    }
  }

  const proof::Wiring& wiring_;
  const Progress& progress_;
  proof::Upstream upstream_;
  proof::Tracer tracer_;
  proof::Marks used_;
  std::vector<NodeIndex> pending_;
  size_t lid_ = SIZE_MAX;
};

}  // namespace

Selection::Selection(const Progress& progress) : progress_(progress), masks_(progress.pending.size()) {
  for (size_t block = 0; block < masks_.size(); ++block) {
    masks_[block].reserve(progress.pending[block].size());
    for (const NodeIndex at : progress.pending[block]) {
      const uint8_t* now = progress.current.data(at) + block * kLidsPerBlock;
      const uint8_t* wanted = progress.target.data(at) + block * kLidsPerBlock;
      uint64_t mask = 0;
      for (int i = 0; i < kLidsPerBlock; ++i) mask |= uint64_t{now[i] != wanted[i]} << i;
      masks_[block].push_back(mask);
    }
  }
}

std::vector<Lid> Selection::lids() const {
  std::vector<Lid> lids;
  for (size_t block = 0; block < masks_.size(); ++block) {
    uint64_t any = 0;
    for (const uint64_t mask : masks_[block]) any |= mask;
    for (; any != 0; any &= any - 1) lids.push_back(static_cast<Lid>(block * kLidsPerBlock + std::countr_zero(any)));
  }
  return lids;
}

proof::Rows Selection::written() const { return apply(false); }

proof::Rows Selection::withdrawn() const { return apply(true); }

proof::Rows Selection::apply(bool withdraw) const {
  const NodeIndex count = progress_.current.count();
  // A switch that gets all that it lacks takes the target's own row.
  std::vector<bool> complete(count, !withdraw);
  if (!withdraw) {
    const Selection all(progress_);
    for (size_t block = 0; block < masks_.size(); ++block) {
      for (size_t i = 0; i < masks_[block].size(); ++i) {
        if (masks_[block][i] != all.masks_[block][i]) complete[progress_.pending[block][i]] = false;
      }
    }
  }
  proof::Rows rows = progress_.current;
  std::vector<uint8_t*> copies(count);
  for (size_t block = 0; block < masks_.size(); ++block) {
    for (size_t i = 0; i < masks_[block].size(); ++i) {
      const NodeIndex at = progress_.pending[block][i];
      if (complete[at]) {
        rows.replace(at, progress_.target.row(at));
        continue;
      }
      for (uint64_t mask = masks_[block][i]; mask != 0; mask &= mask - 1) {
        if (copies[at] == nullptr) {
          auto copy = std::make_shared<std::vector<uint8_t>>(*rows.row(at));
          copies[at] = copy->data();
          rows.replace(at, std::move(copy));
        }
        const size_t lid = block * kLidsPerBlock + std::countr_zero(mask);
        copies[at][lid] = withdraw ? kNoRoute : progress_.target.data(at)[lid];
      }
    }
  }
  return rows;
}

void keep_ready(const proof::Wiring& wiring, const Progress& progress, std::span<const Lid> lids,
                Selection& selection) {
  Traffic traffic(wiring, progress);
  for (const Lid lid : lids) {
    const proof::Column now = progress.current.column(raw(lid));
    const proof::Column wanted = progress.target.column(raw(lid));
    const proof::Destination to = wiring.destination(raw(lid));
    selection.filter(raw(lid), [&](NodeIndex from) {
      NodeIndex at = from;
      for (NodeIndex hops = 0; const proof::Hop* far = wiring.hop(at, wanted[at]); ++hops) {
        at = far->node;
        if (now[at] != wanted[at] || hops > wiring.size()) return false;
      }
      return (at == to.node && wanted[at] == to.port) || !traffic.uses(raw(lid), from);
    });
  }
}

void keep_idle(const proof::Wiring& wiring, const Progress& progress, Selection& selection) {
  Traffic traffic(wiring, progress);
  for (const Lid lid : selection.lids()) {
    selection.filter(raw(lid), [&](NodeIndex at) { return !traffic.uses(raw(lid), at); });
  }
}

Admission::Admission(const proof::Wiring& wiring, const Lanes* lanes, const Progress& progress,
                     proof::Turns current_turns, const proof::Turns& target_turns, int64_t& budget)
    : wiring_(wiring),
      lanes_(lanes),
      progress_(progress),
      budget_(budget),
      cycles_(wiring),
      admitted_(std::move(current_turns)),
      familiar_(admitted_),
      refused_(wiring, admitted_.lanes()) {
  familiar_ |= target_turns;
  if (cycles_.find(familiar_).empty()) admitted_ = familiar_;
}

void Admission::keep_admissible(Selection& selection, bool novel_turns) {
  for (const Lid lid : selection.lids()) {
    const proof::Destination to = wiring_.destination(raw(lid));
    if (!to.host && to.node != kNoNode) continue;
    find_lanes_in_use(raw(lid));
    selection.filter(raw(lid), [&](NodeIndex at) {
      list_turns(raw(lid), at);
      return admit_listed(novel_turns);
    });
  }
}

void Admission::find_lanes_in_use(size_t lid) {
  const proof::Column column = progress_.current.column(lid);
  lanes_in_use_.assign(wiring_.size(), 0);
  for (NodeIndex from = 0; from < wiring_.size(); ++from) {
    if (wiring_.hosts[from] == 0) continue;
    const auto bit = static_cast<uint16_t>(1U << proof::lane_of(lanes_, from, lid));
    for (NodeIndex at = from; (lanes_in_use_[at] & bit) == 0;) {
      lanes_in_use_[at] |= bit;
      if (const proof::Hop* far = wiring_.hop(at, column[at])) at = far->node;
    }
  }
}

void Admission::list_turns(size_t lid, NodeIndex at) {
  const proof::Column now = progress_.current.column(lid);
  const proof::Column wanted = progress_.target.column(lid);
  const auto list = [&](uint16_t lanes, proof::Hop entry) {
    if (wiring_.hop(entry.node, wanted[entry.node]) == nullptr) return;
    for (; lanes != 0; lanes &= lanes - 1) listed_.push_back({std::countr_zero(lanes), entry, wanted[entry.node]});
  };
  listed_.clear();
  if (lanes_in_use_[at] == 0) return;
  for (proof::Slot slot = wiring_.first[at]; slot < wiring_.first[at + 1]; ++slot) {
    const proof::Hop far = wiring_.hops[slot];
    if (far.node != kNoNode && now[far.node] == wiring_.port_of(far)) list(lanes_in_use_[far.node], {at, slot});
  }
  for (const proof::Hop* far = wiring_.hop(at, wanted[at]); far != nullptr;
       far = wiring_.hop(far->node, wanted[far->node])) {
    list(lanes_in_use_[at], *far);
  }
}

bool Admission::admit_listed(bool novel_turns) {
  std::erase_if(listed_, [&](const Turn& turn) { return admitted_.has(turn.lane, turn.entry.slot, turn.exit); });
  for (const Turn& turn : listed_) {
    if (budget_ <= 0 || refused_.has(turn.lane, turn.entry.slot, turn.exit)) return false;
    if (!novel_turns && !familiar_.has(turn.lane, turn.entry.slot, turn.exit)) return false;
  }
  for (const Turn& turn : listed_) {
    admitted_.add(turn.lane, turn.entry.slot, turn.exit);
    const uint64_t before = cycles_.work();
    const bool closes = cycles_.finds_from(admitted_, turn.lane, wiring_.first[turn.entry.node] + turn.exit);
    budget_ -= static_cast<int64_t>(cycles_.work() - before + wiring_.size() / 16);
    if (!closes) continue;
    refused_.add(turn.lane, turn.entry.slot, turn.exit);
    for (const Turn& undone : listed_) admitted_.remove(undone.lane, undone.entry.slot, undone.exit);
    return false;
  }
  return true;
}

}  // namespace weft::routing::waves
