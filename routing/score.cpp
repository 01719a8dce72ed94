#include "routing/score.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "routing/workers.h"

namespace weft::routing {
namespace scoring {
namespace {

constexpr size_t kListedLinks = 10;
constexpr int kTrials = 200;

struct Host {
  PortRef own, at;
  Lid lid = kNoLid;
  double gbps = 0;
};

/// Host pairs on each port of each switch, those that lead to hosts included.
struct Traffic {
  std::vector<int64_t> pairs;
  int64_t routed = 0, broken = 0, hops = 0;
  int max_hops = 0;
};

/// The switches' ports, numbered through, and the hosts in the order of their names.
struct Network {
  Network(const Fabric& fabric, const Tables& tables) : fabric(fabric), tables(tables) {
    for (NodeIndex index = 0; index < fabric.switch_count(); ++index) {
      first.push_back(static_cast<uint32_t>(exits.size()));
      for (const Port& port : fabric.node(index).ports) add_port({index, port.number}, port);
    }
    first.push_back(static_cast<uint32_t>(exits.size()));
    std::ranges::stable_sort(
        hosts, {}, [&](const Host& host) { return std::string_view(fabric.node(host.own.node).description); });
    // A link of unknown rate is taken to be as fast as the fastest.
    const double fastest = gbps.empty() ? 0 : std::ranges::max(gbps);
    rates_known = fastest > 0;
    std::ranges::replace(gbps, 0.0, rates_known ? fastest : 1);
    for (Host& host : hosts) host.gbps = gbps[index_of(host.at)];
  }

  void add_port(PortRef here, const Port& port) {
    exits.push_back(here);
    gbps.push_back(port.rate.data_gbps());
    next.push_back(fabric.is_switch(port.peer.node) ? port.peer.node : kNoNode);
    if (!port.peer || fabric.is_switch(port.peer.node) || fabric.node(port.peer.node).is_aggregation_node()) return;
    if (const Lid lid = fabric.port(port.peer).lid; is_unicast(lid)) hosts.push_back({port.peer, here, lid});
  }

  uint32_t index_of(PortRef port) const { return first[port.node] + raw(port.port); }

  /// Port 0, which leads nowhere, stands for a missing or impossible entry.
  uint32_t exit(NodeIndex at, Lid to) const {
    const uint32_t index = first[at] + tables.port(at, to);
    return index < first[at + 1] ? index : first[at];
  }

  /// Appends the exits between switches. False, with nothing appended, if the route is broken.
  bool follow(NodeIndex at, const Host& to, std::vector<uint32_t>& path) const {
    const size_t start = path.size();
    while (at != kNoNode && path.size() - start < fabric.switch_count()) {
      const uint32_t taken = exit(at, to.lid);
      if (taken == index_of(to.at)) return true;
      path.push_back(taken);
      at = next[taken];
    }
    path.resize(start);
    return false;
  }

