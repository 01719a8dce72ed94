#include "routing/waves/stepping_stones.h"

#include <algorithm>
#include <deque>
#include <functional>
#include <set>

#include "routing/repair/inventory.h"
#include "routing/repair/rerouter.h"
#include "routing/repair/turn_census.h"
#include "routing/waves/backbone_walk.h"
#include "routing/waves/wave_maker.h"

namespace weft::routing::waves {
namespace {

using Stone = std::shared_ptr<const proof::Proof>;

class StoneFinder {
 public:
  StoneFinder(const Problem& problem, const repair::Topology& topology, const proof::Proof& target,
              const Workers& workers)
      : problem_(problem),
        topology_(topology),
        wiring_(*topology.wiring),
        target_(target),
        effort_{workers, kSteps},
        activated_(wiring_) {
    activated_.inactive.clear();
    activated_.hosts_wait = false;
    constexpr size_t kPortsOfSixDimensions = 12;
    for (const proof::Hop end : wiring_.hops) {
      if (end.node != kNoNode && ports_.size() < kPortsOfSixDimensions) ports_.insert(wiring_.port_of(end));
    }
  }

  std::optional<Update> run(const Tables& installed, const KnownStones& known) {
    // Each try follows all routes several times, which in a larger fabric would hold up the update for too long.
    constexpr size_t kMostEntries = 4'000'000;
    const bool may_search = installed.rows.size() * installed.row_size() <= kMostEntries;
    if (!may_search && !known.to_target && known.back.empty()) return std::nullopt;
    const Way start{.tables = installed, .here = prove(installed)};
    const Stone target = end_ = prove(target_.tables);
    if (start.here->heights.empty() || target->heights.empty()) return std::nullopt;
    if (Way way = start; retrace(way, known)) return way.update;
    if (!may_search) return std::nullopt;
    if (Way way = start; search(way, known)) return way.update;
    if (Way way = start; walk(way, known) && step(way, target)) return way.update;
    return std::nullopt;
  }

 private:
  /// Beyond this much searching, a moment's loss is better than the wait.
  static constexpr int64_t kSteps = 100'000'000;

  /// The waves so far, and where they lead.
  struct Way {
    Tables tables;
    Stone here;
    Update update;
    bool activated = false;
  };

  Stone prove(const Tables& tables) const {
    const size_t size = target_.tables.row_size();
    Tables sized = repair::with_row_size(tables, size);
    // A stone may be older than a switch. Without a row there, the next step would take its Active cables for shut.
    for (NodeIndex at = 0; at < sized.rows.size(); ++at) {
      if (sized.rows[at] == nullptr && wiring_.silent[at] == 0)
        sized.rows[at] = std::make_shared<const Lft>(std::vector<uint8_t>(size, kNoRoute));
    }
    return proof::prove({problem_, topology_.wiring, std::move(sized), target_.lanes}, effort_.workers);
  }

  repair::AcyclicDependencies turns_of(const proof::Proof& stone) const {
    return {wiring_, stone.host_turns, stone.heights};
  }

  bool step(Way& way, const Stone& next) const {
    Update more = make_waves(way.activated ? activated_ : wiring_, way.tables, *next, {}, false, effort_.workers);
    if (more.disruptive) return false;
    if (!std::exchange(way.activated, true)) way.update.waves_before_activation = more.waves_before_activation;
    std::ranges::move(more.waves, std::back_inserter(way.update.waves));
    if (wiring_.inactive.empty()) way.update.waves_before_activation = way.update.waves.size();
    way.tables = next->tables;
    way.here = next;
    return true;
  }

  Stone prove_if_safe(const Tables& tables) const {
    Stone stone = prove(tables);
    return stone->verdict.safe() && !stone->stray_loop ? stone : nullptr;
  }

  /// Null unless the tables have every route, over no avoided cable.
  Stone prove_if_sound(const Tables& tables) const {
    const proof::TableView view(tables.rows, target_.tables.row_size());
    if (take_inventory(topology_, view, target_.lanes.get(), false, effort_.workers).broken != 0) return nullptr;
    return prove_if_safe(tables);
  }

  /// Goes back over the known stones until the target is within reach.
  bool retrace(Way& way, const KnownStones& known) const {
    const Stone last = known.to_target ? prove_if_sound(*known.to_target) : nullptr;
    const auto arrives_by_last = [&] {
      Way further = way;
      if (last == nullptr || !step(further, last) || !step(further, end_)) return false;
      way = std::move(further);
      return true;
    };
    if (arrives_by_last()) return true;
    for (const Tables& tables : known.back) {
      // The first may still take a cable that is being drained, as the installed tables do.
      const Stone stone = &tables == known.back.data() ? prove_if_safe(tables) : prove_if_sound(tables);
      if (stone == nullptr || !step(way, stone)) return false;
      if (step(way, end_) || arrives_by_last()) return true;
    }
    return false;
  }

