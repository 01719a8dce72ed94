// How the Survey becomes the immutable values that planning and queries use.

#include <algorithm>

#include "sm/survey.h"

namespace weft::sm {
namespace {

/// Whether traffic crosses the cable, or can be made to.
bool carries(const SurveyedNode& near, PortNumber number, LidView view) {
  const SurveyedPort& port = near.port(number);
  const SurveyedNode& far = *port.peer;
  if (far.index == kNoNode || !near.info_known(number) || !far.info_known(port.peer_port)) return false;
  if (view == LidView::Found || !near.is_switch() || !far.is_switch()) return true;
  if (near.model.port(number).state == PortState::Active && far.model.port(port.peer_port).state == PortState::Active) {
    return true;
  }
  return near.writable() && far.writable() &&
         std::max(port.refusals, far.port(port.peer_port).refusals) < SurveyedNode::kMostFailures;
}

void agree_with(Port& port, const Port& peer) {
  port.mtu = std::min(port.mtu, peer.mtu);
  port.data_lanes = std::min(port.data_lanes, peer.data_lanes);
  // Both ends run at one rate. If they disagree, the slower one is hiding its extended speed.
  if (peer.rate.speed > port.rate.speed) port.rate = peer.rate;
}

}  // namespace

bool Survey::usable(const SurveyedNode& node, LidView view) const {
  if (!node.is_switch()) {
    return &node == root_ || std::ranges::any_of(node.model.external_ports(), [&](const Port& port) {
      const SurveyedNode* far = node.port(port.number).peer;
      return far != nullptr && (!far->is_switch() || far->index != kNoNode) && node.info_known(port.number);
    });
  }
  if (!node.switch_info_known || !node.info_known(PortNumber{0})) return false;
  return view == LidView::Found || (node.table_known && !node.too_small && (node.table || node.writable()));
}

Node Survey::frozen(const SurveyedNode& surveyed, LidView view) const {
  Node node = surveyed.model;
  if (!node_names_.empty()) node.description = description(surveyed);
  node.answering = surveyed.writable();
  for (Port& port : node.ports) {
    const SurveyedPort& known = surveyed.port(port.number);
    if (known.peer != nullptr && carries(surveyed, port.number, view)) {
      port.peer = {known.peer->index, known.peer_port};
      agree_with(port, known.peer->model.port(known.peer_port));
    }
    if (view == LidView::Found) continue;
    const bool held = port.lid == known.assigned_lid && port.lmc == known.assigned_lmc;
    port.lid = view == LidView::Planned || held ? known.assigned_lid : kNoLid;
    port.lmc = known.assigned_lmc;
  }
  return node;
}

std::shared_ptr<const Fabric> Survey::freeze(LidView view) {
  NodeIndex count = 0;
  for (SurveyedNode* node : nodes()) node->index = usable(*node, view) ? count++ : kNoNode;
  std::vector<Node> result;
  result.reserve(count);
  for (const SurveyedNode* node : sorted_) {
    if (node->index != kNoNode) result.push_back(frozen(*node, view));
  }
  return std::make_shared<const Fabric>(std::move(result),
                                        root_ != nullptr ? PortRef{root_->index, own_port_} : PortRef{});
}

Tables Survey::tables() {
  Tables tables;
  for (const SurveyedNode* node : nodes()) {
    if (!node->is_switch()) break;
    if (node->index == kNoNode) continue;
    tables.switches.push_back(node->guid());
    tables.rows.push_back(node->table);
  }
  return tables;
}

void Survey::fill(Snapshot& snapshot) {
  std::set<PortKey> silent = silent_neighbours;
  for (SurveyedNode* node : nodes()) {
    if (node->index != kNoNode) {
      node->published_ = true;
      snapshot.attributes.push_back(node->attributes_);
    } else if (!node->writable()) {
      for (const SurveyedPort& port : node->ports) {
        if (port.peer != nullptr && port.peer->index != kNoNode) silent.insert({port.peer->guid(), port.peer_port});
      }
    }
  }
  snapshot.tables = tables();
  snapshot.silent_neighbours.assign(silent.begin(), silent.end());
  for (const auto& [place, duplicate] : duplicates) snapshot.duplicates.push_back(duplicate);
}

}  // namespace weft::sm
