// The Survey's directed paths: the shortest, except that they keep off doubted cables and silent switches.

#include <algorithm>
#include <limits>
#include <queue>

#include "sm/sweep/survey.h"

namespace weft::sm {
namespace {

constexpr uint32_t kUnreached = std::numeric_limits<uint32_t>::max();
constexpr uint32_t kCostOfDoubt = 8;
constexpr uint32_t kCostOfAStall = 1 << 8;
constexpr uint32_t kCostOfSilence = 1 << 16;

}  // namespace

// This search is not SwitchGraph's, since it runs within each repair, on a survey that is not a Fabric yet.
void Survey::retrace() {
  if (root_ == nullptr) return;
  const std::vector<SurveyedNode*>& all = nodes();
  const std::span switches(all.begin(), std::ranges::partition_point(all, &SurveyedNode::is_switch));
  for (SurveyedNode* node : switches) node->path_cost_ = kUnreached;
  using Entry = std::tuple<uint32_t, Guid, SurveyedNode*>;
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> frontier;
  const auto offer = [&](SurveyedNode& node, uint32_t cost, const mad::DirectedPath& from, PortNumber exit,
                         PortNumber entry) {
    uint32_t& best = node.path_cost_;
    if (cost >= best || from.hops() == mad::DirectedPath::kMostHops) return;
    best = cost;
    node.path = exit == PortNumber{0} ? from : from.then(exit);
    node.entry = entry;
    frontier.emplace(cost, node.guid(), &node);
  };
  const SurveyedPort& own = root_->port(own_port_);
  if (root_->is_switch()) {
    offer(*root_, 0, {}, {}, {});
  } else if (own.peer != nullptr && own.peer->is_switch()) {
    offer(*own.peer, 1, {}, own_port_, own.peer_port);
  }
  while (!frontier.empty()) {
    const auto [cost, guid, node] = frontier.top();
    frontier.pop();
    if (cost != node->path_cost_) continue;
    const uint32_t onward = cost + 1 + (!node->model.answering ? kCostOfSilence : node->stalled ? kCostOfAStall : 0);
    for (size_t number = 1; number < node->ports.size(); ++number) {
      const SurveyedPort& port = node->ports[number];
      if (port.peer == nullptr || !port.peer->is_switch()) continue;
      offer(*port.peer, onward + kCostOfDoubt * port.doubt, node->path, static_cast<PortNumber>(number),
            port.peer_port);
    }
  }

  const auto reached = [&](const SurveyedNode* node) {
    return node != nullptr && node->is_switch() && node->path_cost_ != kUnreached;
  };
  const auto has_adapters = [](const SurveyedNode* node) {
    return std::ranges::any_of(
        node->ports, [](const SurveyedPort& port) { return port.peer != nullptr && !port.peer->is_switch(); });
  };
  std::vector<SurveyedNode*> kept, lost;
  for (SurveyedNode* node : switches) (reached(node) ? kept : lost).push_back(node);
  const bool adapters_stay = !std::exchange(adapters_in_doubt_, false) && std::ranges::none_of(lost, has_adapters);
  if (adapters_stay && lost.empty()) return;
  kept.reserve(all.size());
  for (SurveyedNode* node : std::span(all).subspan(switches.size())) {
    const bool keep = adapters_stay || node == root_ || node == own.peer ||
                      std::ranges::any_of(node->ports, reached, &SurveyedPort::peer);
    (keep ? kept : lost).push_back(node);
  }
  sorted_ = std::move(kept);
  sorted_count_ = sorted_.size();
  for (SurveyedNode* node : lost) {
    // An adapter that stays, through another port, must not keep what this cable's port had.
    for (const Port& port : node->model.external_ports()) {
      const SurveyedNode* far = node->port(port.number).peer;
      if (far != nullptr && !far->is_switch()) unlink(*node, port.number);
    }
    drop(*node);
  }
}

std::vector<std::pair<SurveyedNode*, PortNumber>> Survey::exits_to(const SurveyedNode& goal) const {
  std::vector<std::pair<SurveyedNode*, PortNumber>> exits;
  SurveyedNode* node = root_;
  for (int hop = 1; node != nullptr && hop <= goal.path.hops(); ++hop) {
    const PortNumber exit = goal.path.exit(hop);
    if (raw(exit) >= node->ports.size()) break;
    exits.emplace_back(node, exit);
    node = node->port(exit).peer;
  }
  return exits;
}

void Survey::doubt_path_to(const SurveyedNode& goal) {
  for (const auto& [node, exit] : exits_to(goal)) {
    uint8_t& doubt = node->port(exit).doubt;
    if (doubt < std::numeric_limits<uint8_t>::max()) ++doubt;
  }
}

std::optional<mad::DirectedPath> Survey::path_to(const SurveyedNode& node, PortNumber number) const {
  if (node.is_switch()) return node.path;
  if (&node == root_ && number == own_port_) return mad::DirectedPath{};
  const SurveyedPort& port = node.port(number);
  if (port.peer == root_ && port.peer_port == own_port_) return mad::DirectedPath{}.then(own_port_);
  if (port.peer == nullptr || !port.peer->is_switch() || port.peer->path.hops() == mad::DirectedPath::kMostHops) {
    return std::nullopt;
  }
  return port.peer->path.then(port.peer_port);
}

bool Survey::reach(const SurveyedNode& node, PortNumber number, mad::Request& request) const {
  if (!node.is_switch() && number == PortNumber{0}) {
    return std::ranges::any_of(node.model.external_ports(),
                               [&](const Port& port) { return reach(node, port.number, request); });
  }
  const auto path = path_to(node, number);
  if (!path) return false;
  request.management_class = mad::Class::Directed;
  request.path = *path;
  request.port_count = static_cast<uint8_t>(node.model.port_count());
  request.m_key = node.port(node.endpoint_of(number)).m_key;
  return true;
}

}  // namespace weft::sm