  bool search(Way& way, const KnownStones& known) {
    if (cross(way)) return true;
    // A known stone has fewer turns than the plan beside it, and so leaves the search more room.
    const Stone first = known.back.empty() ? nullptr : prove_if_safe(known.back.front());
    if (first && step(way, first) && cross(way)) return true;
    if (const Stone last = known.to_target ? prove_if_sound(*known.to_target) : nullptr) {
      last_stones_.push_front(std::exchange(end_, last));
      if (cross(way)) return true;
    }
    // Detours on both sides of a broken row bar every stone, so they are cleared away a side at a time. If it is the
    // target that has them, the stones lead to a target without them.
    for (const uint8_t port : ports_) {
      if (const Stone simpler = without_turns_at(port, *way.here, *end_); simpler && step(way, simpler) && cross(way))
        return true;
      if (const Stone simpler = without_turns_at(port, *end_, *way.here)) {
        last_stones_.push_front(std::exchange(end_, simpler));
        if (cross(way)) return true;
      }
    }
    return false;
  }

  /// Goes from the backbone of the installed tables to that of the target.
  bool walk(Way& way, const KnownStones& known) const {
    constexpr size_t kMostEntriesInAll = 50'000'000;
    if (known.backbone_now == nullptr || known.backbone_then == nullptr) return false;
    const size_t size = target_.tables.row_size();
    const std::vector<Tables> trees = walk_between(topology_, *known.backbone_now, *known.backbone_then, size,
                                                   kMostEntriesInAll / (size * wiring_.size()));
    return !trees.empty() && std::ranges::all_of(trees, [&](const Tables& tables) {
      const Stone stone = prove_if_safe(tables);
      return stone != nullptr && step(way, stone);
    });
  }

  /// Goes all the way to the target over one more stone, or leaves `way` as it is.
  bool cross(Way& way) {
    const auto leads_on = [&](const Stone& stone) {
      Way further = way;
      if (!step(further, stone) || !step(further, end_)) return false;
      if (!std::ranges::all_of(last_stones_, [&](const Stone& next) { return step(further, next); })) return false;
      way = std::move(further);
      return true;
    };
    for (const auto& [base, other] : {std::pair(end_, way.here), std::pair(way.here, end_)}) {
      const std::vector<proof::Turn> turns = repair::most_used_turns_first(*base, false, effort_.workers);
      if (find_stone(*base, turns, turns_of(*other), leads_on)) return true;
    }
    return false;
  }

  /// `base` without those of its turns that `other` lacks and that are entered by a port of this number.
  Stone without_turns_at(uint8_t port, const proof::Proof& base, const proof::Proof& other) {
    std::vector<proof::Turn> unwanted = base.host_turns.turns_beyond(wiring_, other.host_turns);
    std::erase_if(unwanted, [&](proof::Turn turn) { return wiring_.port_of(turn.entry) != port; });
    if (unwanted.empty()) return nullptr;
    repair::AcyclicDependencies order = turns_of(base);
    for (const proof::Turn turn : unwanted) order.refuse(turn);
    return find_stone(base, {}, std::move(order), [](const Stone&) { return true; });
  }

  /// The tables of `base`, in which the routes with a turn that `order` lacks, even once it has been offered `turns`,
  /// take a way that fits beside both.
  Stone find_stone(const proof::Proof& base, std::span<const proof::Turn> turns, repair::AcyclicDependencies order,
                   const std::function<bool(const Stone&)>& serves) {
    if (effort_.search_steps <= 0) return nullptr;
    const size_t size = target_.tables.row_size();
    const Tables rest = repair::without_refused_turns(base, false, turns, order, effort_.workers);
    const repair::Inventory inventory =
        take_inventory(topology_, {rest.rows, size}, target_.lanes.get(), false, effort_.workers);
    for (const uint8_t port : ports_) {
      repair::AcyclicDependencies beside_both = order, beside_base = turns_of(base);
      beside_both.pair_with(beside_base);
      repair::TableEditor editor(rest, size);
      repair::Load load = inventory.load;
      const repair::Rules rules{.order = &beside_both, .favoured_entry = port, .lanes = target_.lanes.get()};
      if (effort_.search_steps <= 0 || !reroute(topology_, rules, inventory.jobs, editor, load, effort_)) continue;
      Stone stone = prove_if_safe(std::move(editor).finish());
      if (stone != nullptr && !stone->needlessly_broken && serves(stone)) return stone;
      effort_.search_steps -= kStepsForEachEntry * static_cast<int64_t>(size * wiring_.size());
    }
    return nullptr;
  }

  /// About what it costs to prove a stone and to order the waves to it and from it.
  static constexpr int64_t kStepsForEachEntry = 20;

  const Problem& problem_;
  const repair::Topology& topology_;
  const proof::Wiring& wiring_;
  const proof::Proof& target_;
  repair::Effort effort_;
  proof::Wiring activated_;
  std::set<uint8_t> ports_;  // The numbers of the ports between switches.
  Stone end_;
  std::deque<Stone> last_stones_;  // From `end_` on, ending with the target.
};

}  // namespace

std::optional<Update> order_by_stepping_stones(const Problem& problem, const repair::Topology& topology,
                                               const Tables& installed, const proof::Proof& target,
                                               const KnownStones& known, const Workers& workers) {
  return StoneFinder(problem, topology, target, workers).run(installed, known);
}

}  // namespace weft::routing::waves
