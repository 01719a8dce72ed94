#pragma once

// A fabric that suffers faults, and a manager in miniature that follows them. The referee looks at the tables after
// every single block write, and the test fails on a loop, or on a lost route in an update that is not disruptive.

#include <random>
#include <set>

#include "routing/referee.h"
#include "routing/update.h"

namespace weft::routing::safety_tests {

/// A small fabric of a generated shape, with at most `hosts` on a switch, and LIDs.
Fabric small_fabric(std::string_view shape, int hosts = 99, double cut_percent = 0, uint32_t seed = 1, int lmc = 0);

bool same_entries(const Tables& a, const Tables& b);

struct Outcome {
  int blocks = 0;
  int moved_needlessly = 0;  ///< Routes that still worked, over no drained cable, and moved.
  bool disruptive = false;
};

class Stage {
 public:
  explicit Stage(Fabric whole, Options options = {}, uint32_t seed = 1);

  /// Plans, or repairs what `cut` and the other faults have changed, and writes the result.
  Outcome follow();
  Outcome restart();
  Outcome rebalance();

  const Fabric& whole() const { return whole_; }
  /// Between switches, each by its lower end.
  std::vector<PortKey> cables() const;
  std::vector<PortKey> hosts() const;
  Guid named(std::string_view description) const;
  const Problem& problem() const { return problem_; }
  const Routes& routes() const { return routes_; }
  /// The host routes that take a cable, either way.
  int routes_over(PortKey cable) const;
  double load_over_bound() const;

  Options options;
  std::set<PortKey> cut, drained;
  std::set<PortKey> absent, unknown;  ///< Hosts that are unplugged, with and without a remembered place.
  std::set<Guid> off, silent;
  Tables installed;

 private:
  enum class Way : uint8_t { Plan, Repair, Adopt };

  Outcome take(Way way);
  Fabric present_fabric() const;
  void frame_problem();
  void write(const Update& update, Outcome& outcome);

  Fabric whole_;
  Problem problem_;
  Routes routes_;
  std::set<PortKey> active_;
  std::mt19937 random_;
};

}  // namespace weft::routing::safety_tests
