#include "routing/repair/rerouter.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>

#include "routing/repair/confluences.h"
#include "routing/repair/detour_search.h"
#include "routing/repair/draft.h"
#include "routing/repair/local_detours.h"
#include "routing/repair/schedule.h"

namespace weft::routing::repair {
namespace {

/// Where the load bound is loose, the peak before any damage tells what is fair. That peak is somewhat above the fair
/// load already, and the margin must not add up from one repair to the next.
constexpr double kFairShareOfPeak = 0.95;
/// A cable may carry this much of its fair load before more entries are changed to spare it.
constexpr float kTolerance = 1.04F;

class Rerouter {
 public:
  Rerouter(const Topology& topology, const Rules& rules, TableEditor& editor, Load& load, Effort& effort)
      : topology_(topology),
        wiring_(*topology.wiring),
        rules_(rules),
        editor_(editor),
        load_(load),
        effort_(effort),
        checker_(topology),
        search_(topology, checker_, load, rules.favoured_entry),
        confluences_(topology, load),
        fair_load_(std::max({topology.load_bound(), rules.tier_load, kFairShareOfPeak * rules.usual_peak})),
        limit_(kTolerance * static_cast<float>(fair_load_)),
        all_hosts_(static_cast<int32_t>(wiring_.host_count())),
        group_places_(wiring_.size() + 1) {}

  /// Sound routes are booked first, and host routes choose their turns before management routes do. Entries that
  /// no needed route takes come last.
  bool run(std::span<const Job> given) {
    for (const Job& job : given) {
      if (!sort_out(job)) return false;
    }
    const size_t for_hosts = host_jobs_.size(), needed = for_hosts + management_jobs_.size();
    std::vector<Job> jobs = std::move(host_jobs_);
    std::ranges::move(management_jobs_, std::back_inserter(jobs));
    std::ranges::move(idle_jobs_, std::back_inserter(jobs));
    std::optional<Distances> own_distances;
    distances_ =
        rules_.distances != nullptr ? rules_.distances : &own_distances.emplace(topology_, jobs, effort_.workers);
    LocalDetours detours(topology_, checker_, load_, *distances_);
    const std::span<Job> all(jobs);
    Schedule schedule(
        all.first(for_hosts), all.subspan(for_hosts, needed - for_hosts), all.subspan(needed), editor_,
        rules_.head_start, [&](Job& job) { return route(job, detours); }, [&] { return search_.work() != 0; });
    const bool in_bulk = rules_.distances != nullptr && rules_.lanes == nullptr && !rules_.favoured_entry;
    if (in_bulk && schedule.is_worth_drafting() && !route_by_drafts(schedule)) return false;
    return schedule.route_the_rest();
  }

 private:
  /// A rerouter that drafts, on a load of its own.
  struct Strand {
    explicit Strand(const Rerouter& main)
        : load(main.load_),
          effort{main.effort_.workers},
          rerouter(std::make_unique<Rerouter>(main.topology_, main.rules_, main.editor_, load, effort)),
          detours(main.topology_, rerouter->checker_, load, *main.distances_) {
      rerouter->distances_ = main.distances_;
    }

    Load load;
    Effort effort;
    std::unique_ptr<Rerouter> rerouter;
    LocalDetours detours;
    std::array<Draft, Schedule::kJobsInARound> drafts;
  };

  /// The strands and their jobs are the same for any number of threads, and so is the result.
  bool route_by_drafts(Schedule& schedule) {
    std::deque<Strand> strands;
    while (strands.size() < Schedule::kStrands) strands.emplace_back(*this);
    for (size_t round = 0; round < schedule.rounds(); ++round) {
      effort_.workers.run(strands.size(), [&](size_t index, size_t) {
        Strand& strand = strands[index];
        strand.load = load_;
        strand.rerouter->limit_ = limit_;
        Draft* draft = strand.drafts.data();
        for (const Job& job : schedule.share_of(index, round))
          strand.rerouter->make_draft(job, strand.detours, *draft++);
      });
      std::vector<Job*> misfits;
      size_t drafted = 0;
      for (size_t index = 0; index < strands.size(); ++index) {
        const Draft* draft = strands[index].drafts.data();
        for (Job& job : schedule.share_of(index, round)) {
          ++drafted;
          if (!draft++->commit(topology_, limit_, rules_.order, editor_, load_)) {
            misfits.push_back(&job);
          } else if (!schedule.note_routed(job)) {
            return false;
          }
        }
      }
      if (!std::ranges::all_of(misfits, [&](Job* job) { return schedule.route(*job); })) return false;
      // Where local detours do not serve, drafting only doubles the work.
      if (misfits.size() == drafted) break;
    }
    return true;
  }

