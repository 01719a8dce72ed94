#include "routing/repair/census.h"

#include <algorithm>
#include <bit>
#include <bitset>
#include <functional>
#include <ranges>

namespace weft::routing::repair {
namespace {

/// One thread's share of a census.
class Counter {
 public:
  explicit Counter(const Terrain& terrain)
      : terrain_(terrain), wiring_(terrain.wiring), soundness_(terrain), flow_(wiring_.size()), lanes_(wiring_.size()) {
    census.load.resize(wiring_.hops.size());
    for (NodeIndex at = 0; at < wiring_.size(); ++at) {
      if (wiring_.hosts[at] != 0) inhabited_.push_back(at);
    }
  }

  void count_load(size_t lid, proof::Column column) {
    const proof::Destination to = wiring_.destination(lid);
    soundness_.begin(column, to);
    if (!to.host) return;
    for (const NodeIndex from : inhabited_) soundness_.fate(from);
    for (const NodeIndex at : soundness_.found() | std::views::reverse) {
      const int32_t flow = std::exchange(flow_[at], 0) + terrain_.senders(at, to);
      if (at == to.node) continue;
      const proof::Slot exit = wiring_.first[at] + column[at];
      census.load[exit] += flow;
      flow_[wiring_.hops[exit].node] += flow;
    }
  }

  /// After count_load().
  void list_broken(size_t lid, proof::Column column, const std::vector<bool>& blank, bool tidy) {
    const proof::Destination to = wiring_.destination(lid);
    const bool is_new = to.node != kNoNode && !soundness_.sound(to.node);
    Job job{.lid = lid};
    for (NodeIndex at = 0; at < wiring_.size(); ++at) {
      const proof::Fate fate = soundness_.fate(at);
      const bool needed = wiring_.must_reach(at, to);
      census.needed += needed ? 1 : 0;
      if (fate == proof::Fate::Arrives) continue;
      census.broken += needed ? 1 : 0;
      const bool reachable = to.node != kNoNode && wiring_.piece[at] == wiring_.piece[to.node];
      const bool wanted = reachable && (is_new || blank[at] || (tidy && column[at] != kNoRoute));
      if (needed || wanted || fate == proof::Fate::Loops) job.sources.push_back(at);
    }
    if (!job.sources.empty()) census.jobs.push_back(std::move(job));
  }

  /// After list_broken().
  void gather_turns(size_t lid, proof::Column column, const Lanes* lanes) {
    constexpr int kManagementShift = 16;  // Each switch has a bit for each lane of either kind of traffic.
    const proof::Destination to = wiring_.destination(lid);
    for (const NodeIndex at : soundness_.found() | std::views::reverse) {
      uint32_t in_use = std::exchange(lanes_[at], 0);
      if (at == to.node) continue;
      if (wiring_.must_reach(at, to)) {
        in_use |= 1U << (proof::lane_of(lanes, at, lid) + (terrain_.senders(at, to) > 0 ? 0 : kManagementShift));
      }
      const proof::Hop far = wiring_.hops[wiring_.first[at] + column[at]];
      lanes_[far.node] |= in_use;
      for (; in_use != 0; in_use &= in_use - 1) {
        const int bit = std::countr_zero(in_use);
        proof::Turns& turns = bit < kManagementShift ? census.host_turns : census.management_turns;
        turns.add(bit % kManagementShift, far.slot, column[far.node]);
      }
    }
  }

  void absorb(Counter& other) {
    std::ranges::transform(census.load, other.census.load, census.load.begin(), std::plus());
    std::ranges::move(other.census.jobs, std::back_inserter(census.jobs));
    census.host_turns |= other.census.host_turns;
    census.management_turns |= other.census.management_turns;
    census.needed += other.census.needed;
    census.broken += other.census.broken;
  }

  Census census;