  const Fabric& fabric;
  const Tables& tables;
  std::vector<uint32_t> first;
  std::vector<PortRef> exits;
  std::vector<NodeIndex> next;
  std::vector<double> gbps;
  std::vector<Host> hosts;
  bool rates_known = false;
};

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

/// No routing can beat an even spread of each switch's own hosts over its links.
int64_t load_bound(const Network& network) {
  const std::vector<int64_t> hosts = count_by_switch(network, network.hosts);
  std::vector<bool> seen(hosts.size());
  int64_t bound = 0;
  for (NodeIndex start = 0; start < hosts.size(); ++start) {
    if (seen[start]) continue;
    seen[start] = true;
    std::vector<NodeIndex> piece{start};
    std::vector<int64_t> links;
    int64_t in_piece = 0;
    for (size_t i = 0; i < piece.size(); ++i) {
      in_piece += hosts[piece[i]];
      links.push_back(0);
      for (uint32_t exit = network.first[piece[i]]; exit < network.first[piece[i] + 1]; ++exit) {
        const NodeIndex next = network.next[exit];
        if (next == kNoNode) continue;
        ++links.back();
        if (!seen[next]) piece.push_back(next);
        seen[next] = true;
      }
    }
    for (size_t i = 0; i < piece.size(); ++i) {
      const int64_t own = hosts[piece[i]];
      if (links[i] > 0) bound = std::max(bound, (own * (in_piece - own) + links[i] - 1) / links[i]);
    }
  }
  return bound;
}

LoadScore score_load(const Network& network, const Workers& workers) {
  const Traffic traffic = count_traffic(network, network.hosts, network.hosts, true, workers);
  LoadScore score{.hosts = std::ssize(network.hosts),
                  .broken_pairs = traffic.broken,
                  .load_bound = load_bound(network),
                  .max_hops = traffic.max_hops};
  if (traffic.routed == 0) return score;
  score.mean_hops = static_cast<double>(traffic.hops) / static_cast<double>(traffic.routed);

  double own_links = 0, all_links = 0;
  for (uint32_t exit = 0; exit < traffic.pairs.size(); ++exit) {
    const double time = static_cast<double>(traffic.pairs[exit]) / network.gbps[exit];
    all_links = std::max(all_links, time);
    if (network.next[exit] == kNoNode) {
      own_links = std::max(own_links, time);
    } else if (traffic.pairs[exit] > 0) {
      score.busiest_links.push_back({network.exits[exit], traffic.pairs[exit]});
    }
  }
  score.all_to_all_bandwidth = own_links / all_links;
  std::ranges::stable_sort(score.busiest_links, std::greater(), &LinkLoad::pairs);
  score.busiest_links.resize(std::min(score.busiest_links.size(), kListedLinks));
  if (!score.busiest_links.empty()) score.max_link_load = score.busiest_links.front().pairs;
  return score;
}

/// Host i sends to host partner[i], and each link is shared equally by its flows.
double mean_share(const Network& network, std::span<const uint32_t> partner) {
  std::vector<uint32_t> paths, ends, flows(network.exits.size());
  std::vector<bool> routed;
  for (size_t i = 0; i < partner.size(); ++i) {
    routed.push_back(network.follow(network.hosts[i].at.node, network.hosts[partner[i]], paths));
    ends.push_back(static_cast<uint32_t>(paths.size()));
  }
  for (const uint32_t exit : paths) ++flows[exit];
  double sum = 0;
  for (size_t i = 0, step = 0; i < partner.size(); ++i) {
    const double line = std::min(network.hosts[i].gbps, network.hosts[partner[i]].gbps);
    double gbps = routed[i] ? line : 0;
    for (; step < ends[i]; ++step) gbps = std::min(gbps, network.gbps[paths[step]] / flows[paths[step]]);
    sum += gbps / line;
  }
  return sum / static_cast<double>(partner.size());
}

/// The mean over kTrials patterns, which `draw` makes by permuting the hosts' indices.
template <class Draw>
double mean_bandwidth(const Network& network, const Workers& workers, Draw draw) {
  std::vector<std::vector<uint32_t>> patterns(kTrials, std::vector<uint32_t>(network.hosts.size()));
  for (std::vector<uint32_t>& pattern : patterns) {
    std::iota(pattern.begin(), pattern.end(), 0);
    draw(pattern);
  }
  std::vector<double> shares(kTrials);
  workers.run(kTrials, [&](size_t trial, size_t) { shares[trial] = mean_share(network, patterns[trial]); });
  return std::accumulate(shares.begin(), shares.end(), 0.0) / kTrials;
}

std::vector<std::vector<uint32_t>> find_rails(const Network& network) {
  using Adapter = std::pair<std::string_view, PortNumber>;
  std::map<std::string_view, std::map<Adapter, uint32_t>> servers;
  for (uint32_t i = 0; i < network.hosts.size(); ++i) {
    const PortRef own = network.hosts[i].own;
    const std::string_view description = network.fabric.node(own.node).description;
    const size_t blank = description.find(' ');
    if (blank != std::string_view::npos)
      servers[description.substr(0, blank)][{description.substr(blank), own.port}] = i;
  }
  std::map<Adapter, std::vector<uint32_t>> by_adapter;
  for (const auto& [name, adapters] : servers) {
    if (adapters.size() < 2) continue;
    for (const auto& [adapter, host] : adapters) by_adapter[adapter].push_back(host);
  }
  std::vector<std::vector<uint32_t>> rails;
  for (auto& [adapter, hosts] : by_adapter) {
    if (hosts.size() > 1) rails.push_back(std::move(hosts));
  }
  return rails;
}

void score_rails(const Network& network, const Workers& workers, Score& score) {
  std::vector<std::vector<uint32_t>> rails = find_rails(network);
  if (rails.size() < 2) return;
  std::mt19937 random(1);
  const double with_idle = mean_bandwidth(network, workers, [&](std::vector<uint32_t>& partner) {
    for (std::vector<uint32_t>& rail : rails) {
      std::ranges::shuffle(rail, random);
      for (size_t i = 0; i < rail.size(); ++i) partner[rail[i]] = rail[(i + 1) % rail.size()];
    }
  });
  // A host on no rail sent to itself, at a share of 1.
  double on_rails = 0;
  for (const std::vector<uint32_t>& rail : rails) on_rails += static_cast<double>(rail.size());
  score.rails = static_cast<int>(rails.size());
  score.rail_bandwidth = 1 - (1 - with_idle) * static_cast<double>(network.hosts.size()) / on_rails;
}

void score_permutations(const Network& network, const Workers& workers, Score& score) {
  // Both kinds draw in turn from one stream, as bench/tools/routejudge.cpp does, so that the two agree.
  for (const bool shuffled : {false, true}) {
    std::mt19937 random(1);
    std::vector<uint32_t> other(network.hosts.size());
    (shuffled ? score.random_bandwidth : score.shift_bandwidth) =
        mean_bandwidth(network, workers, [&](std::vector<uint32_t>& partner) {
          const size_t shift = partner.size() > 1 ? 1 + random() % (partner.size() - 1) : 0;
          std::ranges::rotate(partner, partner.begin() + static_cast<ptrdiff_t>(shift));
          std::ranges::shuffle(shuffled ? partner : other, random);
        });
  }
}

std::vector<Host> hosts_with_role(const Network& network, const Roles& roles, Role role) {
  std::vector<Host> hosts = network.hosts;
  std::erase_if(hosts, [&](const Host& host) {
    const Node& node = network.fabric.node(host.own.node);
    return roles.of(node.description, node.guid, network.fabric.port(host.own).guid) != role;
  });
  if (hosts.empty()) {
    throw Error(fmt::format("no host has the {} role; give the hosts by name pattern or GUID", to_string(role)));
  }
  return hosts;
}

}  // namespace
}  // namespace scoring

LoadScore score_load(const Fabric& fabric, const Tables& tables, int threads) {
  return scoring::score_load(scoring::Network(fabric, tables), Workers(threads));
}

Score score(const Fabric& fabric, const Tables& tables, int threads) {
  const scoring::Network network(fabric, tables);
  const Workers workers(threads);
  Score score{scoring::score_load(network, workers)};
  if (network.hosts.empty()) return score;
  scoring::score_permutations(network, workers, score);
  scoring::score_rails(network, workers, score);
  return score;
}

Checkpoint score_checkpoint(const Fabric& fabric, const Tables& tables, const Roles& roles, double bytes, int threads) {
  const scoring::Network network(fabric, tables);
  const auto writers = scoring::hosts_with_role(network, roles, Role::Compute);
  const auto stores = scoring::hosts_with_role(network, roles, Role::Storage);
  if (!network.rates_known) throw Error("the fabric gives no link rates, so a checkpoint cannot be timed");
  const auto traffic = scoring::count_traffic(network, writers, stores, false, Workers(threads));
  if (traffic.broken > 0)
    throw Error(fmt::format("{} pairs of a compute host and a storage host have no route", traffic.broken));

  Checkpoint checkpoint{.compute_hosts = std::ssize(writers), .storage_hosts = std::ssize(stores)};
  std::vector<LimitingLink>& links = checkpoint.limiting_links;
  const auto add = [&](PortRef exit, int64_t pairs, double gbps, bool between_switches) {
    const double carried = bytes * static_cast<double>(pairs) / static_cast<double>(traffic.routed);
    links.push_back({exit, carried, carried * 8 / (gbps * 1e9)});
    checkpoint.seconds = std::max(checkpoint.seconds, links.back().seconds);
    if (!between_switches) checkpoint.ideal_seconds = std::max(checkpoint.ideal_seconds, links.back().seconds);
  };
  for (uint32_t exit = 0; exit < traffic.pairs.size(); ++exit) {
    if (traffic.pairs[exit] > 0)
      add(network.exits[exit], traffic.pairs[exit], network.gbps[exit], network.next[exit] != kNoNode);
  }
  for (const auto& writer : writers) add(writer.own, checkpoint.storage_hosts, writer.gbps, false);
  std::erase_if(links, [&](const LimitingLink& link) { return link.seconds < 0.99 * checkpoint.seconds; });
  std::ranges::stable_sort(links, std::greater(), &LimitingLink::seconds);
  checkpoint.limiting_link_count = std::ssize(links);
  links.resize(std::min(links.size(), scoring::kListedLinks));
  return checkpoint;
}

}  // namespace weft::routing
