#include <gmock/gmock.h>

#include <random>

#include "sm/policy/policies.h"

namespace weft::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

bool talks(const Rig& rig, PortKey from, PortKey to, sm::PKey key, bool forged = false) {
  return !rig.network.deliver({.from = from, .to = rig.lid(to), .pkey = key, .forged = forged}).receivers.empty();
}

/// Up to the last slot in use.
std::vector<uint16_t> key_table(const Rig& rig, PortKey port) {
  std::vector<uint16_t> table = rig.network.pkeys(port);
  while (!table.empty() && sm::partition_of(table.back()) == 0) table.pop_back();
  return table;
}

bool enforces(const Rig& rig, PortKey port) {
  const mad::Attribute info = rig.network.port_info(port);
  return mad::get(info, IB_PORT_PART_EN_INB_F) != 0 && mad::get(info, IB_PORT_PART_EN_OUTB_F) != 0;
}

TEST(Partitions, NothingIsWrittenWhenNothingIsConfigured) {
  Rig rig("tree2 4");
  const SetLog log(rig);
  rig.bring_up();
  ASSERT_EQ(rig.fault(), "");
  EXPECT_EQ(log.count(mad::attribute::kPKeyTable), 0U);
  EXPECT_EQ(log.count(mad::attribute::kSlToVlTable), 0U);
  EXPECT_EQ(log.count(mad::attribute::kVlArbitrationTable), 0U);
  const auto hosts = hosts_of(rig);
  EXPECT_TRUE(talks(rig, hosts[0], hosts[1], sm::kDefaultPartition));
}

TEST(Partitions, APacketCannotCrossThem) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  const Daemon& daemon = rig.bring_up(with_tenants({tenant(1, {h[0], h[1]}), tenant(2, {h[2]}, {h[3], h[4]})}));
  ASSERT_EQ(rig.fault(), "");
  EXPECT_EQ(daemon.alarm("policy_incomplete"), "");
  const std::set<std::tuple<size_t, size_t, int>> allowed{{0, 1, 1}, {2, 3, 2}, {2, 4, 2}};
  for (size_t a = 0; a < h.size(); ++a) {
    EXPECT_TRUE(talks(rig, h[a], daemon.port, sm::kDefaultPartition));
    for (size_t b = 0; b < h.size(); ++b) {
      for (const sm::PKey key : {sm::PKey{1}, sm::PKey{2}, sm::kDefaultPartition}) {
        if (a == b) continue;
        EXPECT_EQ(talks(rig, h[a], h[b], key), allowed.contains({std::min(a, b), std::max(a, b), key}))
            << a << " to " << b << " in " << key;
      }
    }
  }
}

TEST(Partitions, SwitchPortsThatFaceHostsStopAForgedKey) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  sm::Settings settings = with_tenants({tenant(1, {h[0], h[1]})});
  Daemon& daemon = rig.bring_up(settings);
  const auto forged = rig.network.deliver({.from = h[2], .to = rig.lid(h[0]), .pkey = 0x8001, .forged = true});
  EXPECT_EQ(forged.loss, sim::Loss::Partition);
  EXPECT_EQ(forged.lost_at, far_end(rig, h[2]));
  const auto fabric = rig.network.fabric();
  for (const Link& link : fabric->links()) {
    EXPECT_EQ(enforces(rig, fabric->key(link.a)), !fabric->is_switch(link.b.node)) << fabric->name(link.a);
  }

  settings.policy.enforce = false;
  reload_and_settle(rig, daemon, settings);
  EXPECT_TRUE(talks(rig, h[2], h[0], 0x8001, true));
  EXPECT_FALSE(talks(rig, h[2], h[0], 1));
}

TEST(Partitions, MembersGoByNamePatternAndFollowARename) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  rig.network.rename(h[0].node, "blue-1 mlx5_0");
  rig.network.rename(h[1].node, "blue-2 mlx5_0");
  sm::Partition blue = tenant(1, {});
  blue.members.back().ports.selector.patterns = {"blue-*"};
  rig.bring_up(with_tenants({blue}));
  EXPECT_TRUE(talks(rig, h[0], h[1], 1));
  rig.network.rename(h[1].node, "red-1 mlx5_0");
  rig.network.rename(h[2].node, "blue-3 mlx5_0");
  rig.settle();
  EXPECT_FALSE(talks(rig, h[0], h[1], 1));
  EXPECT_TRUE(talks(rig, h[0], h[2], 1));
}

