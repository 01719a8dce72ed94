#include "sm/master/place_orders.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/words.h"
#include "fabric/host_words.h"
#include "routing/connectivity.h"
#include "sm/intent/encoding.h"
#include "sm/model/inventory.h"

namespace weft::sm {
namespace {

PortRef find_in_subnet(const Fabric& fabric, PortKey key) {
  const PortRef found = fabric.find(key);
  if (!found) throw Error(to_string(key) + " is not in the subnet; see `weft nodes` and `weft links`");
  return found;
}

/// Two managers may each have ordered the same place, under two subjects.
std::vector<const LocatedOrder*> orders_at(const std::vector<LocatedOrder>& orders, PortKey key) {
  std::vector<const LocatedOrder*> found;
  for (const LocatedOrder& order : orders) {
    if (order.place.port == key || order.place.far == key) found.push_back(&order);
  }
  return found;
}

/// Leaves out an order whose cable has been moved from its place to somewhere else.
std::vector<const LocatedOrder*> orders_still_at(const Fabric& fabric, const std::vector<LocatedOrder>& orders,
                                                 PortKey key) {
  std::vector<const LocatedOrder*> found = orders_at(orders, key);
  const PortRef named = fabric.find(key);
  const PortRef peer = named ? fabric.port(named).peer : PortRef{};
  std::erase_if(found, [&](const LocatedOrder* order) { return peer && order->port != named && order->port != peer; });
  return found;
}

bool is_for_maintenance(const LocatedOrder* order) { return order->subject.starts_with(kMaintenanceDrainSubject); }

std::string port_name(const Place& place) { return fmt::format("{}:{}", place.name, raw(place.port.port)); }

}  // namespace

WaitingOrder PlaceOrders::drain(PortKey key) {
  PortRef target = find_in_subnet(fabric_, key);
  const std::string name = Place::of(fabric_, target).words();
  routing::Removal removal{cables_at(fabric_, places_.drains)};
  const routing::CutOff already = routing::cut_off_by(fabric_, removal);
  if (key.port != PortNumber{0}) {
    if (!fabric_.port(target).peer) throw Error(name + " has no cable, so there is nothing to drain");
    target = std::min(target, fabric_.port(target).peer);
    removal.links.push_back(target);
  } else if (fabric_.is_switch(target.node)) {
    removal.switches.push_back(target.node);
  } else {
    throw Error(name + " is not a switch. Only switches and the cables between them can be drained");
  }
  std::vector<PortRef> lost = routing::cut_off_by(fabric_, removal).hosts;
  std::erase_if(lost, [&](PortRef host) { return std::ranges::find(already.hosts, host) != already.hosts.end(); });
  if (!lost.empty()) {
    throw Error(
        fmt::format("draining {} would cut off {}. Undrain another way to them, or move their work "
                    "elsewhere and use `weft maintenance begin`",
                    name, describe_host_ports(fabric_, lost)));
  }
  auto earlier = orders_still_at(fabric_, places_.drains, fabric_.key(target));
  // This drain must outlast the maintenance.
  std::erase_if(earlier, is_for_maintenance);
  return give(earlier.empty() ? new_subject(kDrainSubject, target) : earlier[0]->subject, true,
              Place::of(fabric_, target), "drain", "drained " + name);
}

WaitingOrder PlaceOrders::undrain(PortKey key) {
  auto drains = orders_at(places_.drains, key);
  if (!drains.empty() && std::ranges::all_of(drains, is_for_maintenance))
    throw Error(drains[0]->place.words() + " is drained for maintenance, which `weft maintenance end` ends");
  const bool work_goes_on = std::erase_if(drains, is_for_maintenance) != 0;
  if (drains.empty()) {
    const PortRef target = fabric_.find(key);
    throw Error((target ? Place::of(fabric_, target).words() : to_string(key)) +
                " is not drained; `weft status` lists what is");
  }
  WaitingOrder waiting;
  for (const LocatedOrder* order : drains) {
    const std::string name = order->place.words();
    waiting = give(order->subject, false, order->place, "undrain",
                   work_goes_on ? name + " stays drained only until its maintenance ends" : "undrained " + name);
  }
  return waiting;
}

WaitingOrder PlaceOrders::disable(PortKey key) {
  const auto earlier = orders_still_at(fabric_, places_.disabled, key);
  if (!earlier.empty()) {
    const Place& place = earlier[0]->place;
    const bool off = earlier[0]->port && fabric_.port(earlier[0]->port).disabled;
    return give(earlier[0]->subject, true, place, "disable",
                off ? port_name(place) + " was already disabled" : "disabled " + port_name(place));
  }
  const PortRef target = switch_port_for(key);
  check_manager_keeps_reach(target);
  const std::string name = fabric_.name(target);
  return give(new_subject(kDisableSubject, target), true, Place::of(fabric_, target), "disable",
              fabric_.port(target).disabled ? name + " was already disabled" : "disabled " + name);
}

WaitingOrder PlaceOrders::enable(PortKey key) {
  WaitingOrder waiting;
  for (const LocatedOrder* order : orders_at(places_.disabled, key)) {
    waiting = give(order->subject, false, order->place, "enable", "enabled " + port_name(order->place));
  }
  if (!waiting.subject.empty()) return waiting;
  // Another tool may have disabled it.
  const PortRef target = switch_port_for(key);
  const std::string name = fabric_.name(target);
  return give(new_subject(kDisableSubject, target), false, Place::of(fabric_, target), "enable",
              fabric_.port(target).disabled ? "enabled " + name : name + " was already enabled");
}

PortKey PlaceOrders::port_to_reset(PortKey key) const {
  const auto disabled = orders_still_at(fabric_, places_.disabled, key);
  if (!disabled.empty()) throw Error(port_name(disabled[0]->place) + " is disabled; use `weft port enable`");
  const PortRef target = switch_port_for(key);
  if (fabric_.port(target).disabled) throw Error(fabric_.name(target) + " is disabled; use `weft port enable`");
  check_manager_keeps_reach(target);
  return fabric_.key(target);
}

/// An adapter's port could not be reached to enable it again, so its switch's is used.
PortRef PlaceOrders::switch_port_for(PortKey key) const {
  PortRef target = find_in_subnet(fabric_, key);
  if (!fabric_.is_switch(target.node) && fabric_.port(target).peer) target = fabric_.port(target).peer;
  if (!fabric_.is_switch(target.node) || target.port == PortNumber{0}) {
    throw Error(fabric_.name(target) + " is not a switch's external port; name one as SWITCH:PORT");
  }
  return target;
}

void PlaceOrders::check_manager_keeps_reach(PortRef port) const {
  const PortRef far = fabric_.port(port).peer;
  if (!far) return;
  routing::Removal removal{cables_at(fabric_, places_.disabled)};
  removal.links.push_back(port);
  const routing::CutOff beyond = routing::cut_off_by(fabric_, removal, fabric_.origin());
  const std::vector<PortRef> smaller_side = routing::cut_off_by(fabric_, removal).hosts;
  if (far == fabric_.origin() || std::ranges::find(smaller_side, fabric_.origin()) != smaller_side.end()) {
    throw Error(Place::of(fabric_, port).words() +
                " is this manager's only way to the subnet. Hand over to a standby first: `weft handover`");
  }
  if (std::ranges::find(beyond.switches, port.node) != beyond.switches.end()) {
    throw Error(fmt::format("{} could not be reached afterwards. Use the other end, {}", fabric_.name(port.node),
                            fabric_.name(far)));
  }
}

/// A switch that has moved has left the order in its name behind, with its old place.
std::string PlaceOrders::new_subject(std::string_view kind, PortRef port) const {
  std::string subject = std::string(kind) + to_string(fabric_.key(port));
  while (book_.find(subject) != nullptr && book_.find(subject)->standing) subject += '+';
  return subject;
}

WaitingOrder PlaceOrders::give(const std::string& subject, bool standing, const Place& place, std::string_view verb,
                               std::string outcome) {
  book_.give(subject, {.standing = standing,
                       .words = fmt::format("{} {}", verb, place.words()),
                       .by = by_,
                       .content = encode_place(place)});
  return {WaitingOrder::Kind::Place, subject, std::move(outcome), by_};
}

}  // namespace weft::sm
