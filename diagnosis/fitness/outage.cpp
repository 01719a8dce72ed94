#include "diagnosis/fitness/outage.h"

#include <algorithm>

#include "fabric/tiers.h"
#include "routing/connectivity.h"

namespace weft::diagnosis {
namespace {

class OutageScales {
 public:
  OutageScales(const sm::Stocktaking& stock, const std::vector<NodeIndex>& nodes)
      : stock_(stock),
        expected_(stock.expected()),
        fabric_(*stock.snapshot().fabric),
        work_(nodes.begin(), nodes.end()) {
    for (const PortRef cable : stock.snapshot().problem.avoided_links)
      avoided_.insert({cable, fabric_.port(cable).peer});
    // A drain that has just been ordered is in no snapshot yet, but its window is.
    for (NodeIndex index = 0; index < expected_.switch_count(); ++index) {
      if (stock.under_maintenance(index) && !work_.contains(index) && stock.live(index) != kNoNode)
        away_.switches.push_back(stock.live(index));
    }
    for (const PortKey key : stock.snapshot().drained) {
      const PortRef port = fabric_.find(key);
      const NodeIndex known = expected_.find_node(key.node);
      if (!port || work_.contains(known)) continue;
      raw(key.port) == 0 ? away_.switches.push_back(port.node) : away_.links.push_back(port);
    }
  }

  Outage weigh() {
    weigh_uplinks();
    weigh_hosts();
    for (const NodeIndex index : work_) {
      if (expected_.is_switch(index)) outage_.drains[index] = drains_for(index);
    }
    return std::move(outage_);
  }

 private:
  bool is_out(NodeIndex node) const { return work_.contains(node) || stock_.under_maintenance(node); }

  bool carries(PortRef cable) const {
    const PortRef port = stock_.live(cable);
    return port && fabric_.port(port).peer && fabric_.port(port).state == PortState::Active &&
           !avoided_.contains(port) && !is_out(cable.node) && !is_out(expected_.port(cable).peer.node);
  }

  /// A cable that is not there is taken to be as fast as the mean of those that are.
  double share_left(NodeIndex at, const Tiers& tiers, bool upwards) const {
    double left = 0, present = 0;
    int cables = 0, rated = 0;
    for (const Port& port : expected_.node(at).external_ports()) {
      if (!expected_.is_switch(port.peer.node) || port.peer.node == at) continue;
      const int rise = tiers.tier[port.peer.node] - tiers.tier[at];
      if (upwards ? rise <= 0 : rise < 0) continue;
      ++cables;
      const PortRef live = stock_.live(PortRef{at, port.number});
      if (!live || !fabric_.port(live).peer) continue;
      const double rate = std::max(1.0, fabric_.port(live).rate.data_gbps());
      ++rated;
      present += rate;
      if (carries({at, port.number})) left += rate;
    }
    return rated == 0 ? 0 : left * rated / (present * cables);
  }

  void weigh_uplinks() {
    if (work_.empty() || !expected_.is_switch(*work_.begin())) return;
    const Tiers tiers = Tiers::of(stock_.inventory().expected, stock_.snapshot().routing.roots);
    for (const NodeIndex index : work_) {
      if (!expected_.is_switch(index)) break;
      if (stock_.live(index) == kNoNode) continue;
      for (const auto& [neighbour, cables] : tiers.cables[index]) {
        if (tiers.tier[neighbour] > tiers.tier[index] || is_out(neighbour) || stock_.live(neighbour) == kNoNode)
          continue;
        const double share = share_left(neighbour, tiers, tiers.tier[neighbour] < tiers.tier[index]);
        if (outage_.uplinks_left && share >= *outage_.uplinks_left) continue;
        outage_.uplinks_left = share;
        outage_.weakest_switch = expected_.name(neighbour);
      }
    }
  }

  std::set<PortRef> stranded(const routing::Removal& removal) const {
    const std::vector<PortRef> hosts = routing::cut_off_by(fabric_, removal).hosts;
    return {hosts.begin(), hosts.end()};
  }

