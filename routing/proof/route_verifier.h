#pragma once

#include <optional>

#include "routing/proof/proof.h"
#include "routing/proof/route_resolver.h"

namespace weft::routing::proof {

/// A route that does not arrive, or that rides the wrong lane.
struct Fault {
  enum class Kind : uint8_t { BadLane, Loop, Lost };
  Kind kind;
  size_t lid;
  NodeIndex from;
  auto operator<=>(const Fault&) const = default;
};

/// One thread's share of a proof: it follows the routes that it is given, and gathers their turns and faults.
class RouteVerifier {
 public:
  RouteVerifier(const Wiring& wiring, const Lanes* lanes);

  /// Follows one LID from `sources`. If a route is at fault it follows the LID from all switches, so that the counts of
  /// broken routes are exact. Each LID may be inspected once.
  void inspect(size_t lid, Column column, std::span<const NodeIndex> sources);
  void absorb(const RouteVerifier& other);
  /// Gives a proof the broken routes and the forwarding loop.
  void report_faults(Proof& proof) const;

  ChannelDependencies host_turns, management_turns;
  ChannelDependencies stray_turns;  ///< Towards LIDs that are unknown or out of reach.
  std::optional<Fault> first_fault;

 private:
  struct Counts {
    uint64_t broken_pairs = 0, broken_to_switch = 0, broken_to_manager = 0;
  };

  void follow_routes(size_t lid, Column column, std::span<const NodeIndex> sources);
  void follow_strays(size_t lid, Column column, std::span<const NodeIndex> sources);
  bool has_good_lane(NodeIndex from, size_t lid) const;
  bool passes_at_once(size_t lid, Column column);
  void follow_lane(int lane, size_t lid, Column column, std::span<const NodeIndex> sources);
  void note(Fault fault);

  const Wiring& wiring_;
  const Lanes* lanes_;
  RouteTracer tracer_;
  RouteResolver resolver_;
  std::vector<size_t> a_host_on_;  // By switch, the LID of one of its hosts. Only with lanes.
  Counts counts_;
  bool forwarding_loop_ = false, needlessly_broken_ = false;
  std::vector<Lid> faulty_lids_;
};

/// The ports behind `indices`.
std::vector<PortRef> ports_at(const Wiring& wiring, std::span<const PortIndex> indices);

}  // namespace weft::routing::proof
