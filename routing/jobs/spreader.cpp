#include "routing/jobs/spreader.h"

#include <algorithm>
#include <limits>

namespace weft::routing::jobs {
namespace {

constexpr float kUnusable = std::numeric_limits<float>::infinity();
/// The greatest gains are taken first, so that they get the writes that there are.
constexpr float kFirstLeastGain = 0.016F, kLastLeastGain = 0.0005F, kLeastGainFalls = 3;
/// These keep the start of the largest job as cheap as the loss of a spine, in steps and in blocks.
constexpr int64_t kMostSpreadingSteps = 2'500'000, kStepsOfARoute = 3;
constexpr size_t kMostBlocksOfAJob = 2000;
/// Steps that are not needed pay for more blocks. A job that must stop early leaves crowded cables, which cost the next
/// job more writes still.
constexpr int64_t kStepsOfABlock = 1250;

/// Loads are in line rates.
struct CableLoad {
  static constexpr float kOverloadFrom = 0.96F, kWeightOfOverload = 500, kWeightOfOwnFlows = 2.5F;
  /// Flows to one port take turns anyway, so they lose little by sharing a cable.
  static constexpr float kRebate = 0.7F;

  float busy = 0, idle = 0;
  float own = 0;  ///< The part of `busy` that is this job's.
  float slowness = 1;
  float weight_of_own = kWeightOfOwnFlows;
  float price = kUnusable;  ///< Of a little more load, to a port that has none on it.

  float overload(float more) const { return std::max(0.0F, (busy + more) * slowness - kOverloadFrom); }
  float rebate() const { return kRebate + weight_of_own; }
  /// With `more` load for a port that has `same` on it.
  float cost(float more, float same) const {
    const auto square = [](float load) { return load * load; };
    return square(busy + idle + more) * slowness + weight_of_own * square(own + more) - rebate() * square(same + more) +
           kWeightOfOverload * square(overload(more)) * overload(more) / slowness;
  }
  void set_price() {
    price = 2 * ((busy + idle) * slowness + weight_of_own * own) + 3 * kWeightOfOverload * overload(0) * overload(0);
  }
};

/// Who sends to whom in an all-to-all.
enum class Reach : uint8_t { OwnRail, AllPorts };

class Spreader {
 public:
  Spreader(Draft& draft, const Members& members, std::span<const Flow> others, std::vector<Entry>& entries, Reach reach,
           size_t most_blocks)
      : draft_(draft),
        reach_(reach),
        wiring_(draft.wiring()),
        members_(members),
        entries_(entries),
        pinned_(entries),
        inflow_(draft.topology(), members),
        most_blocks_(most_blocks),
        cables_(wiring_.hops.size()),
        onward_(wiring_.size()) {
    std::ranges::sort(pinned_);
    const auto hosts = static_cast<float>(wiring_.host_count());
    for (NodeIndex at = 0; at < wiring_.size(); ++at) {
      for (PortIndex exit = wiring_.first[at]; exit < wiring_.first[at + 1]; ++exit) {
        if (!draft.topology().open(exit)) continue;
        const Flow flow = draft.traffic().by_exit[exit];
        CableLoad& cable = cables_[exit];
        cable = {share_of(flow), static_cast<float>(draft.pairs()[exit] - flow.pairs) / hosts,
                 share_of(flow) - share_of(others[exit]), draft.topology().slowness[exit]};
        // Flows from one port take turns too.
        if (inflow_.senders(at) > 0) cable.weight_of_own *= 1 - 1 / static_cast<float>(inflow_.senders(at));
        cable.set_price();
      }
    }
  }

  void run() {
    const std::vector<uint32_t> order = by_rising_lid(members_);
    // Each entry of a larger job carries less.
    const float first = std::clamp(2 / static_cast<float>(members_.size() + 1), kLastLeastGain, kFirstLeastGain);
    for (float least = first; !is_spent(); least = std::max(kLastLeastGain, least / kLeastGainFalls)) {
      const size_t before = entries_.size();
      for (size_t i = 0; i < order.size() && !is_spent(); ++i) {
        if (!members_[order[i]].shared) improve(members_[order[i]], least);
      }
      if (least <= kLastLeastGain && entries_.size() - before <= members_.size() / 16) return;
    }
  }

 private:
  struct Onward {
    uint32_t stamp = 0;
    float price = 0;
  };

  float share_of(Flow flow) const {
    return reach_ == Reach::OwnRail ? static_cast<float>(flow.on_rails) / static_cast<float>(kLineRateOnARail)
                                    : static_cast<float>(flow.all_to_all) / static_cast<float>(kLineRate);
  }
  /// Where a job has several rails, the entries that carry a rail's own traffic are evened out first, and then stay.
  bool is_settled(Flow flow) const {
    return reach_ == Reach::AllPorts && inflow_.has_several_rails() && flow.on_rails > 0;
  }
  int64_t passes() const { return inflow_.has_several_rails() ? 2 : 1; }