  void weigh_hosts() {
    routing::Removal removal = away_;
    for (const NodeIndex index : work_) {
      if (expected_.is_switch(index) && stock_.live(index) != kNoNode) removal.switches.push_back(stock_.live(index));
    }
    const std::set<PortRef> before = stranded(away_);
    stranded_ = stranded(removal);
    size_t all = 0, left = 0, taken = 0;
    std::set<std::string> losing, keeping;
    for (const PortRef rail : std::span(expected_.endpoints()).subspan(expected_.switch_count())) {
      const PortRef port = stock_.live(rail);
      const bool cabled = port && fabric_.port(port).peer;
      const bool lost = work_.contains(rail.node) || work_.contains(expected_.port(rail).peer.node) ||
                        (cabled && stranded_.contains(port) && !before.contains(port));
      ++all;
      if (lost) {
        taken += cabled ? 1 : 0;
        losing.insert(stock_.owner(rail.node));
        outage_.cuts_off_manager |= port && port == fabric_.origin();
      } else if (cabled && !stranded_.contains(port) && !is_out(rail.node)) {
        ++left;
        keeping.insert(stock_.owner(rail.node));
      }
    }
    outage_.cuts_off_manager |= std::ranges::count(removal.switches, fabric_.origin().node) != 0;
    if (taken > 0) outage_.host_ports_left = static_cast<double>(left) / static_cast<double>(all);
    for (const std::string& host : losing)
      (keeping.contains(host) ? outage_.weakened : outage_.cut_off).push_back(host);
  }

  /// Whether hosts that stay in service send to each other through the switch.
  bool carries_transit(NodeIndex at) const {
    const Tables& tables = stock_.snapshot().tables;
    std::set<NodeIndex> leaves;
    std::vector<Lid> through;
    for (const PortRef host : std::span(fabric_.endpoints()).subspan(fabric_.switch_count())) {
      const Port& port = fabric_.port(host);
      if (stranded_.contains(host) || !fabric_.is_switch(port.peer.node) ||
          fabric_.node(host.node).is_aggregation_node())
        continue;
      leaves.insert(port.peer.node);
      const auto brings_it = [&](const Port& cable) {
        return fabric_.is_switch(cable.peer.node) && tables.port(cable.peer.node, port.lid) == raw(cable.peer.port);
      };
      if (std::ranges::any_of(fabric_.node(at).external_ports(), brings_it)) through.push_back(port.lid);
    }
    return std::ranges::any_of(through, [&](Lid lid) {
      return std::ranges::any_of(leaves, [&](NodeIndex leaf) {
        return std::ranges::count(trace(fabric_, tables, {leaf, PortNumber{0}}, lid).exits, at, &PortRef::node) != 0;
      });
    });
  }

  /// Adds it to what is away, unless that would strand a host.
  template <class Part>
  bool can_spare(std::vector<Part>& parts, Part part) {
    const size_t before = stranded(away_).size();
    parts.push_back(part);
    if (stranded(away_).size() == before) return true;
    parts.pop_back();
    return false;
  }

  std::vector<sm::Place> drains_for(NodeIndex index) {
    const NodeIndex at = stock_.live(index);
    const auto leads_to_host = [&](const Port& port) { return port.peer && !expected_.is_switch(port.peer.node); };
    const bool has_hosts = std::ranges::any_of(expected_.node(index).ports, leads_to_host);
    // The inventory knows all its cables, by which a spare is recognised.
    if (!has_hosts) {
      if (at == kNoNode || can_spare(away_.switches, at)) return {sm::Place::of(expected_, {index})};
      // With a drain of its own, it would rank with the other drained switches, and traffic would return to those.
      outage_.indispensable.insert(index);
      return {};
    }
    // Its hosts need a way in, but nothing passes through a switch that has only one.
    std::vector<sm::Place> cables;
    if (at == kNoNode || !carries_transit(at)) return cables;
    for (const Port& port : fabric_.node(at).external_ports()) {
      const PortRef cable{at, port.number};
      if (fabric_.is_switch(port.peer.node) && can_spare(away_.links, cable))
        cables.push_back(sm::Place::of(fabric_, cable));
    }
    return cables;
  }

  const sm::Stocktaking& stock_;
  const Fabric& expected_;
  const Fabric& fabric_;
  const std::set<NodeIndex> work_;
  // These three are of the live fabric.
  std::set<PortRef> avoided_;
  routing::Removal away_;
  std::set<PortRef> stranded_;
  Outage outage_;
};

}  // namespace

Outage weigh_outage(const sm::Stocktaking& stock, const std::vector<NodeIndex>& nodes) {
  return OutageScales(stock, nodes).weigh();
}

}  // namespace weft::diagnosis