  void make_draft(Job job, LocalDetours& detours, Draft& draft) {
    draft_ = &draft;
    draft.begin(job.lid);
    draft.complete = route(job, detours);
    if (!draft.complete) draft.take_back(load_);
  }

  void begin(size_t lid) {
    effort_.workers.check_stop();
    lid_ = lid;
    to_ = wiring_.destination(lid);
    if (draft_ != nullptr) drafted_.read(editor_.column(lid), wiring_.size());
    checker_.begin(column(), to_);
  }

  proof::Column column() const { return draft_ != nullptr ? drafted_.column() : editor_.column(lid_); }

  int64_t work() const { return search_.work() + (rules_.order != nullptr ? rules_.order->work() : 0); }

  bool is_new_host() const { return to_.host && checker_.port(to_.node) != to_.port; }

  /// Books a job's sound routes, and queues the others.
  bool sort_out(const Job& job) {
    begin(job.lid);
    hosts_.clear();
    management_.clear();
    idle_.clear();
    std::vector<NodeIndex> with_first_hosts;
    const bool new_host = is_new_host();
    for (const NodeIndex from : job.sources) {
      if (to_.node == kNoNode || wiring_.component[from] != wiring_.component[to_.node]) {
        if (checker_.end_of(from) == proof::RouteEnd::Loops) write(from, kNoRoute);
      } else if (job.may_move) {
        hosts_.push_back(from);
      } else if (job.known_broken || !checker_.sound(from)) {
        (new_host || topology_.senders(from, to_) > 0 ? hosts_
         : wiring_.must_reach(from, to_)              ? management_
                                                      : idle_)
            .push_back(from);
      } else if (wiring_.must_reach(from, to_) && !keep(from)) {
        if (rules_.hosts_before.empty() || rules_.hosts_before[from] != 0 || wiring_.hosts[from] == 0) return false;
        with_first_hosts.push_back(from);
      }
    }
    if (!hosts_.empty()) host_jobs_.push_back({.lid = lid_, .sources = hosts_, .may_move = job.may_move});
    if (!with_first_hosts.empty()) {
      (to_.host ? host_jobs_ : management_jobs_)
          .push_back({.lid = lid_, .sources = std::move(with_first_hosts), .may_move = true});
    }
    if (!management_.empty()) management_jobs_.push_back({.lid = lid_, .sources = management_});
    if (!idle_.empty()) idle_jobs_.push_back({.lid = lid_, .sources = idle_});
    return true;
  }

  bool route(Job& job, LocalDetours& detours) {
    begin(job.lid);
    // A new host's traffic stays together on one down path, as an engine would have it.
    const int32_t following = is_new_host() ? all_hosts_ : 0;
    write(to_.node, to_.port);
    if (!checker_.sound(to_.node)) return true;
    std::vector<NodeIndex> left = std::move(job.sources);
    // Longer paths for many needed routes would fill the dependency graph with turns that bar the shortest ones.
    const bool few = left.size() <= 8 + wiring_.size() / 24;
    may_lengthen_ = topology_.senders(left[0], to_) == 0 && (few || order_for(left[0]) == nullptr);
    if (job.may_move) {
      for (const NodeIndex from : left) {
        if (from != to_.node) checker_.declare_broken(from);
      }
    } else if (following == 0 && !rules_.favoured_entry) {
      in_bulk_ = !few && rules_.distances != nullptr;
      detours.begin(0);
      if (!few && rules_.lanes == nullptr && topology_.senders(left[0], to_) > 0) take_confluences(left, detours);
      if (in_bulk_) detours.begin(limit_ / kTolerance);
      // Each source is judged before any is repaired, so that it stays free to leave the path that another has taken.
      std::erase_if(left, [&](NodeIndex from) { return checker_.sound(from) && keep(from); });
      if (!left.empty() && topology_.senders(left[0], to_) > 0) group_by_next_switch(left);
      take_local_detours(left, detours);
    }
    if (left.empty() || draft_ != nullptr) return left.empty();
    const int64_t work_before = work();
    if (!search(left, following, following == 0 && !job.may_move && !rules_.favoured_entry ? &detours : nullptr))
      return false;
    // A fresh plan is no alternative for new hosts, since it would move the routes of all others.
    if (following == 0 && !job.may_move) effort_.search_steps -= work() - work_before;
    return effort_.search_steps > 0;
  }

