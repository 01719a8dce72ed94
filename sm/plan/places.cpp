#include "sm/plan/places.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "sm/intent/encoding.h"

namespace weft::sm {
namespace {

// By an order's subject. Each value begins with the order's version, so that it lapses with a new order.
constexpr const char* kPlaceSection = "places";
constexpr std::string_view kCarriedOut = "done";

std::string_view remembered_of(const Ledger& ledger, const PlaceOrder& order) {
  const LedgerSection& section = ledger.section(kPlaceSection);
  const auto found = section.find(order.subject);
  const std::string version = fmt::format("{} ", order.version);
  if (found == section.end() || !found->second.starts_with(version)) return {};
  return std::string_view(found->second).substr(version.size());
}

void remember_of(Ledger& ledger, const std::string& subject, uint64_t version, std::string_view text) {
  ledger.put(kPlaceSection, subject, fmt::format("{} {}", version, text));
}

std::vector<LocatedOrder> locate_each(const std::vector<PlaceOrder>& orders, const Fabric& fabric,
                                      const Ledger& ledger) {
  std::vector<LocatedOrder> located;
  for (const PlaceOrder& order : orders) {
    const std::string_view remembered = remembered_of(ledger, order);
    if (remembered == kCarriedOut) continue;
    const Place last = remembered.empty() ? order.place : decode_place(remembered).value_or(order.place);
    const PortRef port = last.find(fabric);
    const Place now = port ? last.updated(fabric, port) : last;
    located.push_back({order.subject, order.version, now, port, now != last});
  }
  return located;
}

bool some_host_sends_through(const Fabric& fabric, const Tables& tables, const std::set<NodeIndex>& leaves,
                             PortRef exit, Lid to) {
  return leaves.contains(exit.node) || std::ranges::any_of(leaves, [&](NodeIndex leaf) {
           const Trace path = trace(fabric, tables, {leaf, PortNumber{0}}, to);
           return std::ranges::find(path.exits, exit) != path.exits.end();
         });
}

}  // namespace

Places Places::locate(const Intent& intent, const Fabric& fabric, const Ledger& ledger) {
  return {locate_each(intent.drains, fabric, ledger), locate_each(intent.disabled, fabric, ledger),
          locate_each(intent.enabled, fabric, ledger), locate_each(intent.quarantined, fabric, ledger)};
}

void Places::remember(Ledger& ledger) const {
  for (const std::vector<LocatedOrder>* orders : {&drains, &disabled}) {
    for (const LocatedOrder& order : *orders) {
      if (order.moved) remember_of(ledger, order.subject, order.version, encode_place(order.place));
    }
  }
}

void note_carried_out(Ledger& ledger, const LocatedOrder& order) {
  remember_of(ledger, order.subject, order.version, kCarriedOut);
}

void note_switched_off(OrderBook& book, Ledger& ledger, const LocatedOrder& order) {
  book.reaffirm(order.subject);
  remember_of(ledger, order.subject, book.find(order.subject)->version(), encode_place(order.place));
}

std::vector<PortRef> cables_at(const Fabric& fabric, const std::vector<LocatedOrder>& orders) {
  std::vector<PortRef> cables;
  for (const LocatedOrder& order : orders) {
    if (!order.port) continue;
    for (const Port& port : fabric.node(order.port.node).external_ports()) {
      const bool named = order.port.port == PortNumber{0} || order.port.port == port.number;
      if (named && fabric.is_switch(port.peer.node)) cables.push_back({order.port.node, port.number});
    }
  }
  return cables;
}

std::vector<std::string> silent_switches(const Fabric& fabric) {
  std::vector<std::string> names;
  for (NodeIndex at = 0; at < fabric.switch_count(); ++at) {
    if (!fabric.node(at).answering) names.push_back(fabric.name(at));
  }
  return names;
}

bool carries_host_traffic(const Fabric& fabric, const Tables& tables, PortRef place) {
  std::vector<PortRef> exits;
  for (const PortRef cable : cables_at(fabric, {LocatedOrder{.port = place}})) {
    exits.push_back(fabric.port(cable).peer);
    if (place.port != PortNumber{0}) exits.push_back(cable);
  }
  std::set<NodeIndex> leaves;
  std::vector<Lid> lids;
  for (const PortRef host : std::span(fabric.endpoints()).subspan(fabric.switch_count())) {
    const Port& port = fabric.port(host);
    if (port.lid == kNoLid || !fabric.is_switch(port.peer.node) || fabric.node(host.node).is_aggregation_node())
      continue;
    leaves.insert(port.peer.node);
    for (int offset = 0; offset < 1 << port.lmc; ++offset) lids.push_back(port.lid + offset);
  }
  return std::ranges::any_of(exits, [&](PortRef exit) {
    return std::ranges::any_of(lids, [&](Lid lid) {
      return tables.port(exit.node, lid) == raw(exit.port) &&
             some_host_sends_through(fabric, tables, leaves, exit, lid);
    });
  });
}

}  // namespace weft::sm
