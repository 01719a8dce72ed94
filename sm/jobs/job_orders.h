#pragma once

// A master's handling of jobs: it takes their starts and ends, lets forgotten ones expire, and answers each order once
// the routes have followed it.

#include <list>

#include "fabric/servers.h"
#include "sm/intent/intent_store.h"
#include "sm/jobs/order.h"
#include "sm/model/reporter.h"

namespace weft::sm {

class JobOrders {
 public:
  JobOrders(EventLoop& loop, IntentStore& intent, const Reporter& reporter);
  ~JobOrders();

  /// `inventory` may be null.
  void take(const JobOrder& order, const std::shared_ptr<const Fabric>& fabric, const Inventory* inventory,
            JobDone done);
  /// Says that the routes in the hardware are those for `jobs`, which may be null, as far as `routed` has them.
  void settle(std::shared_ptr<const Jobs> jobs, std::shared_ptr<const RoutedJobs> routed,
              std::vector<std::string> silent_switches);
  /// Call it when a peer may have changed the jobs.
  void watch_expiry();

 private:
  struct Waiting {
    Waiting(EventLoop& loop, JobOrder::Kind order, JobResult so_far, JobDone callback)
        : kind(order), result(std::move(so_far)), done(std::move(callback)), patience(loop) {}

    JobOrder::Kind kind;
    JobResult result;
    JobDone done;
    Timer patience;
  };

  JobResult start(const JobOrder& order, const std::shared_ptr<const Fabric>& fabric, const Inventory* inventory);
  JobResult end(const std::string& id, const std::string& by);
  void expire();
  bool is_settled(Waiting& waiting) const;
  void answer(Waiting& waiting, bool settled);

  EventLoop& loop_;
  IntentStore& intent_;
  JobBook& book_;
  const Reporter& reporter_;
  std::weak_ptr<const Fabric> fabric_;
  std::optional<Servers> servers_;  // Of that fabric.
  std::shared_ptr<const Jobs> settled_, watched_;
  std::shared_ptr<const RoutedJobs> routed_;
  std::vector<std::string> silent_switches_;
  std::list<Waiting> waiting_;
  WallTime last_start_;
  Timer expiry_;
};

}  // namespace weft::sm