  /// Where the routes of many switches meet at a broken one, one detour with all their traffic serves them. That spares
  /// a search for each, of which a large failure would need millions. The others are left in `sources`.
  void take_confluences(std::vector<NodeIndex>& sources, LocalDetours& detours) {
    const std::span<const Confluence> found = confluences_.find(sources, column(), *distances_, to_, limit_);
    for (const Confluence& confluence : found) {
      if (wiring_.hosts[confluence.at] != 0 || checker_.sound(confluence.at)) continue;
      if (detours.find(confluence.at, confluence.flow, limit_, path_) > limit_) continue;
      checker_.follow(wiring_.hops[path_.back()].node, [&](proof::PortIndex exit) { path_.push_back(exit); });
      if (!admit_with_tributaries(confluence)) continue;
      book(confluence.at, confluence.flow);
      for (const proof::PortIndex exit : confluence.tributaries) {
        const NodeIndex from = wiring_.near_end(exit).node;
        add_load(exit, topology_.senders(from, to_), kNoNode);
        checker_.declare_sound(from, exit, path_.size() + 1);
        confluences_.mark_served(from);
      }
    }
    std::erase_if(sources, [&](NodeIndex from) { return confluences_.is_served(from); });
  }

  bool admit_with_tributaries(const Confluence& confluence) {
    if (rules_.order == nullptr) return true;
    turns_.clear();
    const auto list = [&](proof::PortIndex in, proof::PortIndex out) {
      const proof::Hop entry = wiring_.hops[in];
      const proof::Turn turn{0, entry, static_cast<uint8_t>(out - wiring_.first[entry.node])};
      if (!rules_.order->has(turn)) turns_.push_back(turn);
    };
    for (const proof::PortIndex exit : confluence.tributaries) list(exit, path_[0]);
    for (size_t i = 1; i < path_.size(); ++i) list(path_[i - 1], path_[i]);
    return admit_listed_turns();
  }

  /// A draft's turns are admitted when it is committed.
  bool admit_listed_turns() {
    if (turns_.empty() || draft_ == nullptr) return turns_.empty() || rules_.order->admit(turns_);
    if (std::ranges::any_of(turns_, [&](proof::Turn turn) { return rules_.order->refuses(turn); })) return false;
    draft_->note_turns(turns_);
    return true;
  }

  /// Routes that meet at a switch all follow its new entry. Their traffic must be booked before another switch
  /// chooses, or every one of them would take the same cable for empty.
  void group_by_next_switch(std::vector<NodeIndex>& sources) {
    constexpr size_t kWorthGrouping = 3;
    if (sources.size() < kWorthGrouping) return;
    const auto group_of = [&](NodeIndex from) { return std::min(checker_.route(from).next, wiring_.size()); };
    // A counting sort, since a large failure has millions of sources. The groups keep the order of their first members.
    groups_.clear();
    for (const NodeIndex from : sources) {
      if (group_places_[group_of(from)]++ == 0) groups_.push_back(group_of(from));
    }
    uint32_t place = 0;
    for (const NodeIndex group : groups_) {
      const uint32_t members = group_places_[group];
      group_places_[group] = place;
      place += members;
    }
    std::vector<NodeIndex> grouped(sources.size());
    for (const NodeIndex from : sources) grouped[group_places_[group_of(from)]++] = from;
    for (const NodeIndex group : groups_) group_places_[group] = 0;
    sources = std::move(grouped);
  }

  /// Leaves in `sources` those that need the search.
  void take_local_detours(std::vector<NodeIndex>& sources, LocalDetours& detours) {
    // A switch whose neighbours are all broken has a local detour once one of those has been repaired.
    for (bool progress = true; progress && !sources.empty();) {
      progress = std::erase_if(sources, [&](NodeIndex from) { return take_local_detour(from, detours); }) > 0;
      if (progress || !may_lengthen_ || checker_.sound(sources.back())) continue;
      progress = detours.find_double_bend(sources.back(), path_) && take_and_join(sources.back());
      if (progress) sources.pop_back();
    }
  }

