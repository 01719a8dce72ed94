#include "routing/job_routes.h"

#include <algorithm>
#include <boost/container_hash/hash.hpp>
#include <set>

#include "routing/engines/engine.h"
#include "routing/fresh_plan.h"
#include "routing/jobs/rings.h"
#include "routing/jobs/spreader.h"
#include "routing/repair/routing_state.h"

namespace weft::routing {
namespace jobs {
namespace {

bool differ_only_in(const std::set<Lid>& lids, const Tables& one, const Tables& other) {
  const size_t size = one.row_size();
  for (NodeIndex at = 0; at < one.rows.size(); ++at) {
    if (one.rows[at] == other.rows[at]) continue;
    for (Lid lid{1}; raw(lid) < size; lid = lid + 1) {
      if (one.port(at, lid) != other.port(at, lid) && !lids.contains(lid)) return false;
    }
  }
  return true;
}

class JobPlanner {
 public:
  JobPlanner(const Options& options, const Routes& previous, const JobChanges& changes, repair::Effort& effort)
      : previous_(previous),
        changes_(changes),
        verified_(previous.state->verified),
        baseline_(previous.state->baseline),
        wiring_(*verified_.topology->wiring),
        context_{previous.state->problem, options, effort, verified_.topology, verified_.proof->lanes} {
    context_.size = previous.tables.row_size();
    if (verified_.backbone) context_.backbone = *verified_.backbone;
    context_.usual_peak = baseline_->peak_in(*verified_.topology);
    effort.search_steps = search_budget(context_.size * wiring_.size());
    for (const RunningJob& job : changes.jobs) {
      Members members = job.members;
      std::erase_if(members, [this](const Member& each) { return !wiring_.destination(raw(each.lid)).host; });
      members_.push_back(std::make_shared<const Members>(std::move(members)));
    }
  }

  JobPlan run() {
    plan_.refusal = obstacle();
    const bool repaired = take_traffic() && !changes_.leaves_running_jobs;
    note_open_exits();
    undo();
    const bool any_new = std::ranges::any_of(changes_.jobs, &RunningJob::is_new);
    if (plan_.refusal.empty() && (any_new || (repaired && !members_.empty())) && !balance(repaired)) {
      plan_.refusal = "no safe way to move them was found";
      plan_.moves.clear();
    }
    traffic_.rows = verified_.proof->tables.rows;
    if (plan_.refusal.empty()) plan_.traffic = std::make_shared<const Traffic>(std::move(traffic_));
    if (baseline_ == previous_.state->baseline && verified_.proof == previous_.state->verified.proof) {
      plan_.routes = previous_;
    } else {
      // The plans from before the latest failures are forgotten, since they have the routes of other jobs.
      verified_.urgent = nullptr;
      plan_.routes = make_routes(previous_, Strategy::Jobs, {context_.problem, verified_, baseline_}, context_.effort);
    }
    return std::move(plan_);
  }

 private:
  std::string obstacle() const {
    if (!traits_of(previous_.engine).required_key.empty()) return "the operator supplies the tables";
    if (previous_.lanes) return "the engine keeps its paths free of deadlock by virtual lanes";
    return previous_.verdict.safe() ? "" : "the routes in use have a credit loop";
  }

  const Workers& workers() const { return context_.effort.workers; }

  /// Takes the jobs that have ended out of the last call's traffic. True if that no longer fits the routes.
  bool take_traffic() {
    const Traffic* last = changes_.traffic.get();
    if (last == nullptr || last->rows != previous_.tables.rows || !(*last->topology == *verified_.topology)) {
      traffic_ = {.topology = verified_.topology, .by_exit = std::vector<Flow>(wiring_.hops.size())};
      return true;
    }
    traffic_ = {.topology = verified_.topology, .by_exit = last->by_exit};
    for (size_t i = 0; i < members_.size(); ++i) {
      const auto counted = last->jobs.find(changes_.jobs[i].serial);
      if (counted != last->jobs.end() && !changes_.jobs[i].is_new && *counted->second == *members_[i])
        traffic_.jobs.insert(*counted);
    }
    if (traffic_.jobs.size() == last->jobs.size()) return false;
    const proof::TableView tables(previous_.tables.rows, context_.size);
    for (const auto& [serial, members] : last->jobs) {
      if (!traffic_.jobs.contains(serial)) traffic_.count(*members, tables, -1, workers());
    }
    return false;
  }

  /// A job of which the last call knew nothing counts as placed now.
  void note_open_exits() {
    for (PortIndex exit = 0; exit < wiring_.hops.size(); ++exit) open_exits_ += verified_.topology->open(exit) ? 1 : 0;
    const Traffic* last = changes_.traffic.get();
    for (const RunningJob& job : changes_.jobs) {
      const bool known = last != nullptr && !job.is_new && last->exits_when_placed.contains(job.serial);
      traffic_.exits_when_placed[job.serial] = known ? last->exits_when_placed.at(job.serial) : open_exits_;
    }
  }

