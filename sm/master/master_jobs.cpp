// The pass for jobs. It runs only while all else is done, and any trap that asks for a pass stops it. What it has not
// written by then is part of the routes from which the next pass starts.

#include "sm/master/master.h"

namespace weft::sm {

bool Master::jobs_come_next() const {
  const Survey& survey = manager_.survey;
  if (manager_.pending.requested() || !reconciled_ || reconciled_->survey != survey.version()) return false;
  return applied().routes && applied().basis && applied().damage == survey.damage() &&
         job_router_.is_behind(reconciled_->intent->jobs, *applied().routes) && manager_.alone();
}

Task Master::route_jobs() {
  Survey& survey = manager_.survey;
  const TimePoint began = loop_.now();
  pass_ = Pass{.intent = reconciled_->intent, .for_jobs = true};
  const std::stop_token stop = pass_->stop.get_token();
  Plan plan{.intent = pass_->intent,
            .damage = survey.damage(),
            .problem = published_->problem,
            .basis = *applied().basis,
            .dispensable = true};
  proof_audit_.cancel();
  const std::shared_ptr<const routing::Routes> before = applied().routes;
  const Tables installed = survey.tables_to_plan_on();
  co_await job_router_.plan(plan, before, installed, stop);
  const bool undisturbed =
      !stop.stop_requested() && !manager_.pending.requested() && reconciled_ && reconciled_->survey == survey.version();
  if (undisturbed && plan.routes) {
    manager_.writer.begin_pass(std::nullopt);
    co_await programmer_.move_routes(plan, pass_->record.work, stop);
  }
  end_job_pass(plan, undisturbed);
  if (pass_->record.work.complete) {
    ++manager_.stats.job_passes;
    manager_.stats.last_job_pass = loop_.now() - began;
  }
  end_pass();
}

void Master::end_job_pass(const Plan& plan, bool undisturbed) {
  const bool whole = !pass_->stop.stop_requested() && (!plan.routes || manager_.writer.pass_is_whole());
  const bool taken = undisturbed && (!plan.routes || applied().routes == plan.routes);
  if (taken) {
    job_router_.commit();
  } else {
    undisturbed&& whole && !manager_.writer.fenced() ? job_router_.refuse() : job_router_.abandon();
  }
  if (!taken || !whole || !reconciled_ || (plan.routes && !pass_->record.work.complete)) {
    reconciled_.reset();
    manager_.pending.request();
    return;
  }
  if (!manager_.pending.requested()) reconciled_->survey = manager_.survey.version();
  const auto snapshot = std::make_shared<Snapshot>(*published_);
  snapshot->job_routes = job_router_.routed_in(applied().routes.get());
  snapshot->moved.emplace();
  if (plan.routes) {
    snapshot->moved.reset();
    snapshot->tables = manager_.survey.tables().aligned_to(*snapshot->fabric);
    snapshot->routes = plan.routes;
  }
  published_ = snapshot;
  manager_.publish(snapshot);
  administrator_.publish(snapshot, true);
  proof_audit_.follow(applied().routes);
}

/// Follows every pass, so that an order is answered by whichever leaves the hardware with its routes.
void Master::settle_jobs() {
  if (!reconciled_ || !applied().routes || applied().damage != manager_.survey.damage()) return;
  const std::shared_ptr<const Jobs>& jobs = reconciled_->intent->jobs;
  job_orders_.settle(job_router_.is_behind(jobs, *applied().routes) ? job_router_.followed() : jobs,
                     job_router_.routed_in(applied().routes.get()), silent_switches(*published_->fabric));
}

}  // namespace weft::sm