TEST(Partitions, KeysKeepTheirSlotsThroughReloadsRebootsAndRestarts) {
  Rig rig("tree2 4");
  const PortKey host = hosts_of(rig)[0];
  Daemon& daemon = rig.bring_up(with_tenants({tenant(5, {host}), tenant(6, {host}), tenant(7, {host})}));
  EXPECT_THAT(key_table(rig, host), ElementsAre(0x7FFF, 0x8005, 0x8006, 0x8007));

  // A queue pair may still point at the freed slot, so the newcomer gets another.
  reload_and_settle(rig, daemon, with_tenants({tenant(1, {host}), tenant(6, {}, {host}), tenant(7, {host})}));
  const std::vector<uint16_t> expected{0x7FFF, 0, 0x0006, 0x8007, 0x8001};
  EXPECT_EQ(key_table(rig, host), expected);

  Daemon& again = rig.restart(daemon);
  rig.settle();
  rig.network.reboot(host.node, std::chrono::milliseconds(100));
  rig.settle();
  EXPECT_EQ(key_table(rig, host), expected);

  reload_and_settle(rig, again, with_tenants({tenant(5, {host}), tenant(7, {host})}));
  EXPECT_THAT(key_table(rig, host), ElementsAre(0x7FFF, 0x8005, 0, 0x8007));
}

TEST(Partitions, ANewManagerWithNoLedgerKeepsTheSlotsAndWritesNoKey) {
  Rig rig("tree2 4");
  const PortKey host = hosts_of(rig)[0];
  Daemon& daemon = rig.bring_up(with_tenants({tenant(7, {host})}));
  const sm::Settings settings = with_tenants({tenant(1, {host}), tenant(7, {host})});
  reload_and_settle(rig, daemon, settings);
  rig.crash(daemon);
  const SetLog log(rig);
  rig.bring_up(settings);
  EXPECT_THAT(key_table(rig, host), ElementsAre(0x7FFF, 0x8007, 0x8001));
  EXPECT_EQ(log.count(mad::attribute::kPKeyTable), 0U);
}

TEST(Partitions, OneMayTakeTheFirstSlotAndGiveItUp) {
  Rig rig("tree2 4");
  const PortKey host = hosts_of(rig)[0];
  sm::Partition first = tenant(9, {host});
  first.first_slot = true;
  Daemon& daemon = rig.bring_up(with_tenants({first}));
  EXPECT_THAT(key_table(rig, host), ElementsAre(0x8009, 0x7FFF));
  first.key = 10;
  reload_and_settle(rig, daemon, with_tenants({first}));
  EXPECT_THAT(key_table(rig, host), ElementsAre(0x800A, 0x7FFF));
  reload_and_settle(rig, daemon, {});
  EXPECT_THAT(key_table(rig, host), ElementsAre(0xFFFF));
}

TEST(Partitions, AReloadWritesOnlyThePortsThatItChanges) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  Daemon& daemon = rig.bring_up(with_tenants({tenant(1, {h[0], h[1]})}));
  const SetLog log(rig);
  reload_and_settle(rig, daemon, daemon.settings);
  EXPECT_EQ(log.sets.size(), 0U);
  reload_and_settle(rig, daemon, with_tenants({tenant(1, {h[0], h[1], h[2]})}));
  std::vector<Guid> written;
  written.reserve(log.sets.size());
  for (const sim::AppliedSet& set : log.sets) written.push_back(set.target.node);
  EXPECT_THAT(written, ::testing::UnorderedElementsAre(h[2].node, far_end(rig, h[2]).node));
}

