#include "exporter/congestion.h"

#include <algorithm>
#include <bitset>
#include <map>
#include <set>

namespace weft::exporter {
namespace {

using ExitSet = std::bitset<256>;

// Shares of a full link's traffic: what must come from waiting ports for it to be a prime suspect, and what must go
// to one host for that host to be the cause.
constexpr double kSuspectShare = 0.3;
constexpr double kDominantShare = 0.7;

class CongestionTracer {
 public:
  CongestionTracer(const Sample& sample, const Tables& tables)
      : sample_(sample), fabric_(*sample.fabric), tables_(tables) {}

  std::vector<CongestionRoot> roots() {
    for (const PortSample& port : sample_.ports) {
      if (waits(port.ref)) unspent_[port.ref] = at(port.ref).transmit;
    }
    if (unspent_.empty()) return {};
    find_slow_adapters();
    // A link that is full and also waits is to blame only if nothing further on is.
    for (const bool waiting : {false, true}) blame_full_links(waiting, kSuspectShare);
    // Whatever still waits behind a full link waits for that one, however little it sends there.
    std::erase_if(unspent_, [&](const auto& entry) { return claimed_.contains(entry.first); });
    blame_full_links(false, 0);
    find_unexplained();
    for (CongestionRoot& root : roots_) sum_up(root);
    std::ranges::stable_sort(roots_, std::greater(), &CongestionRoot::total_wait);
    return std::move(roots_);
  }

 private:
  Activity at(PortRef ref) const {
    const PortSample* port = sample_.find(ref);
    return port != nullptr ? port->activity.value_or(Activity{}) : Activity{};
  }
  PortRef peer(PortRef ref) const { return fabric_.port(ref).peer; }
  bool waits(PortRef ref) const { return peer(ref) && at(ref).wait >= kWaitingShare; }
  bool full(PortRef ref) const { return peer(ref) && at(ref).utilisation >= kFullShare; }
  bool claim(PortRef ref) { return claimed_.insert(ref).second; }

  // For each port of a switch, the exits that the next switch uses for what that port sends.
  const std::vector<ExitSet>& turns_after(NodeIndex from) {
    const auto [found, added] = turns_.try_emplace(from, 256);
    if (!added) return found->second;
    const Node& node = fabric_.node(from);
    for (const PortRef target : fabric_.endpoints()) {
      const Port& endpoint = fabric_.port(target);
      for (int offset = 0; offset < 1 << endpoint.lmc; ++offset) {
        const uint8_t exit = tables_.port(from, endpoint.lid + offset);
        const PortRef next = exit <= node.port_count() ? node.ports[exit].peer : PortRef{};
        if (next && fabric_.is_switch(next.node))
          found->second[exit].set(tables_.port(next.node, endpoint.lid + offset));
      }
    }
    return found->second;
  }

  // The ports whose traffic can leave through `exit`.
  std::vector<PortRef> feeders(PortRef exit) {
    std::vector<PortRef> found;
    if (!fabric_.is_switch(exit.node)) return found;
    for (const Port& entry : fabric_.node(exit.node).external_ports()) {
      const PortRef from = entry.peer;
      if (!from || entry.number == exit.port) continue;
      const bool routed = fabric_.is_switch(from.node) && tables_.rows[from.node] && tables_.rows[exit.node];
      if (!routed || turns_after(from.node)[raw(from.port)][raw(exit.port)]) found.push_back(from);
    }
    return found;
  }

  // Claims as much of the waiting feeders' traffic as `exit` sends, so that no other root is blamed for the same.
  void add_root(Cause cause, PortRef exit, PortRef shown_at) {
    CongestionRoot root{.cause = cause, .port = shown_at, .activity = at(shown_at)};
    claim(exit);
    full_links_before_[shown_at].push_back(exit);
    double wanted = at(exit).transmit;
    for (const PortRef feeder : feeders(exit)) {
      const auto unspent = unspent_.find(feeder);
      if (unspent == unspent_.end() || wanted < 0.05 * at(exit).transmit) continue;
      const double taken = std::min(wanted, unspent->second);
      unspent->second -= taken;
      wanted -= taken;
      if (claim(feeder)) root.victims.push_back(feeder);
    }
    const auto same = std::ranges::find(roots_, shown_at, &CongestionRoot::port);
    if (same == roots_.end()) return roots_.push_back(std::move(root));
    same->victims.insert(same->victims.end(), root.victims.begin(), root.victims.end());
  }

  void find_slow_adapters() {
    for (const auto& [port, traffic] : unspent_) {
      if (!fabric_.is_switch(peer(port).node) && !full(port)) add_root(Cause::SlowAdapter, port, port);
    }
  }

  double unspent_into(PortRef exit) {
    double sum = 0;
    for (const PortRef feeder : feeders(exit)) sum += unspent_.contains(feeder) ? unspent_[feeder] : 0;
    return sum;
  }

