#include "routing/score/traffic.h"

#include <algorithm>
#include <functional>

namespace weft::routing::scoring {
namespace {

/// Adds up the traffic towards one host after another, visiting each switch once for each.
class TrafficCounter {
 public:
  TrafficCounter(const Network& network, const std::vector<int64_t>& senders) : network_(network), senders_(senders) {
    traffic.pairs.resize(network.exits.size());
  }

  void add(const Host& to, bool sends_too) {
    hops_.assign(senders_.size(), kUnseen);
    flow_ = senders_;
    flow_[to.at.node] -= sends_too;
    nearest_first_.clear();
    for (NodeIndex from = 0; from < flow_.size(); ++from) {
      if (flow_[from] == 0) continue;
      const int hops = measure(from, to);
      (hops == kBroken ? traffic.broken : traffic.routed) += flow_[from];
      traffic.hops += std::max(hops, 0) * flow_[from];
      traffic.max_hops = std::max(traffic.max_hops, hops);
    }
    for (auto step = nearest_first_.rbegin(); step != nearest_first_.rend(); ++step) {
      traffic.pairs[step->exit] += flow_[step->at];
      if (const NodeIndex next = network_.next[step->exit]; next != kNoNode) flow_[next] += flow_[step->at];
    }
  }

  Traffic traffic;

 private:
  static constexpr int kUnseen = -3, kBroken = -2, kArrived = -1;
  struct Hop {
    NodeIndex at;
    uint32_t exit;
  };

  int measure(NodeIndex from, const Host& to) {
    trail_.clear();
    NodeIndex at = from;
    for (; at != kNoNode && hops_[at] == kUnseen; at = network_.next[trail_.back().exit]) {
      hops_[at] = kBroken;  // For now, which also ends a loop.
      trail_.push_back({at, network_.exit(at, to.lid)});
    }
    int hops = at != kNoNode ? hops_[at] : trail_.back().exit == network_.index_of(to.at) ? kArrived : kBroken;
    for (auto step = trail_.rbegin(); hops != kBroken && step != trail_.rend(); ++step) {
      hops_[step->at] = ++hops;
      nearest_first_.push_back(*step);
    }
    return hops;
  }

  const Network& network_;
  const std::vector<int64_t>& senders_;
  std::vector<int> hops_;
  std::vector<int64_t> flow_;
  std::vector<Hop> trail_, nearest_first_;
};

}  // namespace

std::vector<int64_t> count_by_switch(const Network& network, std::span<const Host> hosts) {
  std::vector<int64_t> count(network.fabric.switch_count());
  for (const Host& host : hosts) ++count[host.at.node];
  return count;
}

Traffic count_traffic(const Network& network, std::span<const Host> senders, std::vector<Host> receivers,
                      bool same_hosts, const Workers& workers) {
  std::ranges::sort(receivers, {}, &Host::lid);
  const std::vector<int64_t> sending = count_by_switch(network, senders);
  std::vector<TrafficCounter> counters(workers.count(), TrafficCounter(network, sending));
  workers.run((receivers.size() + kLidsPerBlock - 1) / kLidsPerBlock, [&](size_t block, size_t worker) {
    const size_t end = std::min(receivers.size(), (block + 1) * kLidsPerBlock);
    for (size_t i = block * kLidsPerBlock; i < end; ++i) counters[worker].add(receivers[i], same_hosts);
  });
  Traffic total{.pairs = std::vector<int64_t>(network.exits.size())};
  for (const TrafficCounter& counter : counters) {
    std::ranges::transform(total.pairs, counter.traffic.pairs, total.pairs.begin(), std::plus());
    total.routed += counter.traffic.routed;
    total.broken += counter.traffic.broken;
    total.hops += counter.traffic.hops;
    total.max_hops = std::max(total.max_hops, counter.traffic.max_hops);
  }
  return total;
}

}  // namespace weft::routing::scoring
