// An update has two stages: before activation, when only Active cables carry traffic, and after it. In each, the next
// wave is the first of these proposals that check_transition passes: all that is left; that, less the entries whose new
// route is not ready, first for the faulty LIDs and then for all; or those ready entries whose turns can be admitted
// one by one.
//
// Where none passes, entries are withdrawn. That needs no proof, since it only shortens routes; nor does writing the
// target over withdrawn entries, since every route is then the beginning of one that the verifier has passed.

#include "routing/waves/wave_maker.h"

#include <algorithm>
#include <optional>

#include "routing/proof/transition.h"
#include "routing/waves/admission.h"

namespace weft::routing::waves {
namespace {

/// The target's rows, but silent switches keep what they have.
std::vector<TableRow> reachable_rows(const proof::Wiring& wiring, const Tables& installed, const Tables& target) {
  std::vector<TableRow> rows = target.rows;
  for (NodeIndex at = 0; at < rows.size(); ++at) {
    if (wiring.silent[at] != 0) rows[at] = installed.rows[at];
  }
  return rows;
}

class WaveMaker {
 public:
  WaveMaker(const proof::Wiring& cabled, const Tables& installed, const proof::Proof& target,
            std::span<const proof::Turn> standing, const Workers& workers)
      : cabled_(cabled),
        installed_(installed),
        proof_(target),
        standing_(standing),
        workers_(workers),
        size_(target.tables.row_size()),
        progress_{
            {installed.rows, size_}, {reachable_rows(cabled, installed, target.tables), size_}, proof::EntrySet(0)},
        known_blocks_(installed.rows.size(), progress_.current.blocks()) {
    progress_.pending = proof::EntrySet::differing(progress_.current, progress_.target);
    for (NodeIndex at = 0; at < installed.rows.size(); ++at) {
      const size_t known = installed.rows[at] == nullptr ? 0 : installed.rows[at]->block_count();
      if (cabled.silent[at] == 0 && known < known_blocks_[at]) known_blocks_[at] = known;
    }
  }

  Update make(bool withdraw_first) {
    if (finished()) return activate_last();
    const std::optional<proof::Wiring> reduced = cabled_.before_activation(installed_);
    const proof::Wiring& live = reduced ? *reduced : cabled_;
    const auto is_cable = [](const proof::Hop& hop) { return hop.node != kNoNode; };
    if (std::ranges::none_of(live.hops, is_cable)) return write_the_rest();
    if (withdraw_first) {
      withdraw(live, progress_.pending);
      return write_the_rest();
    }
    // Where only cables and switches wait, as after a mend, most of what is left to write needs them. Writing the rest
    // before they are Active would write many blocks twice.
    const bool only_cables_wait = reduced && !cabled_.hosts_wait && live.hops != cabled_.hops;
    if (only_cables_wait) fill_new_switches();
    // A wave that passes on all cables shows that the present tables are safe there too.
    const std::optional<proof::TableView> first = only_cables_wait ? next_wave(cabled_) : std::nullopt;
    if (!first && (!only_cables_wait || !is_safe(cabled_))) {
      advance(live);
      if (finished()) return activate_last();
      if (!is_safe(cabled_) && !(withdraw_idle(live) && is_safe(cabled_))) {
        withdraw(live, progress_.pending);
        return write_the_rest();
      }
    }
    if (!blocks_are_known()) add_wave(progress_.current);
    update_.waves_before_activation = update_.waves.size();
    if (first) add_wave(*first);
    advance(cabled_);
    if (!finished() && withdraw_idle(cabled_)) advance(cabled_);
    if (!finished()) {
      withdraw(cabled_, progress_.pending);
      add_wave(progress_.target);
    }
    return std::move(update_);
  }

 private:
  static constexpr size_t kMostWaves = 100;
  static constexpr int64_t kSearchBudget = 20'000'000;

  bool finished() const { return progress_.pending.empty(); }

  bool blocks_are_known() const {
    return std::ranges::all_of(known_blocks_, [&](size_t known) { return known == progress_.current.blocks(); });
  }

  /// A switch without a table carries nothing before activation, so its whole row needs no check until then.
  void fill_new_switches() {
    if (blocks_are_known()) return;
    std::vector<TableRow> rows = progress_.current.rows();
    for (NodeIndex at = 0; at < rows.size(); ++at) {
      if (installed_.rows[at] == nullptr) rows[at] = progress_.target.rows()[at];
    }
    add_wave({std::move(rows), size_});
  }

  /// If the operator has asked for tables with a credit loop, the way there cannot be without one.
  proof::TransitionVerdict excuse_allowed_loop(proof::TransitionVerdict verdict) const {
    if (!proof_.verdict.credit_loop.empty()) verdict.credit_loop = false;
    return verdict;
  }

  proof::TransitionVerdict check(const proof::Wiring& wiring, const proof::TableView& after,
                                 const proof::TransitionVerdict* failed = nullptr) const {
    return excuse_allowed_loop(
        proof::check_transition({wiring, proof_.lanes.get(), progress_.current, after, standing_}, proof_,
                                progress_.pending, failed, workers_));
  }

  proof::TransitionVerdict check_exactly(const proof::Wiring& wiring, const proof::TableView& after) const {
    return excuse_allowed_loop(
        proof::check_transition({wiring, proof_.lanes.get(), progress_.current, after, standing_}, workers_));
  }