  // A full link that nobody waits for is only busy. Those fed most exclusively by waiting ports are blamed first.
  void blame_full_links(bool waiting, double least_share) {
    std::vector<std::pair<double, PortRef>> suspects;
    for (const PortSample& port : sample_.ports) {
      if (!full(port.ref) || waits(port.ref) != waiting || claimed_.contains(port.ref)) continue;
      if (unspent_into(port.ref) == 0) continue;
      double fed = 0;
      for (const PortRef feeder : feeders(port.ref)) fed += at(feeder).transmit;
      suspects.emplace_back(-unspent_into(port.ref) / fed, port.ref);
    }
    std::ranges::sort(suspects);
    for (const auto& [share, exit] : suspects) {
      if (unspent_into(exit) <= least_share * at(exit).transmit) continue;
      const PortRef host_link = sole_destination(exit);
      add_root(host_link ? Cause::Incast : Cause::OverloadedLink, exit, host_link ? host_link : exit);
    }
    for (CongestionRoot& root : roots_) spread(root);
  }

  // Routes to one host merge well before its own link, so an incast first fills a link between switches. It is known
  // by a route on which every link, down to the host's, carries nearly as much.
  PortRef sole_destination(PortRef exit) const {
    if (!fabric_.is_switch(peer(exit).node)) return exit;
    const double traffic = at(exit).transmit;
    const auto carries_it = [&](PortRef port) { return at(port).transmit >= kDominantShare * traffic; };
    for (const PortRef target : fabric_.endpoints()) {
      const Port& host = fabric_.port(target);
      if (fabric_.is_switch(target.node) || !host.peer) continue;
      for (int offset = 0; offset < 1 << host.lmc; ++offset) {
        if (tables_.port(exit.node, host.lid + offset) != raw(exit.port) || at(host.peer).utilisation < kDominantShare)
          continue;
        const Trace route = trace(fabric_, tables_, {exit.node, PortNumber{0}}, host.lid + offset);
        if (route.end == TraceEnd::Arrived && std::ranges::all_of(route.exits, carries_it)) return host.peer;
      }
    }
    return {};
  }

  void spread(CongestionRoot& root) {
    const auto add_feeders = [&](PortRef exit) {
      for (const PortRef feeder : feeders(exit)) {
        if (waits(feeder) && claim(feeder)) root.victims.push_back(feeder);
      }
    };
    add_feeders(root.port);
    for (const PortRef exit : full_links_before_[root.port]) add_feeders(exit);
    for (size_t next = 0; next < root.victims.size(); ++next) add_feeders(root.victims[next]);
  }

  // What is left is reported from its front, the ports that no other waiting port is ahead of; a loop has none.
  void find_unexplained() {
    std::set<PortRef> behind_another;
    for (const auto& [port, traffic] : unspent_) {
      if (claimed_.contains(port)) continue;
      for (const PortRef feeder : feeders(port)) behind_another.insert(feeder);
    }
    for (const bool fronts_only : {true, false}) {
      for (const auto& [port, traffic] : unspent_) {
        if (full(port) || (fronts_only && behind_another.contains(port)) || !claim(port)) continue;
        spread(roots_.emplace_back(CongestionRoot{.cause = Cause::Unexplained, .port = port, .activity = at(port)}));
      }
    }
  }

  void sum_up(CongestionRoot& root) const {
    root.total_wait = root.activity.wait;
    bool faster_sender = false;
    for (const PortRef victim : root.victims) {
      root.total_wait += at(victim).wait;
      if (fabric_.is_switch(victim.node)) continue;
      ++root.senders;
      faster_sender = fabric_.port(victim).rate.data_gbps() > fabric_.port(root.port).rate.data_gbps();
    }
    if (root.cause == Cause::Incast && root.senders == 1 && faster_sender) root.cause = Cause::SlowAdapter;
  }

  const Sample& sample_;
  const Fabric& fabric_;
  const Tables& tables_;
  std::map<PortRef, double> unspent_;  // Each waiting port's traffic that no root accounts for yet.
  std::set<PortRef> claimed_;
  std::map<PortRef, std::vector<PortRef>> full_links_before_;  // By root: where its waiting really starts.
  std::map<NodeIndex, std::vector<ExitSet>> turns_;
  std::vector<CongestionRoot> roots_;
};

}  // namespace

std::string_view to_string(Cause cause) {
  constexpr std::array<std::string_view, 4> kNames{"overloaded_link", "incast", "slow_adapter", "unexplained"};
  return kNames.at(raw(cause));
}

std::vector<CongestionRoot> find_congestion(const Sample& sample, const Tables& tables) {
  return CongestionTracer(sample, tables).roots();
}

}  // namespace weft::exporter
