#include "routing/engines/descents.h"

#include <algorithm>
#include <optional>
#include <tuple>

namespace weft::routing::engine {
namespace {

/// The switches with hosts, from left to right as the top switches' ports see them.
std::vector<uint32_t> places_from_the_top(const Graph& graph, const Tiers& tiers, Order order) {
  std::ranges::stable_sort(order, std::greater(), [&](Switch at) { return tiers.level[at]; });
  std::vector<uint32_t> place(graph.size(), kNone);
  uint32_t placed = 0;
  std::vector<Switch> stack(order.rbegin(), order.rend());
  while (!stack.empty()) {
    const Switch at = stack.back();
    stack.pop_back();
    if (place[at] != kNone) continue;
    place[at] = placed++;
    for (const Channel exit : graph.exits(at) | std::views::reverse) {
      if (tiers.level[graph.to[exit]] < tiers.level[at]) stack.push_back(graph.to[exit]);
    }
  }
  return place;
}

class DescentChooser {
 public:
  DescentChooser(const Graph& graph, const Tiers& tiers, const Order& order, const Ways& ways)
      : graph_(graph), ways_(ways), from_above_(graph.size()), descents_(graph.targets.size()) {
    const std::vector<uint32_t> place = places_in(order);
    for (const Switch at : graph.switches()) {
      for (const Channel exit : graph.exits(at)) {
        if (tiers.level[graph.to[exit]] > tiers.level[at]) from_above_[at].push_back(graph.back[exit]);
      }
      // Every switch lists the planes in the same order, however it was cabled.
      std::ranges::sort(from_above_[at], {},
                        [&](Channel channel) { return std::pair(place[graph.from(channel)], channel); });
    }
  }

  void choose_layer(std::span<const Group> groups) {
    channel_use_.assign(graph_.channel_count(), 0);
    switch_use_.assign(graph_.size(), 0);
    for (const Role role : {Role::Compute, Role::Storage, Role::Management}) {
      role_use_.assign(graph_.channel_count(), 0);
      for (const Group& group : groups) {
        for (const uint32_t target : group.targets()) {
          if (graph_.targets[target].role == role) climb(target);
        }
      }
    }
  }

  std::vector<Descent> take() { return std::move(descents_); }

 private:
  void climb(uint32_t target) {
    Switch at = graph_.targets[target].at;
    const WaysTo ways = ways_.to(at);
    for (Channel channel = 0; (channel = least_used(target, at, ways)) != kNone;) {
      at = graph_.from(channel);
      ++channel_use_[channel];
      ++role_use_[channel];
      descents_[target].push_back({channel, switch_use_[at]++});
    }
  }

  Channel step_of(uint32_t target, size_t height) const {
    return target != kNone && height < descents_[target].size() ? descents_[target][height].channel : kNone;
  }

  int shared_with_siblings(uint32_t target, Channel channel) const {
    int shared = 0;
    for (uint32_t other = graph_.targets[target].sibling; other != kNone; other = graph_.targets[other].sibling) {
      const Channel taken = step_of(other, descents_[target].size());
      if (taken != kNone) shared += (taken == channel) + (graph_.from(taken) == graph_.from(channel));
    }
    return shared;
  }

  Channel least_used(uint32_t target, Switch at, const WaysTo& ways) const {
    const std::vector<Channel>& choices = from_above_[at];
    // A further LID starts just after the one before it, so that each offset is a rotation of an even spread.
    const Channel before = step_of(graph_.targets[target].sibling, descents_[target].size());
    const auto start = static_cast<size_t>(std::ranges::find(choices, before) - choices.begin());
    const bool rotates = start < choices.size();
    std::optional<std::tuple<int, float, float, uint32_t>> best;
    Channel chosen = kNone;
    for (size_t i = 0; i < choices.size(); ++i) {
      const Channel channel = choices[rotates ? (start + 1 + i) % choices.size() : i];
      const Switch above = graph_.from(channel);
      if (!ways.allows(above, channel)) continue;
      const float speed = graph_.speed[channel];
      const std::tuple offer(shared_with_siblings(target, channel), static_cast<float>(role_use_[channel] + 1) / speed,
                             static_cast<float>(channel_use_[channel] + 1) / speed, rotates ? 0 : switch_use_[above]);
      if (best && offer >= *best) continue;
      best = offer;
      chosen = channel;
    }
    return chosen;
  }

  const Graph& graph_;
  const Ways& ways_;
  std::vector<std::vector<Channel>> from_above_;
  std::vector<uint32_t> channel_use_, role_use_, switch_use_;
  std::vector<Descent> descents_;
};

}  // namespace

std::vector<Descent> choose_descents(const Graph& graph, const Tiers& tiers, const Order& order, const Ways& ways) {
  const std::vector<uint32_t> place = places_from_the_top(graph, tiers, order);
  DescentChooser chooser(graph, tiers, order, ways);
  for (int offset = 0; offset < graph.layer_count(); ++offset) {
    std::vector<Group> groups(graph.layer(offset).begin(), graph.layer(offset).end());
    std::ranges::sort(groups, {}, [&](const Group& group) { return place[group.at]; });
    chooser.choose_layer(groups);
  }
  return chooser.take();
}

}  // namespace weft::routing::engine
