#pragma once

// The order in which jobs are routed: those for hosts, then those for management, then idle entries. With a head
// start, the idle entries of a block follow its last host route at once, so that the block is written only once.

#include <functional>
#include <span>
#include <vector>

#include "routing/repair/head_start.h"
#include "routing/repair/job.h"

namespace weft::routing::repair {

class Schedule {
 public:
  /// For drafting, the host jobs are cut into so many runs. LIDs that are far apart seldom want the same cables.
  static constexpr size_t kStrands = 16;
  /// A strand sees what the others have booked after so many jobs.
  static constexpr size_t kJobsInARound = 16;

  /// Each list is by rising LID. `route` gives false if the rerouting has failed, and so does all that calls it.
  /// `is_hard` tells whether detours have had to be searched for.
  Schedule(std::span<Job> hosts, std::span<Job> management, std::span<Job> idle, const TableEditor& editor,
           HeadStart* head_start, std::function<bool(Job&)> route, std::function<bool()> is_hard);

  bool is_worth_drafting() const;
  size_t rounds() const { return (run_length() + kJobsInARound - 1) / kJobsInARound; }
  std::span<Job> share_of(size_t strand, size_t round) const;

  /// Both are for host jobs.
  bool route(Job& job) { return route_(job) && note_routed(job); }
  bool note_routed(Job& job);
  bool route_the_rest();

 private:
  struct Block {
    size_t jobs_left = 0;  ///< Management jobs are never counted down, so their blocks wait until the end.
    size_t routes = 0;
  };

  size_t run_length() const { return (hosts_.size() + kStrands - 1) / kStrands; }
  bool route_once(Job& job);

  std::span<Job> hosts_, management_, idle_;
  const TableEditor& editor_;
  HeadStart* head_start_;
  std::function<bool(Job&)> route_;
  std::function<bool()> is_hard_;
  std::vector<Block> blocks_;
  size_t host_routes_ = 0;
};

}  // namespace weft::routing::repair
