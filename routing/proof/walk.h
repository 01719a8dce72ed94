#pragma once

// Following the tables towards one LID at a time.

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "routing/model/routes.h"
#include "routing/proof/channel_dependencies.h"
#include "routing/proof/table_view.h"

namespace weft::routing::proof {

/// The lane of the traffic from a switch to a LID.
inline int lane_of(const Lanes* lanes, NodeIndex from, size_t lid) {
  return lanes == nullptr ? 0 : lanes->service_level(from, static_cast<Lid>(lid));
}
inline int lane_count(const Lanes* lanes) { return lanes == nullptr ? 1 : lanes->count; }

/// A set of switches, or of exits, that is emptied in constant time.
class Marks {
 public:
  explicit Marks(NodeIndex size) : stamps_(size) {}

  void clear() { ++now_; }
  bool has(NodeIndex at) const { return stamps_[at] == now_; }
  /// False if it was there already.
  bool add(NodeIndex at) { return std::exchange(stamps_[at], now_) != now_; }

 private:
  std::vector<uint32_t> stamps_;
  uint32_t now_ = 1;
};

enum class RouteEnd : uint8_t { Arrives, Lost, Loops };

/// Finds what becomes of packets for one LID, visiting each switch once.
class RouteTracer {
 public:
  explicit RouteTracer(const Wiring& wiring) : wiring_(wiring), seen_(wiring.size()), walked_(wiring.size()) {}

  void begin(Column column, Destination to) {
    column_ = column;
    to_ = to;
    now_ += kStep;
  }

  /// Adds the turns on the way to `turns`, if given, as far as the first switch that was visited before.
  RouteEnd follow(NodeIndex from, ChannelDependencies* turns = nullptr, int lane = 0) {
    if (seen_[from] >= now_) return static_cast<RouteEnd>(seen_[from] - now_);
    // A switch that is met again during one walk is in a loop, so it is marked as looping until the walk is over.
    RouteEnd end = RouteEnd::Lost;
    size_t length = 0;
    uint8_t port = column_[from];
    for (NodeIndex at = from;;) {
      seen_[at] = now_ + raw(RouteEnd::Loops);
      walked_[length++] = at;
      const Hop* far = wiring_.hop(at, port);
      if (far == nullptr) {
        if (at == to_.node && port == to_.port) end = RouteEnd::Arrives;
        break;
      }
      at = far->node;
      port = column_[at];
      if (turns != nullptr) turns->add(lane, far->index, port);
      if (seen_[at] >= now_) {
        end = static_cast<RouteEnd>(seen_[at] - now_);
        break;
      }
    }
    for (size_t i = 0; i < length; ++i) seen_[walked_[i]] = now_ + raw(end);
    return end;
  }

 private:
  static constexpr uint32_t kStep = 4;

  const Wiring& wiring_;
  Column column_{};
  Destination to_;
  uint32_t now_ = 0;
  std::vector<uint32_t> seen_;  // now_ plus the RouteEnd.
  std::vector<NodeIndex> walked_;
};

/// Finds the switches from which a packet may come to given ones. It is quickest if the LIDs of a block are asked for
/// one after another. Tables that it has been given must neither change nor go while it lives.
class Upstream {
 public:
  explicit Upstream(const Wiring& wiring);

  /// `seeds`, and every switch that leads to one by any mixture of `a` and `b`. Where those are many it gives all
  /// switches instead, which is then the cheaper way.
  std::span<const NodeIndex> at_least(std::span<const NodeIndex> seeds, size_t lid, const TableView& a,
                                      const TableView& b);
  std::span<const NodeIndex> exactly(std::span<const NodeIndex> seeds, size_t lid, const TableView& tables);
  std::span<const NodeIndex> all() const { return all_; }

 private:
  /// A neighbour that sends some LIDs of the block in hand to a switch.
  struct Feeder {
    NodeIndex from;
    uint64_t lids;
  };

  bool gather(std::span<const NodeIndex> seeds, size_t lid, const TableView& a, const TableView& b);
  std::span<const Feeder> feeders_of(NodeIndex at);

  const Wiring& wiring_;
  Marks marks_, followed_;
  std::vector<NodeIndex> found_;
  std::vector<NodeIndex> all_;

  // Of the block in hand.
  const TableView *a_ = nullptr, *b_ = nullptr;
  size_t block_ = 0;
  Marks listed_;
  std::vector<std::pair<uint32_t, uint32_t>> places_;  // By switch that is listed: its part of feeders_.
  std::vector<Feeder> feeders_;
};

}  // namespace weft::routing::proof