  /// What is broken of the old entries is repaired. If that fails or moves other routes, the job's stay until the
  /// baseline is next restored.
  void undo() {
    std::vector<JobMove> back;
    repair::TableEditor editor(verified_.proof->tables, context_.size);
    for (const JobMove& move : changes_.undo) {
      if (baseline_->entry(move.at, move.lid) != move.to) continue;
      back.push_back({move.at, move.lid, move.to, move.from});
      const NodeIndex at = context_.problem.fabric->find_node(move.at);
      if (at < wiring_.size() && wiring_.silent[at] == 0 && raw(move.lid) < context_.size)
        editor.set(at, raw(move.lid), move.from);
    }
    if (back.empty()) return;
    const Tables tables = std::move(editor).finish();
    std::set<Lid> own;
    for (const JobMove& move : back) own.insert(move.lid);
    const auto accept_own = [&](std::optional<repair::Candidate> candidate) {
      return candidate && differ_only_in(own, tables, candidate->tables) && accept(std::move(candidate));
    };
    if (!accept_own(context_.reroute_touched({verified_, *verified_.topology}, tables)))
      accept_own(context_.reroute_broken(tables, context_.inventory_of(tables, false)));
    baseline_ = baseline_->with(std::move(back), verified_.proof->tables);
  }

  /// Making room for multicast may move other routes, so tables that needed it are not taken.
  bool accept(std::optional<repair::Candidate> candidate) {
    if (!candidate) return false;
    const std::vector<TableRow> rows = candidate->tables.rows;
    const repair::Predecessor before(verified_, *verified_.topology);
    std::optional<repair::VerifiedTables> accepted = context_.accept(std::move(candidate), &before);
    if (!accepted || accepted->proof->tables.rows != rows || !accepted->proof->verdict.safe()) return false;
    verified_ = std::move(*accepted);
    return true;
  }

  bool balance(bool repaired) {
    const proof::TableView tables(verified_.proof->tables.rows, context_.size);
    Draft draft(verified_, traffic_, workers());
    Rings rings(draft);
    std::vector<size_t> running;
    for (size_t job = 0; job < members_.size(); ++job) {
      const bool uncounted = traffic_.jobs.emplace(changes_.jobs[job].serial, members_[job]).second;
      if (changes_.jobs[job].is_new) continue;
      if (uncounted) traffic_.count(*members_[job], tables, 1, workers());
      rings.add(*members_[job]);
      running.push_back(job);
    }
    std::vector<JobMove> all;
    for (size_t ring = 0; repaired && ring < running.size(); ++ring) {
      const int64_t serial = changes_.jobs[running[ring]].serial;
      size_t& exits_then = traffic_.exits_when_placed[serial];
      if (exits_then >= open_exits_) continue;
      exits_then = open_exits_;
      std::vector<JobMove> moves = place_again(draft, rings, ring, *members_[running[ring]]);
      std::ranges::copy(moves, std::back_inserter(all));
      if (!moves.empty()) plan_.moves[serial] = std::move(moves);
    }
    // Where those rings lead is no detour.
    for (size_t ring = 0; repaired && ring < running.size(); ++ring) {
      if (!plan_.moves.contains(changes_.jobs[running[ring]].serial))
        mend(draft, rings, ring, *members_[running[ring]]);
    }
    for (size_t job = 0; job < members_.size(); ++job) {
      if (!changes_.jobs[job].is_new) continue;
      const std::vector<JobMove>& moves = plan_.moves[changes_.jobs[job].serial] = start(draft, rings, *members_[job]);
      std::ranges::copy(moves, std::back_inserter(all));
    }
    if (draft.blocks_changed() > 0 && !accept(std::move(draft).finish())) return false;
    if (!all.empty()) baseline_ = baseline_->with(std::move(all), verified_.proof->tables);
    return true;
  }

  std::vector<JobMove> start(Draft& draft, Rings& rings, const Members& members) {
    const size_t ring = rings.add(members);
    const auto is_own = [&](const RingFlow& flow) { return !members[flow.to].shared; };
    draft.aim_at(members);
    std::vector<Path> paths(members.size());
    for (RingFlow& flow : rings.place(ring, is_own, true)) paths[flow.to] = std::move(flow.path);
    const std::vector<Flow> others = traffic_.by_exit;
    Inflow inflow(draft.topology(), members);
    std::vector<Entry> entries;
    for (const uint32_t to : by_rising_lid(members)) {
      workers().check_stop();
      const Lid lid = members[to].lid;
      if (members[to].shared || !inflow.follow(members[to], draft.column(lid))) continue;
      traffic_.count(inflow, draft.column(lid), 1);
      draft.lay(lid, paths[to], inflow);
      for (const PortIndex exit : paths[to]) entries.push_back({draft.start_of(exit), lid});
    }
    rings.update(ring);
    // Where a path could not be laid, the ring needs the entries that it has.
    for (const RingFlow& flow : rings.ring(ring)) {
      for (size_t i = 0; i < flow.path.size() && is_own(flow) && flow.path != paths[flow.to]; ++i)
        entries.push_back({draft.start_of(flow.path[i]), flow.lid});
    }
    if (members.size() > 1) spread_all_to_all(draft, members, others, entries);
    return moves_of(draft, std::move(entries));
  }