 private:
  const Terrain& terrain_;
  const proof::Wiring& wiring_;
  Soundness soundness_;
  std::vector<NodeIndex> inhabited_;
  std::vector<int32_t> flow_;
  std::vector<uint32_t> lanes_;
};

Census count_everything(const Counter& prototype, const proof::Rows& rows, int threads,
                        const std::function<void(Counter&, size_t, proof::Column)>& count) {
  const Workers workers = proof::workers_for(rows, threads);
  std::vector<Counter> counters(workers.count(), prototype);
  proof::for_each_column(rows, workers,
                         [&](size_t lid, proof::Column column, size_t worker) { count(counters[worker], lid, column); });
  for (size_t i = 1; i < counters.size(); ++i) counters[0].absorb(counters[i]);
  std::ranges::sort(counters[0].census.jobs, {}, &Job::lid);
  return std::move(counters[0].census);
}

/// By LID, the switches whose entry takes a cable that has changed or is to be avoided, or whose hosts have changed.
std::vector<std::vector<NodeIndex>> touched_by_terrain(const Terrain& was, const Terrain& terrain,
                                                       const proof::Rows& rows) {
  const proof::Wiring& wiring = terrain.wiring;
  std::vector<std::vector<NodeIndex>> touched(wiring.destinations.size());
  for (NodeIndex at = 0; at < wiring.size(); ++at) {
    std::bitset<256> changed, avoided;
    if (was.wiring.hosts[at] != wiring.hosts[at]) changed.set();
    for (uint32_t port = 1; port < wiring.port_limit(at); ++port) {
      const proof::Slot slot = wiring.first[at] + port;
      if (was.wiring.hops[slot] != wiring.hops[slot] || was.avoided[slot] != terrain.avoided[slot]) changed.set(port);
      if (terrain.avoided[slot] != 0) avoided.set(port);
    }
    if (changed.none() && avoided.none()) continue;
    for (size_t lid = 1; lid < touched.size(); ++lid) {
      const uint8_t port = rows.data(at)[lid];
      const NodeIndex goal = wiring.destinations[lid].node;
      if (goal == kNoNode) continue;
      if (changed[port] || (avoided[port] && !terrain.allows(at, wiring.first[at] + port, goal))) {
        touched[lid].push_back(at);
      }
    }
  }
  return touched;
}

}  // namespace

Load measure_load(const Terrain& terrain, const proof::Rows& rows, int threads) {
  return count_everything(Counter(terrain), rows, threads, &Counter::count_load).load;
}

Census take_census(const Terrain& terrain, const proof::Rows& rows, const Lanes* lanes, bool tidy, int threads) {
  std::vector<bool> blank(rows.count());
  for (NodeIndex at = 0; at < rows.count(); ++at) {
    blank[at] = std::ranges::all_of(*rows.row(at), [](uint8_t port) { return port == kNoRoute; });
  }
  Counter prototype(terrain);
  prototype.census.host_turns = proof::Turns(terrain.wiring, proof::lane_count(lanes));
  prototype.census.management_turns = prototype.census.host_turns;
  return count_everything(prototype, rows, threads, [&](Counter& counter, size_t lid, proof::Column column) {
    counter.count_load(lid, column);
    counter.list_broken(lid, column, blank, tidy);
    counter.gather_turns(lid, column, lanes);
  });
}

std::vector<Job> release_changed(const Terrain& was, const proof::Rows& before, const Terrain& terrain,
                                 const proof::Rows& rows, Load& load) {
  const proof::Wiring& wiring = was.wiring;
  const std::vector<std::vector<NodeIndex>> touched = touched_by_terrain(was, terrain, rows);
  const proof::Differences differences = compare(before, rows);
  proof::Upstream upstream(wiring);
  Soundness soundness(was);
  std::vector<Job> jobs;
  std::vector<NodeIndex> seeds;
  for (size_t lid = 1; lid < rows.blocks() * kLidsPerBlock; ++lid) {
    const proof::Column column = before.column(lid);
    const proof::Destination to = wiring.destination(lid);
    select_differing(differences[lid / kLidsPerBlock], column, rows.column(lid), seeds);
    if (lid < touched.size()) seeds.insert(seeds.end(), touched[lid].begin(), touched[lid].end());
    const bool moved = to != terrain.wiring.destination(lid);
    if (seeds.empty() && !moved) continue;
    const std::span<const NodeIndex> sources = moved ? upstream.all() : upstream.exactly(seeds, column);
    soundness.begin(column, to);
    for (const NodeIndex from : sources) {
      const int32_t senders = was.senders(from, to);
      if (senders == 0 || !soundness.sound(from)) continue;
      for (NodeIndex at = from; at != to.node; at = wiring.hop(at, column[at])->node) {
        load[wiring.first[at] + column[at]] -= senders;
      }
    }
    jobs.push_back({lid, {sources.begin(), sources.end()}});
  }
  return jobs;
}

}  // namespace weft::routing::repair