  bool is_spent() const {
    const int64_t steps_left = kMostSpreadingSteps - steps_ * passes();
    if (steps_left < 0) return true;
    return draft_.blocks_changed() >= most_blocks_ + static_cast<size_t>(steps_left / kStepsOfABlock);
  }

  void improve(const Member& to, float least_gain) {
    draft_.workers().check_stop();
    begin(to.lid);
    if (!inflow_.follow(to, column_)) return;
    steps_ += kStepsOfARoute * std::ssize(inflow_.passed());
    // A move adds to the switches that are passed.
    for (size_t next = 0; next < inflow_.passed().size();) {
      const NodeIndex at = inflow_.passed()[next++];
      const float share = share_of(inflow_.through(at));
      if (share > least_gain && !is_settled(inflow_.through(at))) improve_at(at, share, least_gain);
    }
  }

  void begin(Lid lid) {
    lid_ = lid;
    column_ = draft_.column(lid);
    onward_[draft_.switch_of(lid)] = {++stamp_, 0};
  }

  /// The price of a switch's present route. It is kUnusable while it is being found, which ends any loop.
  float price_from(NodeIndex at) {
    if (onward_[at].stamp == stamp_) return onward_[at].price;
    onward_[at] = {stamp_, kUnusable};
    ++steps_;
    if (const proof::Hop* far = wiring_.hop(at, column_[at])) {
      const CableLoad& cable = cables_[wiring_.first[at] + column_[at]];
      onward_[at].price = cable.price - 2 * cable.rebate() * share_of(inflow_.through(at)) + price_from(far->node);
    }
    return onward_[at].price;
  }

  void improve_at(NodeIndex at, float share, float least_gain) {
    const uint16_t* hops_left = draft_.distances(draft_.switch_of(lid_));
    // Costs are convex, so no move gains more than the difference of the prices promises.
    float lowest = price_from(at) - least_gain / share;
    PortIndex best = 0;
    for (PortIndex exit = wiring_.first[at]; exit < wiring_.first[at + 1]; ++exit) {
      if (cables_[exit].price >= lowest) continue;
      ++steps_;
      const NodeIndex next = wiring_.hops[exit].node;
      if (hops_left[next] >= hops_left[at] || exit == wiring_.first[at] + column_[at]) continue;
      if (const float price = cables_[exit].price + price_from(next); price < lowest) lowest = price, best = exit;
    }
    if (best == 0 || std::ranges::binary_search(pinned_, Entry{at, lid_})) return;
    old_.clear();
    new_.assign(1, best);
    if (!draft_.follow(lid_, at, old_) || !draft_.follow(lid_, wiring_.hops[best].node, new_)) return;
    if (new_.size() > old_.size() || gain_of(share) < least_gain || !draft_.move(lid_, at, new_, inflow_)) return;
    book(old_, -share);
    book(new_, share);
    entries_.push_back({at, lid_});
    begin(lid_);
  }

  float gain_of(float share) const {
    const auto change = [this](PortIndex exit, float more) {
      const NodeIndex at = draft_.start_of(exit);
      const float same = wiring_.first[at] + column_[at] == exit ? share_of(inflow_.through(at)) : 0;
      return cables_[exit].cost(more, same) - cables_[exit].cost(0, same);
    };
    const auto [left, taken] = std::mismatch(old_.rbegin(), old_.rend(), new_.rbegin(), new_.rend());
    float gain = 0;
    for (auto exit = left; exit != old_.rend(); ++exit) gain -= change(*exit, -share);
    for (auto exit = taken; exit != new_.rend(); ++exit) gain -= change(*exit, share);
    return gain;
  }

  void book(const Path& path, float share) {
    for (const PortIndex exit : path) {
      cables_[exit].busy += share;
      cables_[exit].own += share;
      cables_[exit].set_price();
    }
  }

  Draft& draft_;
  Reach reach_;
  const proof::Wiring& wiring_;
  const Members& members_;
  std::vector<Entry>& entries_;
  std::vector<Entry> pinned_;
  Inflow inflow_;
  size_t most_blocks_;
  std::vector<CableLoad> cables_;  // By exit.
  std::vector<Onward> onward_;     // By switch.
  uint32_t stamp_ = 0;
  Lid lid_ = kNoLid;
  proof::Column column_{};
  Path old_, new_;
  int64_t steps_ = 0;
};

}  // namespace

void spread_all_to_all(Draft& draft, const Members& members, std::span<const Flow> others,
                       std::vector<Entry>& entries) {
  const size_t most_blocks =
      draft.blocks_changed() + kMostBlocksOfAJob - std::min(kMostBlocksOfAJob, entries.size() / 2);
  if (std::ranges::any_of(members, [&](const Member& each) { return each.rail != members.front().rail; }))
    Spreader(draft, members, others, entries, Reach::OwnRail, most_blocks).run();
  Spreader(draft, members, others, entries, Reach::AllPorts, most_blocks).run();
}

}  // namespace weft::routing::jobs
