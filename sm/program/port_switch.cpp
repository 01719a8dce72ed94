#include "sm/program/port_switch.h"

#include <fmt/format.h>

#include <algorithm>

#include "mad/fields.h"

namespace weft::sm {

Write physical_state_write(const SurveyedNode& node, PortNumber port, uint32_t state) {
  Write write{
      .attribute = mad::attribute::kPortInfo, .modifier = raw(port), .data = mad::neutral_port_info(node.info(port))};
  mad::keep_enabled_rates(write.data);
  mad::set(write.data, IB_PORT_PHYS_STATE_F, state);
  // If the Set comes in by the very cable, the reply dies with it, and a repeat could never arrive.
  if (node.entry == port && node.port(port).peer != nullptr) {
    write.retries = 0;
    write.kills_its_reply = true;
  }
  return write;
}

Task PortSwitch::apply(const Plan& plan, bool rerouting) {
  for (const LocatedOrder& order : plan.places.disabled) {
    if (!order.port) continue;
    const Port& port = plan.fabric().port(order.port);
    if (rerouting && port.state == PortState::Active && plan.fabric().is_switch(port.peer.node)) {
      missing_.push_back(
          {Unapplied::Part::Place, order.subject, order.place.words() + " waits for its traffic to leave"});
    } else {
      settle(order, true);
    }
  }
  for (const LocatedOrder& order : plan.places.enabled) {
    const bool overruled = std::ranges::count(plan.places.disabled, order.port, &LocatedOrder::port) != 0;
    if (order.port && (overruled || settle(order, false))) note_carried_out(ledger_, order);
  }
  mad::Batch& batch = batch_;
  co_await batch;
}

bool PortSwitch::settle(const LocatedOrder& order, bool disabled) {
  const PortKey key = order.place.port;
  const SurveyedNode& node = *survey_.find(key.node);
  const SurveyedPort& port = node.port(key.port);
  const bool known = node.info_known(key.port);
  if (known && node.model.port(key.port).disabled == disabled && node.model.answering) return true;
  const auto lack = [&](std::string_view why) {
    missing_.push_back({Unapplied::Part::Place, order.subject, fmt::format("{} {}", survey_.name(key), why)});
    return false;
  };
  if (disabled && port.peer == survey_.root() && port.peer_port == survey_.own_port().port) {
    return lack("stays on, since it is this manager's own link");
  }
  if (!known || !node.writable() || port.refuses_state) return lack("does not answer, or refuses the change");

  Write write =
      physical_state_write(node, key.port, disabled ? mad::physical_state::kDisabled : mad::physical_state::kPolling);
  write.accept = [disabled](const mad::Reply& reply) {
    return reply.ok() && (mad::get(reply.data, IB_PORT_PHYS_STATE_F) == mad::physical_state::kDisabled) == disabled;
  };
  if (disabled) switching_off_(order);
  writer_.write(batch_, key, std::move(write));
  writer_.read_back_cable(key);
  wrote_ = true;
  return lack("has not acknowledged the change");
}

}  // namespace weft::sm