TEST(Partitions, RemovingThemAllOpensTheFabricAgain) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  rig.crash(rig.bring_up(with_tenants({tenant(1, {h[0]}), tenant(2, {h[1]})})));
  rig.bring_up();
  EXPECT_TRUE(talks(rig, h[0], h[1], sm::kDefaultPartition));
  EXPECT_THAT(key_table(rig, h[0]), ElementsAre(0xFFFF));
}

TEST(Partitions, KeysMayFillSeveralBlocks) {
  Rig rig("tree2 4", {.traits = {.enforcement_pkeys = 128}});
  const auto h = hosts_of(rig);
  std::vector<sm::Partition> many;
  for (sm::PKey key = 1; key <= 100; ++key) many.push_back(tenant(key, {h[0], h[1]}));
  const Daemon& daemon = rig.bring_up(with_tenants(many));
  EXPECT_EQ(daemon.alarm("policy_incomplete"), "");
  for (sm::PKey key = 1; key <= 100; ++key) EXPECT_TRUE(talks(rig, h[0], h[1], key)) << key;
}

TEST(Partitions, WhatTheHardwareCannotDoRaisesAnAlarmAndTheRestWorks) {
  const std::vector<std::pair<sim::Traits, std::string>> cases{{{.adapter_pkeys = 2}, "too small"},
                                                               {{.enforcement_pkeys = 0}, "cannot enforce"},
                                                               {{.enforcement_pkeys = 2}, "only its adapter enforces"}};
  for (const auto& [traits, words] : cases) {
    Rig rig("tree2 4", {.traits = traits});
    const auto h = hosts_of(rig);
    const Daemon& daemon = rig.bring_up(with_tenants({tenant(1, {h[0], h[1]}), tenant(2, {h[0]})}));
    EXPECT_EQ(rig.fault(), "");
    EXPECT_THAT(daemon.alarm("policy_incomplete"), HasSubstr(words));
    EXPECT_TRUE(talks(rig, h[0], h[1], 1));
    EXPECT_TRUE(talks(rig, h[0], daemon.port, sm::kDefaultPartition));
    for (int pass = 0; pass < 2; ++pass) {
      rig.network.rename(h.back().node, fmt::format("bystander {}", pass));
      rig.settle();
      EXPECT_THAT(daemon.alarm("policy_incomplete"), HasSubstr(words)) << "after a pass that is about another node";
    }
  }
}

TEST(Partitions, AHostWhoseKeysCannotBeWrittenDoesNotBecomeActive) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  rig.network.set_filter([&](const sim::Transit& transit) {
    const bool lost = transit.to == h[0] && transit.smp().header.attribute == mad::attribute::kPKeyTable;
    return lost ? sim::Verdict::Drop : sim::Verdict::Pass;
  });
  rig.start(with_tenants({tenant(1, {h[0], h[1]})}));
  rig.loop.run_for(std::chrono::seconds(30));
  EXPECT_NE(rig.state(h[0]), PortState::Active);
  EXPECT_EQ(rig.state(h[1]), PortState::Active);
  rig.network.set_filter([](const sim::Transit&) { return sim::Verdict::Pass; });
  rig.loop.run_for(std::chrono::seconds(60));
  EXPECT_TRUE(talks(rig, h[0], h[1], 1));
}

TEST(Partitions, TheAuditMendsAKeyThatSomeoneElseWrote) {
  Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  sm::Settings settings = with_tenants({tenant(1, {h[0]})});
  settings.audit_interval = std::chrono::seconds(20);
  rig.bring_up(settings);
  ASSERT_EQ(rig.network.write(h[1], mad::attribute::kPKeyTable, 0, {0x7F, 0xFF, 0x80, 0x01}), 0);
  rig.loop.run_for(std::chrono::seconds(60));
  EXPECT_THAT(key_table(rig, h[1]), ElementsAre(0x7FFF));
}

/// Who may talk to whom, worked out apart from the planner.
struct Tenancy {
  static constexpr sm::PKey kTenants = 3;

  Tenancy(const std::vector<PortKey>& hosts, std::mt19937& random) {
    std::vector<sm::Partition> partitions;
    for (sm::PKey key = 1; key <= kTenants; ++key) {
      std::array<std::vector<PortKey>, 3> by_weight;
      for (const PortKey host : hosts) by_weight.at(weights[{host, key}] = random() % 3).push_back(host);
      partitions.push_back(tenant(key, by_weight[2], by_weight[1]));
      partitions.back().first_slot = random() % 4 == 0;
    }
    settings = with_tenants(partitions);
  }