  bool take_local_detour(NodeIndex from, LocalDetours& detours) {
    const int32_t flow = topology_.senders(from, to_);
    if (checker_.sound(from)) return keep(from);
    if (take_latest_bend(from, detours)) return true;
    float peak = detours.find(from, flow, limit_, path_);
    // Many switches fall silent for a moment in a large failure. Searching for longer paths round them all costs more
    // than a fresh plan, and crowding onto the others leaves a load that outlasts their silence.
    if (in_bulk_ && peak > limit_) {
      const float through = detours.find_through_silent(from, flow, limit_, other_path_);
      if (through < peak) std::swap(path_, other_path_);
      peak = std::min(peak, through);
    }
    if (peak == LocalDetours::kNoDetour)
      return in_bulk_ && flow == 0 && !may_lengthen_ && detours.find_descent(from, path_) && take_and_join(from);
    return peak > limit_ ? take_overloaded_detour(from) : take_and_join(from);
  }

  /// A late bend may lead down and up again. Many such turns would close cycles, so saving a write is not worth one.
  bool take_latest_bend(NodeIndex from, LocalDetours& detours) {
    return may_lengthen_ && detours.find_latest_bend(from, path_) && take_and_join(from, true);
  }

  /// It leaves overloads to the caller's search, whose estimates a search of its own would overwrite.
  bool take_any_detour(NodeIndex from, LocalDetours& detours) {
    if (checker_.sound(from)) return false;
    if (take_latest_bend(from, detours)) return true;
    return detours.find(from, topology_.senders(from, to_), limit_, path_) <= limit_ && take_and_join(from);
  }

  /// Takes `path_`, and from its end the sound route that it joins.
  bool take_and_join(NodeIndex from, bool only_downhill = false) {
    const NodeIndex joined = wiring_.hops[path_.back()].node;
    if (topology_.senders(from, to_) == 0 && order_for(from) == nullptr) {
      take(from, checker_.route(joined).hops);
      return true;
    }
    const size_t own_turns = path_.size();
    checker_.follow(joined, [&](proof::PortIndex exit) { path_.push_back(exit); });
    if (!admit(from, only_downhill ? own_turns : 0)) return false;
    take(from);
    return true;
  }

  /// No local detour stays within the limit. If the thorough search finds none either, the damage has raised the fair
  /// load, and the limit follows so that not every further route searches in vain.
  bool take_overloaded_detour(NodeIndex from) {
    if (draft_ != nullptr) return false;
    const int64_t work_before = work();
    search_.aim(limit_ / kTolerance);
    search_.survey({&from, 1});
    const bool found = effort_.search_steps > 0 && find_admissible(from);
    effort_.search_steps -= work() - work_before;
    if (!found) return false;
    float peak = 0;
    for (const proof::PortIndex exit : path_)
      peak = std::max(peak, static_cast<float>(load_[exit]) * topology_.slowness[exit]);
    if (peak > limit_) limit_ = kTolerance * peak;
    return true;
  }

  /// A path that the search finds mostly gives the next sources a local detour, so `detours`, if given, are tried
  /// first.
  bool search(std::vector<NodeIndex>& sources, int32_t following, LocalDetours* detours) {
    search_.aim(std::max<double>(fair_load_, following), following);
    search_.survey(sources);
    std::ranges::sort(sources, {}, [&](NodeIndex from) {
      return std::tuple(topology_.senders(from, to_) == 0, !wiring_.must_reach(from, to_), search_.estimate(from),
                        from);
    });
    bool has_down_path = following == 0;
    for (const NodeIndex from : sources) {
      if (detours != nullptr && take_any_detour(from, *detours)) continue;
      if (!search_from(from)) return false;
      if (from != to_.node && !std::exchange(has_down_path, true)) search_.survey(sources);
    }
    return true;
  }

  bool search_from(NodeIndex from) {
    if (std::isinf(search_.estimate(from))) {
      if (checker_.end_of(from) == proof::RouteEnd::Loops) write(from, kNoRoute);
      return true;
    }
    if (checker_.sound(from) ? keep(from) : find_admissible(from)) return true;
    if (topology_.senders(from, to_) > 0 || (rules_.insists && order_for(from) != nullptr)) return false;
    if (!checker_.sound(from) && search_.find(from, 0, nullptr, path_)) take(from);
    return true;
  }

  bool keep(NodeIndex from) {
    path_.clear();
    checker_.follow(from, [&](proof::PortIndex exit) { path_.push_back(exit); });
    if (!admit(from)) return false;
    take(from);
    return true;
  }

