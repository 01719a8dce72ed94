#include "sm/jobs/job_orders.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/quantities.h"
#include "fabric/host_list.h"
#include "sm/intent/encoding.h"
#include "sm/jobs/members.h"

namespace weft::sm {
namespace {

/// A scheduler is waiting, and a job runs well enough on the routes that there are.
constexpr auto kJobPatience = std::chrono::seconds(3);
/// The wall clock may be set at any time.
constexpr auto kLongestBetweenExpiryLooks = std::chrono::minutes(10);
constexpr size_t kMostHostListBytesInEvents = 200;

std::string servers_in_words(const Job& job) {
  std::string list = compress_host_list(job.servers);
  return list.size() <= kMostHostListBytesInEvents ? list : counted(job.servers.size(), "server");
}

std::string routes_in_words(const Job& job, const JobRoutes& routes) {
  if (!routes.refusal.empty()) return "The routes stay as they are, since " + routes.refusal + ".";
  std::string words = routes.moves.empty() ? "No route had to move."
                                           : fmt::format("Moved {} for it.",
                                                         counted(routes.moves.size(), "table entry", "table entries"));
  if (const auto shared = std::ranges::count(job.ports, true, &JobPort::shared); shared > 0)
    words += fmt::format(" The routes to {} that another job is using stay.", counted(shared, "port"));
  return words;
}

}  // namespace

JobOrders::JobOrders(EventLoop& loop, IntentStore& intent, const Reporter& reporter)
    : loop_(loop), intent_(intent), book_(intent.job_book()), reporter_(reporter), expiry_(loop) {}

JobOrders::~JobOrders() {
  for (Waiting& waiting : waiting_) {
    loop_.post([done = std::move(waiting.done)] {
      done({{false, "this manager stopped being master before the command took effect; see `weft status`"}});
    });
  }
}

void JobOrders::take(const JobOrder& order, const std::shared_ptr<const Fabric>& fabric, const Inventory* inventory,
                     JobDone done) {
  JobResult result;
  try {
    if (!is_job_id(order.id)) {
      throw Error(fmt::format("'{}' is not a job's ID. Use up to {} letters, digits and any of _ - . + : /",
                              printable(order.id.substr(0, 2 * kMostJobIdBytes)), kMostJobIdBytes));
    }
    result = order.kind == JobOrder::Kind::Start ? start(order, fabric, inventory) : end(order.id, order.by);
  } catch (const Error& refusal) {
    result = {{false, refusal.what()}, true};
  }
  watch_expiry();
  if (!result.ok || !result.job || !order.wait)
    return loop_.post([done = std::move(done), result = std::move(result)] { done(result); });
  const auto waiting = waiting_.emplace(waiting_.end(), loop_, order.kind, std::move(result), std::move(done));
  const bool settled = is_settled(*waiting);
  waiting->patience.start(settled ? Duration{} : kJobPatience, [this, waiting] {
    answer(*waiting, is_settled(*waiting));
    waiting_.erase(waiting);
  });
}

JobResult JobOrders::start(const JobOrder& order, const std::shared_ptr<const Fabric>& fabric,
                           const Inventory* inventory) {
  if (order.life && (*order.life <= Duration{} || *order.life > kLongestJobLife))
    throw Error("A job must expire after more than no time, and within 365d.");
  if (fabric_.lock() != fabric) servers_.emplace(*fabric);
  fabric_ = fabric;
  JobResult result;
  Job job = job_on(*fabric, *servers_, order.hosts, result.unknown, inventory);
  const std::shared_ptr<const Job> same = book_.find(order.id);
  // A server that has come or gone since the first start does not make it another job.
  job.asked = digest_of(lower_case(order.hosts));
  if (same && (same->asked == job.asked || same->servers == job.servers)) {
    if (order.life && same->expires != same->started + *order.life) {
      job = *same;
      job.expires = job.started + *order.life;
      book_.put(job);
    }
    result.message = fmt::format("Job {} is running already.", order.id);
  } else {
    if (book_.size() - (same ? 1 : 0) >= kMostJobs ||
        book_.port_count() - (same ? same->ports.size() : 0) + job.ports.size() > kMostJobPorts) {
      throw Error(fmt::format("Weft keeps at most {} jobs, with {} ports in all. End those that are over.", kMostJobs,
                              kMostJobPorts));
    }
    job.id = order.id;
    job.by = order.by;
    const std::vector<std::shared_ptr<const Job>>& running = book_.current()->running;
    last_start_ = std::max({loop_.wall_time(), last_start_ + Duration(1),
                            running.empty() ? WallTime() : running.back()->started + Duration(1)});
    job.started = last_start_;
    job.expires = job.started + order.life.value_or(kUsualJobLife);
    if (same) end(order.id, order.by);
    for (JobPort& port : job.ports) port.shared = book_.is_in_use(port.guid);
    book_.put(job);
    reporter_.tell(Severity::Info, EventKind::JobStarted, job.id, "the job started on " + servers_in_words(job), "", {},
                   order.by);
    result.message = fmt::format("Job {} has started on {}.", job.id, counted(job.servers.size(), "server"));
  }
  if (!result.unknown.empty())
    result.message += fmt::format(" Not in the subnet, and left out: {}.", list_some(result.unknown));
  result.job = book_.find(order.id);
  if (const std::vector<std::string> away = servers_away(*result.job, *fabric); !away.empty())
    result.message += fmt::format(" Part of the job, but away: {}.", list_some(away));
  return result;
}

JobResult JobOrders::end(const std::string& id, const std::string& by) {
  JobResult result;
  result.job = book_.find(id);
  result.message = fmt::format(fmt::runtime(result.job ? "Job {} has ended." : "Job {} is not running."), id);
  if (!result.job) return result;
  book_.end(id, by);
  reporter_.tell(
      Severity::Info, EventKind::JobEnded, id,
      "the job ended after " + format_duration(std::max<Duration>(Duration{}, loop_.wall_time() - result.job->started)),
      "", {}, by);
  return result;
}

void JobOrders::watch_expiry() {
  if (std::exchange(watched_, book_.current()) == book_.current()) return;
  Duration wait = kLongestBetweenExpiryLooks;
  const WallTime now = loop_.wall_time();
  for (const auto& job : watched_->running) wait = std::clamp<Duration>(job->expires - now, {}, wait);
  watched_->running.empty() ? expiry_.cancel() : expiry_.start(wait, [this] { expire(); });
}

void JobOrders::expire() {
  const std::shared_ptr<const Jobs> jobs = book_.current();
  for (const auto& job : jobs->running) {
    if (job->expires > loop_.wall_time()) continue;
    book_.end(job->id, job->by);
    reporter_.tell(Severity::Warning, EventKind::JobEnded, job->id,
                   "nobody ended the job within " + format_duration(job->expires - job->started), "let it expire");
  }
  watched_.reset();
  watch_expiry();
}

void JobOrders::settle(std::shared_ptr<const Jobs> jobs, std::shared_ptr<const RoutedJobs> routed,
                       std::vector<std::string> silent_switches) {
  silent_switches_ = std::move(silent_switches);
  settled_ = std::move(jobs);
  routed_ = std::move(routed);
  waiting_.remove_if([this](Waiting& waiting) { return is_settled(waiting) && (answer(waiting, true), true); });
}

bool JobOrders::is_settled(Waiting& waiting) const {
  if (!routed_) return false;
  const Job& job = *waiting.result.job;
  const auto is_it = [&](const std::shared_ptr<const Job>& other) { return other && other->serial() == job.serial(); };
  if (waiting.kind == JobOrder::Kind::End) return settled_ && !is_it(settled_->find(job.id));
  if (const auto routes = routed_->find(job.serial()); routes != routed_->end()) waiting.result.routes = routes->second;
  return waiting.result.routes || !is_it(book_.find(job.id));
}

void JobOrders::answer(Waiting& waiting, bool settled) {
  JobResult& result = waiting.result;
  if (result.routes) result.message += ' ' + routes_in_words(*result.job, *result.routes);
  if (!settled) result.message += " The manager is busy with the fabric, and the routes will follow.";
  if (settled && !silent_switches_.empty())
    result.message += fmt::format(" These switches do not answer, and keep the routes that they had: {}.",
                                  list_some(silent_switches_));
  intent_.secure([result = std::move(result), done = std::move(waiting.done)](IntentStore::Durability safe) mutable {
    result.replicated = safe.replicated;
    if (!safe.stored) result.message += " It is not stored, so a restart would undo it; see `weft status`.";
    if (safe.replicated == false) result.message += " No standby has stored it; see `weft peers`.";
    done(result);
  });
}

}  // namespace weft::sm