  /// None, limited and full weigh 0, 1 and 2.
  bool allows(PortKey a, PortKey b, sm::PKey key) const {
    return key != sm::kDefaultPartition && weights.at({a, key}) + weights.at({b, key}) >= 3;
  }

  std::map<std::pair<PortKey, sm::PKey>, size_t> weights;
  sm::Settings settings;
};

/// Counts the pairs that talk though neither policy lets them, and those that are mute though both do.
std::pair<int, int> breaches_and_outages(const Rig& rig, const std::vector<PortKey>& hosts, const Tenancy& before,
                                         const Tenancy& after) {
  std::pair<int, int> found;
  for (size_t a = 0; a < hosts.size(); ++a) {
    for (size_t b = 0; b < a; ++b) {
      for (const sm::PKey key : {sm::PKey{1}, sm::PKey{2}, sm::PKey{3}, sm::kDefaultPartition}) {
        const bool was = before.allows(hosts[a], hosts[b], key), will = after.allows(hosts[a], hosts[b], key);
        if (was == will) (was ? found.second : found.first) += talks(rig, hosts[a], hosts[b], key) != was ? 1 : 0;
      }
    }
  }
  return found;
}

TEST(Partitions, NoWriteOfABringUpReloadOrRebootOpensABreach) {
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    SCOPED_TRACE(seed);
    Rig rig("tree2 4", {.seed = seed, .faults = {.loss = seed % 2 == 0 ? 0.03 : 0}});
    const auto hosts = hosts_of(rig);
    std::mt19937 random(seed);
    Tenancy before(hosts, random), after = before;
    int breaches = 0;
    rig.network.observe_sets([&](const sim::AppliedSet& set) {
      if (set.attribute != mad::attribute::kPKeyTable && set.attribute != mad::attribute::kPortInfo) return;
      breaches += breaches_and_outages(rig, hosts, before, after).first;
    });
    Daemon& daemon = rig.bring_up(before.settings);
    for (int round = 0; round < 4; ++round) {
      after = Tenancy(hosts, random);
      reload_and_settle(rig, daemon, after.settings);
      before = after;
      const PortKey host = hosts[random() % hosts.size()];
      rig.network.reboot(round % 2 == 0 ? host.node : far_end(rig, host).node, std::chrono::milliseconds(100));
      rig.loop.run_for(std::chrono::seconds(25));
      ASSERT_TRUE(rig.settle());
      EXPECT_EQ(breaches_and_outages(rig, hosts, after, after), std::pair(0, 0));
    }
    EXPECT_EQ(breaches, 0);
    rig.network.observe_sets([](const sim::AppliedSet&) {});
  }
}

TEST(Partitions, ThePlanSaysWhyTwoHostsCannotTalk) {
  const Rig rig("tree2 4");
  const auto h = hosts_of(rig);
  const auto fabric = rig.network.fabric();
  const auto plan = sm::plan_policy(with_tenants({tenant(1, {h[0]}, {h[1], h[2]})}).policy, {}, fabric,
                                    fabric->find(rig.network.default_port()), nullptr, nullptr);
  const auto why = [&](int a, int b, std::optional<sm::PKey> key) {
    return plan->why_not(fabric->find(h[a]), fabric->find(h[b]), key);
  };
  EXPECT_EQ(why(0, 1, {}), "");
  EXPECT_THAT(why(1, 2, {}), HasSubstr("share no partition in which either is a full member"));
  EXPECT_THAT(why(1, 2, 0x8001), HasSubstr("both limited members of partition tenant1 (0x0001)"));
  EXPECT_THAT(why(0, 3, 1), HasSubstr(fabric->name(fabric->find_node(h[3].node)) + " is not a member"));
  EXPECT_THAT(why(0, 1, 9), HasSubstr("no partition has the key 0x0009"));
}

}  // namespace
}  // namespace weft::testing
