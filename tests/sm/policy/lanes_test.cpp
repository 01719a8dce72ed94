#include <gmock/gmock.h>

#include "sm/policy/lane_tables.h"
#include "sm/policy/policies.h"

namespace weft::testing {
namespace {

constexpr uint64_t kNvmeServiceId = 0x01061144;

sm::Settings with_storage_class(uint32_t share = 30) {
  sm::Settings settings;
  settings.policy.classes = {{.name = "default", .share = 100 - share},
                             {.name = "storage",
                              .share = share,
                              .service_level = 3,
                              .matches = {{.service_ids = {{kNvmeServiceId, kNvmeServiceId}}}}}};
  return settings;
}

double lane_share(const mad::Attribute& arbitration, int lane) {
  double own = 0, all = 0;
  for (size_t entry = 0; entry < arbitration.size(); entry += 2) {
    all += arbitration[entry + 1];
    own += arbitration[entry] == lane ? arbitration[entry + 1] : 0;
  }
  return own / all;
}

/// Every cabled port, from every input, sends level 3 on lane 1 with this share, and all else on lane 0.
void expect_storage_lane(Rig& rig, double share) {
  const auto fabric = rig.network.fabric();
  for (const Link& link : fabric->links()) {
    for (const PortRef end : {link.a, link.b}) {
      SCOPED_TRACE(fabric->name(end));
      const bool on_switch = fabric->is_switch(end.node);
      const PortKey key = fabric->key(end), way_in = on_switch ? PortKey{key.node, PortNumber{0}} : key;
      for (int input = 0; input <= (on_switch ? fabric->node(end.node).port_count() : 0); ++input) {
        const auto map =
            rig.network.read(way_in, mad::attribute::kSlToVlTable, on_switch ? input << 8 | raw(end.port) : 0);
        ASSERT_EQ(map, (mad::Attribute{0x00, 0x01}));
      }
      const auto low = rig.network.read(way_in, mad::attribute::kVlArbitrationTable, 1 << 16 | raw(end.port));
      ASSERT_NEAR(lane_share(low.value_or(mad::Attribute{}), 1), share, 0.01);
      ASSERT_EQ(rig.network.read(way_in, mad::attribute::kVlArbitrationTable, 3 << 16 | raw(end.port)),
                mad::Attribute{});
    }
  }
}

TEST(TrafficClasses, EveryPortGetsTheirLanesAndShares) {
  for (const bool optimized : {true, false}) {
    Rig rig("tree2 4", {.traits = {.optimized_sl_to_vl = optimized}});
    const Daemon& daemon = rig.bring_up(with_storage_class());
    EXPECT_EQ(rig.fault(), "");
    EXPECT_EQ(daemon.alarm("policy_incomplete"), "");
    EXPECT_EQ(rig.network.stats().refusals, 0U);
    expect_storage_lane(rig, 0.3);
  }
}

TEST(TrafficClasses, ARebootedSwitchAndItsNeighboursGetThemBack) {
  Rig rig("tree2 4");
  rig.bring_up(with_storage_class());
  rig.network.reboot(rig.node("spine"), std::chrono::milliseconds(100));
  rig.network.reboot(hosts_of(rig)[0].node, std::chrono::milliseconds(100));
  rig.settle();
  expect_storage_lane(rig, 0.3);
}

TEST(TrafficClasses, NewSharesRewriteOnlyTheArbitration) {
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up(with_storage_class());
  const SetLog log(rig);
  reload_and_settle(rig, daemon, with_storage_class());
  EXPECT_EQ(log.sets.size(), 0U);
  reload_and_settle(rig, daemon, with_storage_class(5));
  expect_storage_lane(rig, 0.05);
  EXPECT_EQ(log.sets.size(), log.count(mad::attribute::kVlArbitrationTable));
}

TEST(TrafficClasses, ARestartRepeatsOnlyTheMappingsThatCostMoreToReadThanToWrite) {
  for (const bool optimized : {true, false}) {
    Rig rig("tree2 4", {.traits = {.optimized_sl_to_vl = optimized}});
    Daemon& daemon = rig.bring_up(with_storage_class());
    const SetLog log(rig);
    rig.restart(daemon);
    rig.settle();
    const auto fabric = rig.network.fabric();
    size_t switch_ports = 0;
    for (const Link& link : fabric->links()) {
      for (const PortRef end : {link.a, link.b}) switch_ports += fabric->is_switch(end.node) ? 1 : 0;
    }
    EXPECT_EQ(log.count(mad::attribute::kSlToVlTable), optimized ? switch_ports : 0);
    EXPECT_EQ(log.count(mad::attribute::kVlArbitrationTable), 0U);
    expect_storage_lane(rig, 0.3);
  }
}

TEST(TrafficClasses, APortThatMissesNewSharesGetsThemLater) {
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up(with_storage_class());
  const PortKey deaf = hosts_of(rig)[0];
  rig.network.silence(deaf.node);
  daemon.manager.reload(with_storage_class(5));
  rig.loop.run_for(std::chrono::seconds(20));
  rig.network.silence(deaf.node, false);
  rig.loop.run_for(std::chrono::seconds(60));
  expect_storage_lane(rig, 0.05);
}

TEST(TrafficClasses, APartitionMayNameLevelZeroWhereTheDefaultClassHasAnother) {
  const sm::Policy policy{.partitions = {{.name = "blue", .key = 1, .service_level = 0}},
                          .classes = {{.name = "default", .service_level = 2}, {.name = "blue"}}};
  const auto plan = sm::plan_policy(policy, {}, std::make_shared<Fabric>(generate("tree2 4")), {}, nullptr, nullptr);
  EXPECT_EQ(plan->service_level({.pkey = 1}), 0);
  EXPECT_EQ(plan->service_level({}), 2);
}

TEST(TrafficClasses, TurningThemOnDropsNoPacketAtAnyWrite) {
  Rig rig("tree2 4");
  const auto hosts = hosts_of(rig);
  Daemon& daemon = rig.bring_up();
  int writes = 0, losses = 0;
  rig.network.observe_sets([&](const sim::AppliedSet&) {
    ++writes;
    for (const PortKey to : std::span(hosts).subspan(1)) {
      losses += rig.network.deliver({.from = hosts[0], .to = rig.lid(to)}).receivers.empty() ? 1 : 0;
    }
  });
  reload_and_settle(rig, daemon, with_storage_class());
  rig.network.observe_sets([](const sim::AppliedSet&) {});
  EXPECT_GT(writes, 0);
  EXPECT_EQ(losses, 0);
}

TEST(TrafficClasses, TheAuditFindsNothingToMendInThem) {
  for (const bool optimized : {true, false}) {
    Rig rig("tree2 4", {.traits = {.optimized_sl_to_vl = optimized}});
    sm::Settings settings = with_storage_class();
    settings.audit_interval = std::chrono::seconds(20);
    rig.bring_up(settings);
    const SetLog log(rig);
    rig.loop.run_for(std::chrono::seconds(60));
    EXPECT_EQ(log.sets.size(), 0U);
  }
}

TEST(TrafficClasses, MatchByPartitionRoleServiceAndOrder) {
  const Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  const auto fabric = rig.network.fabric();
  sm::Policy policy = with_storage_class().policy;
  policy.partitions = {tenant(1, h)};
  policy.partitions[0].ipoib.emplace();
  policy.classes.push_back({.name = "tenant", .service_level = 4, .matches = {{.partitions = {1}}}});
  policy.classes.push_back(
      {.name = "disks", .service_level = 5, .matches = {{.either_end = {.roles = {Role::Storage}}}}});
  const auto plan = [&] {
    return sm::plan_policy(policy, {.storage = {.guids = {h[2].node}}}, fabric, {}, nullptr, nullptr);
  };
  const auto level = [&](int to, sm::PKey key, std::optional<uint64_t> service) {
    return plan()->service_level({fabric->find(h[0]), fabric->find(h[to]), kNoLid, key, service});
  };
  EXPECT_EQ(level(1, 0xFFFF, {}), 0);
  EXPECT_EQ(level(1, 0xFFFF, kNvmeServiceId), 3);
  EXPECT_EQ(level(1, 0x8001, {}), 4);
  EXPECT_EQ(level(2, 0xFFFF, {}), 5);
  EXPECT_EQ(level(2, 0x8001, kNvmeServiceId), 3);
  EXPECT_EQ(plan()->groups().at(1).service_level, 4) << "the broadcast group follows its partition";
  policy.classes.back().matches[0].order = -1;
  EXPECT_EQ(level(2, 0x8001, kNvmeServiceId), 5);
}

TEST(TrafficClasses, EachGetsAWholeSetOfTheRoutingEnginesLanesOrNoneIsInForce) {
  const auto fabric = std::make_shared<const Fabric>(with_lids(generate("tree2 4")));
  const PortRef from = fabric->endpoints().back(), to = fabric->endpoints()[fabric->switch_count()];
  const sm::Flow storage{.from = from, .to = to, .service_id = kNvmeServiceId};
  routing::Lanes lanes{4, Tables::empty_for(*fabric)};
  for (TableRow& row : lanes.service_levels.rows) row = std::make_shared<TableRow::element_type>(64, 2);
  auto plan = sm::plan_policy(with_storage_class().policy, {}, fabric, {}, &lanes, nullptr);
  EXPECT_EQ(plan->service_level({from, to}), 2);
  EXPECT_EQ(plan->service_level(storage), 6);
  EXPECT_FALSE(plan->allows_level(storage, 5));

  lanes.count = 5;
  plan = sm::plan_policy(with_storage_class().policy, {}, fabric, {}, &lanes, nullptr);
  EXPECT_EQ(plan->service_level(storage), 2);
  EXPECT_THAT(plan->warnings(), ::testing::ElementsAre(::testing::HasSubstr("not in force")));
}

TEST(TrafficClasses, DoubleUpOnAPortWithFewLanes) {
  const sm::LanePlan plan{.lane_of_level = {0, 1, 2}, .shares = {50, 30, 20}};
  EXPECT_EQ(sm::level_to_lane_table(plan, 2), (mad::Attribute{0x01, 0x00}));
  EXPECT_NEAR(lane_share(sm::arbitration_table(plan, 2, 8), 0), 0.7, 0.01);
  EXPECT_GT(lane_share(sm::arbitration_table({.shares = {10000, 1}}, 8, 8), 1), 0) << "no class starves";
}

}  // namespace
}  // namespace weft::testing
