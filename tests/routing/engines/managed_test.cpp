// What the engines decide reaches the hardware and the path records, under a whole manager.

#include <gmock/gmock.h>

#include "routing/engines/draft.h"
#include "sm/policy/policy_plan.h"
#include "sm/rig.h"

namespace weft::routing::engine_tests {
namespace {

sm::Settings with_engine(const char* engine) {
  sm::Settings settings;
  settings.routing.engine = engine;
  return settings;
}

/// The hardware's tables must be safe at the service levels that hosts are told, and not without them.
void expect_lanes_in_force(testing::Rig& rig, const sm::Snapshot& snapshot) {
  const Fabric& fabric = *snapshot.fabric;
  ASSERT_EQ(snapshot.routes->engine, "lanes");
  const Tables tables = rig.network.tables().aligned_to(fabric);
  EXPECT_FALSE(verify(snapshot.problem, tables).safe());
  EXPECT_TRUE(verify(snapshot.problem, tables, snapshot.routes->lanes.get()).passed());
  const std::vector<PortRef> hosts = hosts_of(fabric);
  for (const PortRef from : hosts) {
    for (const PortRef to : hosts) {
      const Lid lid = fabric.port(to).lid;
      const uint8_t level = snapshot.policy->service_level({from, to});
      if (from == to) continue;
      ASSERT_EQ(level, snapshot.routes->lanes->service_level(fabric.port(from).peer.node, lid));
      ASSERT_EQ(rig.network.deliver({.from = fabric.key(from), .to = lid, .service_level = level}).loss,
                sim::Loss::None);
    }
  }
}

TEST(ManagedLanes, HoldAtBringUpAndAfterACableIsLost) {
  testing::Rig rig("torus 6 5 1");
  const sm::Manager& manager = rig.bring_up(with_engine("lanes")).manager;
  expect_lanes_in_force(rig, *manager.snapshot());
  rig.network.unplug(rig.port("sw2-2-0", 5));
  ASSERT_TRUE(rig.settle());
  expect_lanes_in_force(rig, *manager.snapshot());
}

TEST(ManagedTree, NeedsNoListsForAMissingCableAHostOnASpineAndAggregationNodes) {
  Draft draft("tree3 6");
  draft.cut("leaf02-001", "spine02-000");
  draft.add_host("ufm", "spine04-001");
  draft.add_aggregation_nodes();
  testing::Rig rig(*draft.problem().fabric);
  const sm::Manager& manager = rig.bring_up({}, rig.port("ufm")).manager;
  EXPECT_EQ(rig.fault(), "");
  EXPECT_EQ(manager.snapshot()->routes->engine, "tree");
  EXPECT_THAT(manager.snapshot()->routes->reason, ::testing::HasSubstr("3 tiers with 18 leaves, 1 host above"));
}

}  // namespace
}  // namespace weft::routing::engine_tests
