#include "sm/sweep/link_watch.h"

namespace weft::sm {

bool LinkWatch::in_service(PortKey port) const {
  const SurveyedNode* node = survey_.find(port.node);
  if (node == nullptr || raw(port.port) >= node->ports.size()) return false;
  const SurveyedNode* far = node->port(port.port).peer;
  return far != nullptr && far->is_switch() && node->model.port(port.port).state == PortState::Active;
}

void LinkWatch::look_at(Guid guid) {
  const SurveyedNode* node = survey_.find(guid);
  if (node == nullptr || !node->is_switch() || !node->model.answering) return;
  for (const Port& each : node->model.external_ports()) read({guid, each.number});
  // The dead cable may be the very one by which the switch is asked. Only its other end can tell of that.
  const SurveyedPort& entry = node->port(node->entry);
  if (entry.peer != nullptr && entry.peer->is_switch() && entry.peer->model.answering)
    read({entry.peer->guid(), entry.peer_port});
}

void LinkWatch::look_along_path_to(Guid guid) {
  const SurveyedNode* goal = survey_.find(guid);
  if (goal == nullptr) return;
  for (const auto& [node, exit] : survey_.exits_to(*goal)) {
    if (node->is_switch() && node->model.answering) read({node->guid(), exit});
  }
}

void LinkWatch::read(PortKey port) {
  if (!in_service(port) || !queued_.insert(port).second) return;
  batch_.add_each(port.node, [this, port, sent = false](mad::Request& request) mutable {
    if (std::exchange(sent, true)) return false;
    queued_.erase(port);
    if (!in_service(port)) return false;
    const SurveyedNode& asked = *survey_.find(port.node);
    survey_.reach(asked, port.port, request);
    request.attribute = mad::attribute::kPortInfo;
    request.modifier = asked.port_info_modifier(port.port);
    request.retries = 0;  // The sweep reads the port too, and the path may lead over the dead cable.
    request.on_reply = [this, port](const mad::Reply& reply) {
      const auto state = reply.ok() ? mad::port_state(reply.attribute()) : std::nullopt;
      if (!state || state == PortState::Active || !in_service(port)) return;
      news_[port] = reply.attribute();
      found_();
    };
    return true;
  });
}

}  // namespace weft::sm