  bool is_safe(const proof::Wiring& wiring) const {
    const proof::TransitionVerdict verdict = check(wiring, progress_.current);
    return !verdict.forwarding_loop && (!verdict.credit_loop || check_exactly(wiring, progress_.current).passed());
  }

  void advance(const proof::Wiring& wiring) {
    while (!finished() && update_.waves.size() < kMostWaves) {
      const std::optional<proof::TableView> next = next_wave(wiring);
      if (!next) return;
      add_wave(*next);
    }
  }

  std::optional<proof::TableView> next_wave(const proof::Wiring& wiring) {
    const proof::TransitionVerdict all_at_once = check(wiring, progress_.target);
    if (all_at_once.passed()) return progress_.target;
    proof::EntrySet selection = progress_.pending;
    if (!all_at_once.faulty.empty()) {
      keep_ready(wiring, progress_, all_at_once.faulty, selection);
      if (selection.empty()) return std::nullopt;
      proof::TableView next = progress_.with_written(selection);
      if (check(wiring, next, &all_at_once).passed()) return next;
    }
    keep_ready(wiring, progress_, selection.lids(), selection);
    if (selection.empty()) return std::nullopt;
    if (proof::TableView next = progress_.with_written(selection); check(wiring, next).passed()) return next;
    return admit(wiring, selection);
  }

  std::optional<proof::TableView> admit(const proof::Wiring& wiring, const proof::EntrySet& ready) {
    proof::TransitionVerdict now = check_exactly(wiring, progress_.current);
    if (!now.passed()) return std::nullopt;
    now.turns.insert(now.turns.end(), standing_.begin(), standing_.end());
    Admission admission(wiring, proof_.lanes.get(), progress_, now.turns, proof_.host_turns, budget_);
    for (const bool novel_turns : {false, true}) {
      proof::EntrySet selection = ready;
      admission.keep_admissible(selection, novel_turns, workers_);
      if (selection.empty()) continue;
      proof::TableView next = progress_.with_written(selection);
      if (check_exactly(wiring, next).passed()) return next;
    }
    return std::nullopt;
  }

  /// Entries that carry nothing useful still hold buffers, so taking them away may clear the way. True if any went.
  bool withdraw_idle(const proof::Wiring& wiring) {
    proof::EntrySet selection = progress_.pending;
    keep_idle(wiring, progress_, selection);
    return withdraw(wiring, selection);
  }

  bool withdraw(const proof::Wiring& wiring, const proof::EntrySet& selection) {
    const proof::TableView next = progress_.with_withdrawn(selection);
    const proof::TransitionVerdict verdict = check(wiring, next);
    if (verdict.loses_routes || (verdict.forwarding_loop && check_exactly(wiring, next).loses_routes))
      update_.disruptive = true;
    return add_wave(next);
  }

  Update write_the_rest() {
    add_wave(progress_.target);
    return activate_last();
  }

  Update activate_last() {
    if (!blocks_are_known()) add_wave(progress_.target);
    update_.waves_before_activation = update_.waves.size();
    return std::move(update_);
  }

  /// False if there is nothing to write. The first wave also has the blocks whose content is not known.
  bool add_wave(const proof::TableView& next) {
    std::vector<std::vector<uint16_t>> blocks(next.count());
    std::vector<bool> unfinished(next.count());
    proof::EntrySet left(next.blocks());
    for (size_t block = 0; block < next.blocks(); ++block) {
      for (const proof::EntrySet::Part& part : progress_.pending.parts(block)) {
        const uint8_t* entries = next.block(part.at, block);
        const uint64_t lacking = proof::differing_entries(entries, progress_.target.block(part.at, block));
        const bool changes =
            lacking != part.lids || proof::differing_entries(entries, progress_.current.block(part.at, block)) != 0;
        if (changes && block < known_blocks_[part.at]) blocks[part.at].push_back(static_cast<uint16_t>(block));
        left.add(part.at, block, lacking);
        if (lacking != 0) unfinished[part.at] = true;
      }
    }
    Wave wave;
    for (NodeIndex at = 0; at < next.count(); ++at) {
      for (size_t& block = known_blocks_[at]; block < next.blocks(); ++block)
        blocks[at].push_back(static_cast<uint16_t>(block));
      if (!blocks[at].empty())
        wave.push_back({at, (unfinished[at] ? next : progress_.target).rows()[at], std::move(blocks[at])});
    }
    if (wave.empty()) return false;
    progress_.current = next;
    progress_.pending = std::move(left);
    update_.waves.push_back(std::move(wave));
    return true;
  }

  const proof::Wiring& cabled_;
  const Tables& installed_;
  const proof::Proof& proof_;
  std::span<const proof::Turn> standing_;
  const Workers& workers_;
  size_t size_;
  Progress progress_;
  std::vector<size_t> known_blocks_;  // By switch. The rest must be written, whatever they seem to hold.
  int64_t budget_ = kSearchBudget;
  Update update_;
};

}  // namespace

Update make_waves(const proof::Wiring& cabled, const Tables& installed, const proof::Proof& target,
                  std::span<const proof::Turn> standing, bool withdraw_first, const Workers& workers) {
  return WaveMaker(cabled, installed, target, standing, workers).make(withdraw_first);
}

}  // namespace weft::routing::waves