  bool find_admissible(NodeIndex from) {
    constexpr int kMostTries = 500;  // Each failure rules out a turn for good.
    for (int i = 0; i < kMostTries && search_.find(from, lane(from), rules_.order, path_); ++i) {
      if (!admit(from)) continue;
      take(from);
      return true;
    }
    return false;
  }

  int lane(NodeIndex from) const { return proof::lane_of(rules_.lanes, from, lid_); }

  AcyclicDependencies* order_for(NodeIndex from) const {
    const bool bound = topology_.senders(from, to_) > 0 || (rules_.binds_management && wiring_.must_reach(from, to_));
    return bound ? rules_.order : nullptr;
  }

  /// Adds the turns of `path_` to the dependency graph, unless they would close a cycle, or one of the first
  /// `downhill_turns` would need the heights to change.
  bool admit(NodeIndex from, size_t downhill_turns = 0) {
    AcyclicDependencies* order = order_for(from);
    if (order == nullptr) return true;
    turns_.clear();
    for (size_t i = 1; i < path_.size(); ++i) {
      const proof::Hop entry = wiring_.hops[path_[i - 1]];
      const proof::Turn turn{lane(from), entry, static_cast<uint8_t>(path_[i] - wiring_.first[entry.node])};
      if (order->has(turn)) continue;
      if (i <= downhill_turns && !order->descends(turn)) return false;
      turns_.push_back(turn);
    }
    return admit_listed_turns();
  }

  /// Writes the entries of `path_`, and books its traffic. The route goes on for `further_hops` beyond it.
  void take(NodeIndex from, size_t further_hops = 0) { book(from, topology_.senders(from, to_), further_hops); }

  void book(NodeIndex from, int32_t flow, size_t further_hops = 0) {
    NodeIndex at = from;
    size_t hops = path_.size() + further_hops;
    for (const proof::PortIndex exit : path_) {
      write(at, static_cast<uint8_t>(exit - wiring_.first[at]));
      checker_.declare_sound(at, exit, hops--);
      if (flow != 0) add_load(exit, flow, at);
      at = wiring_.hops[exit].node;
    }
  }

  /// `on_detour` is the switch of the exit if the route needs its block, and otherwise kNoNode.
  void add_load(proof::PortIndex exit, int32_t flow, NodeIndex on_detour) {
    load_[exit] += flow;
    if (draft_ != nullptr) return draft_->note_load(exit, flow, on_detour);
    if (on_detour != kNoNode) editor_.urgent.add(on_detour, lid_ / kLidsPerBlock);
  }

  void write(NodeIndex at, uint8_t port) {
    if (checker_.port(at) == port || wiring_.silent[at] != 0) return;
    if (draft_ != nullptr) {
      drafted_.set(at, port);
      return draft_->note_entry(at, port);
    }
    editor_.set(at, lid_, port);
    checker_.reread(editor_.column(lid_));
  }

  const Topology& topology_;
  const proof::Wiring& wiring_;
  const Rules& rules_;
  TableEditor& editor_;
  Load& load_;
  Effort& effort_;
  RouteChecker checker_;
  DetourSearch search_;
  Confluences confluences_;
  const Distances* distances_ = nullptr;
  double fair_load_;
  float limit_;
  int32_t all_hosts_;
  std::vector<uint32_t> group_places_;  // By switch, and one more. All 0 between calls.
  std::vector<NodeIndex> groups_;
  std::vector<Job> host_jobs_, management_jobs_, idle_jobs_;

  // Of the LID in hand.
  size_t lid_ = 0;
  Draft* draft_ = nullptr;  // If set, it gets what would change the editor and the turns, which are then only read.
  ColumnCopy drafted_;
  proof::Destination to_;
  bool may_lengthen_ = false;  // Routes may take a longer path than the shortest, to save writes.
  bool in_bulk_ = false;       // A large failure has broken so many of them that quicker choices are made.
  std::vector<NodeIndex> hosts_, management_, idle_;
  Path path_, other_path_;
  std::vector<proof::Turn> turns_;
};

}  // namespace

bool reroute(const Topology& topology, const Rules& rules, std::span<const Job> jobs, TableEditor& editor, Load& load,
             Effort& effort) {
  return Rerouter(topology, rules, editor, load, effort).run(jobs);
}

}  // namespace weft::routing::repair