  std::vector<JobMove> moves_of(const Draft& draft, std::vector<Entry> entries) const {
    std::ranges::sort(entries);
    entries.erase(std::unique(entries.begin(), entries.end()), entries.end());
    std::vector<JobMove> moves;
    for (const auto [at, lid] : entries) {
      const Guid guid = wiring_.switches[at];
      const JobMove move{guid, lid, baseline_->entry(guid, lid), draft.column(lid)[at]};
      if (move.from != move.to) moves.push_back(move);
    }
    return moves;
  }

  /// A ring that was placed in a damaged fabric may have had to share cables, or have taken those to which an older
  /// ring has now returned. So it is this one that moves, as far as that helps.
  std::vector<JobMove> place_again(Draft& draft, Rings& rings, size_t ring, const Members& members) const {
    const auto is_own = [&](const RingFlow& flow) { return !members[flow.to].shared; };
    if (std::ranges::none_of(rings.ring(ring), [&](const RingFlow& flow) { return rings.is_slowed(flow); })) return {};
    draft.aim_at(members);
    Inflow inflow(draft.topology(), members);
    std::vector<Entry> entries;
    for (const RingFlow& flow : rings.place(ring, is_own, false)) {
      Path present;
      if (!draft.follow(flow.lid, flow.from, present) || present == flow.path) continue;
      if (!inflow.follow(members[flow.to], draft.column(flow.lid))) continue;
      draft.lay(flow.lid, flow.path, inflow);
      for (const PortIndex exit : flow.path) entries.push_back({draft.start_of(exit), flow.lid});
    }
    rings.update(ring);
    return moves_of(draft, std::move(entries));
  }

  /// A repair takes the nearest detour and knows nothing of rings. Like its own, these moves are not in the baseline.
  void mend(Draft& draft, Rings& rings, size_t ring, const Members& members) const {
    const auto on_bad_detour = [&](const RingFlow& flow) {
      return !members[flow.to].shared && rings.is_slowed(flow) && std::ranges::any_of(flow.path, [&](PortIndex exit) {
        const NodeIndex at = draft.start_of(exit);
        return baseline_->entry(wiring_.switches[at], flow.lid) != wiring_.port_of({at, exit});
      });
    };
    if (std::ranges::none_of(rings.ring(ring), on_bad_detour)) return;
    draft.aim_at(members);
    Inflow inflow(draft.topology(), members);
    for (const RingFlow& flow : rings.place(ring, on_bad_detour, false)) {
      if (inflow.follow(members[flow.to], draft.column(flow.lid))) draft.lay(flow.lid, flow.path, inflow);
    }
    rings.update(ring);
  }

  const Routes& previous_;
  const JobChanges& changes_;
  repair::VerifiedTables verified_;
  std::shared_ptr<const repair::BaselineRoutes> baseline_;
  const proof::Wiring& wiring_;
  repair::Context context_;
  std::vector<std::shared_ptr<const Members>> members_;  // By job: those that are hosts in this wiring.
  size_t open_exits_ = 0;
  Traffic traffic_;
  JobPlan plan_;
};

}  // namespace
}  // namespace jobs

JobPlan route_jobs(const Options& options, const Routes& previous, const JobChanges& changes,
                   const std::stop_token& stop) {
  repair::Effort effort{Workers(options.threads, stop)};
  return jobs::JobPlanner(options, previous, changes, effort).run();
}

std::shared_ptr<const void> origin_of(const Routes& routes) { return routes.state->baseline->origin(); }

size_t digest_of_cables(const Routes& routes) {
  const repair::Topology& topology = *routes.state->verified.topology;
  size_t digest = 0;
  for (proof::PortIndex exit = 0; exit < topology.avoided.size(); ++exit) {
    if (!topology.open(exit)) boost::hash_combine(digest, exit);
  }
  return digest;
}

std::vector<JobMove> joined_moves(std::span<const JobMove> earlier, std::span<const JobMove> later) {
  std::map<std::pair<Guid, Lid>, JobMove> by_entry;
  for (const JobMove& move : earlier) by_entry[{move.at, move.lid}] = move;
  for (JobMove move : later) {
    const auto first = by_entry.find({move.at, move.lid});
    if (first != by_entry.end() && first->second.to == move.from) move.from = first->second.from;
    by_entry[{move.at, move.lid}] = move;
  }
  std::vector<JobMove> moves;
  for (const auto& [entry, move] : by_entry) {
    if (move.from != move.to) moves.push_back(move);
  }
  return moves;
}

size_t count_held(const Routes& routes, std::span<const JobMove> moves) {
  return std::ranges::count_if(
      moves, [&](const JobMove& move) { return routes.state->baseline->entry(move.at, move.lid) == move.to; });
}

}  // namespace weft::routing
