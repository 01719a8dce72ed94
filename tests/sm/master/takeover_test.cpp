// Without replication, a standby has only its own file and the hardware to go by.

#include <gmock/gmock.h>

#include "mad/port_info.h"
#include "sm/policy/policies.h"

namespace weft::testing {
namespace {

using std::chrono::seconds;
using ::testing::HasSubstr;

/// Two managers, of which the first is master. `moved` is in blue in `before`, and in red in `after`.
class Takeover : public ::testing::Test {
 protected:
  sm::Settings settings(bool has_moved, uint8_t priority) const {
    std::vector<PortKey> blue{rig.port("node00002")}, red{rig.port("node00003")};
    (has_moved ? red : blue).push_back(moved);
    sm::Settings made = with_tenants({tenant(0x10, blue), tenant(0x20, red)});
    made.priority = priority;
    return made;
  }

  void move_on_the_master() {
    first->settings = settings(true, 5);
    ASSERT_TRUE(rig.command([&](auto done) { first->manager.reload(first->settings, done); }).ok);
    rig.network.observe_sets([this](const sim::AppliedSet&) {
      EXPECT_FALSE(rig.state(moved) == PortState::Active && holds_key(rig, moved, 0x8010));
    });
  }

  void fail_over() {
    rig.crash(*first);
    rig.loop.run_for(seconds(10));
    ASSERT_EQ(rig.master(), second);
  }

  Rig rig{"tree2 4"};
  const PortKey moved = rig.port("node00004");
  Daemon* first = &rig.bring_up(settings(false, 5));
  Daemon* second = &rig.bring_up(settings(false, 1), rig.port("node00007"));
};

TEST_F(Takeover, EqualFilesRaiseNoAlarmAndServeHostsThatWereAway) {
  rig.network.unplug(moved);
  rig.settle();
  fail_over();
  rig.network.plug(moved);
  rig.settle();
  EXPECT_TRUE(holds_key(rig, moved, 0x8010));
  EXPECT_EQ(second->count_events("policy_differs"), 0U);
}

TEST(SplitTakeover, KeysThatAnotherMasterRevokedStayRevokedThoughTheHostStillNamesThisOne) {
  Rig rig("tree2 4");
  const PortKey host = rig.port("node00004"), other = rig.port("node00007");
  Daemon& first = rig.bring_up(with_tenants({tenant(0x10, {host}), tenant(0x20, {other})}));
  const sm::Settings stale = first.settings;
  const auto disk = first.store;
  rig.crash(first);

  // What a master leaves that dies before it has given the hosts its LID.
  const auto fabric = rig.network.fabric();
  for (const Node& node : fabric->switches()) {
    mad::Attribute info = mad::neutral_port_info(rig.network.port_info({node.guid}));
    mad::set(info, IB_PORT_SMLID_F, raw(rig.lid(other)));
    ASSERT_EQ(rig.network.write({node.guid}, mad::attribute::kPortInfo, 0, info), 0);
  }
  ASSERT_EQ(rig.network.write(host, mad::attribute::kPKeyTable, 0, {0x7F, 0xFF}), 0);

  Daemon& again = rig.bring_up(stale, {}, disk);
  EXPECT_FALSE(holds_key(rig, host, 0x8010));
  EXPECT_NE(again.alarm("policy_differs"), "");
}

TEST(SplitTakeover, AHostThatNeitherMasterReachedGainsNothingFromTheEarlierOrder) {
  Rig rig("tree2 4");
  const PortKey host = rig.port("node00004"), other = rig.port("node00007");
  const auto settings = [&](const std::vector<PortKey>& blue) {
    return with_tenants({tenant(0x10, blue), tenant(0x20, {other})});
  };
  Daemon& first = rig.bring_up(settings({other}));
  const Guid leaf = far_end(rig, host).node;
  const std::array uplinks{PortKey{leaf, PortNumber{3}}, PortKey{leaf, PortNumber{4}}};
  for (const PortKey uplink : uplinks) rig.network.unplug(uplink);
  rig.settle();
  const sm::Settings granting = settings({other, host});
  rig.command([&](auto done) { first.manager.reload(granting, done); });
  const auto disk = first.store;
  rig.crash(first);
  Daemon& second = rig.bring_up(settings({other}), other);
  const sm::Settings later = settings({other, rig.port("node00002")});
  ASSERT_TRUE(rig.command([&](auto done) { second.manager.reload(later, done, "", true); }).ok);
  rig.crash(second);

  for (const PortKey uplink : uplinks) rig.network.plug(uplink);
  Daemon& again = rig.bring_up(granting, {}, disk);
  EXPECT_NE(again.alarm("policy_differs"), "");
  EXPECT_EQ(rig.state(host), PortState::Active);
  EXPECT_FALSE(holds_key(rig, host, 0x8010));
}

TEST_F(Takeover, AHostThatRebootsAsItsKeysAreReadDoesNotKeepThoseOfTheFactory) {
  move_on_the_master();
  const PortKey host = rig.port("node00002");
  bool rebooted = false;
  rig.network.set_filter([&](sim::Transit& transit) {
    if (transit.to != host || transit.smp().header.attribute != mad::attribute::kPKeyTable ||
        std::exchange(rebooted, true)) {
      return sim::Verdict::Pass;
    }
    rig.loop.post([&] { rig.network.reboot(host.node); });
    return sim::Verdict::Drop;
  });
  fail_over();
  EXPECT_TRUE(rebooted);
  EXPECT_EQ(rig.state(host), PortState::Active);
  EXPECT_FALSE(holds_key(rig, host, 0xFFFF));
}

TEST_F(Takeover, AHostThatLostAKeyWhileItsLeafWasAwayIsReadAgain) {
  move_on_the_master();
  const PortKey host = rig.port("node00002");
  const Guid leaf = far_end(rig, host).node;
  rig.network.set_filter([host](sim::Transit& transit) {
    const bool set = transit.to == host && transit.smp().header.method == mad::Method::Set;
    return set ? sim::Verdict::Drop : sim::Verdict::Pass;  // So it goes on naming the first manager.
  });
  fail_over();
  const std::array uplinks{PortKey{leaf, PortNumber{3}}, PortKey{leaf, PortNumber{4}}};
  for (const PortKey uplink : uplinks) rig.network.unplug(uplink);
  rig.loop.run_for(seconds(15));
  rig.network.set_filter({});
  ASSERT_EQ(rig.network.write(host, mad::attribute::kPKeyTable, 0, {0x7F, 0xFF}), 0);
  for (const PortKey uplink : uplinks) rig.network.plug(uplink);
  rig.loop.run_for(seconds(30));
  EXPECT_EQ(rig.state(host), PortState::Active);
  EXPECT_FALSE(holds_key(rig, host, 0x8010));
}

TEST_F(Takeover, WhatIsKeptIsOnTheDiskBeforeAnyPortNamesTheNewMaster) {
  move_on_the_master();
  rig.loop.set_offload_delay(std::chrono::milliseconds(200));
  size_t sets = 0;
  rig.network.observe_sets([&](const sim::AppliedSet& set) {
    if (set.sender != second->port || set.attribute != mad::attribute::kPortInfo) return;
    ++sets;
    EXPECT_FALSE(second->store->contents["own_kept_memberships"].empty());
  });
  fail_over();
  rig.network.observe_sets({});
  EXPECT_GT(sets, 0U);
}

TEST_F(Takeover, AForcedReloadIsAnOrderEvenIfItRepeatsTheLast) {
  const uint64_t before = first->manager.status().revisions.given;
  EXPECT_TRUE(rig.command([&](auto done) { first->manager.reload(first->settings, done); }).ok);
  EXPECT_EQ(first->manager.status().revisions.given, before);
  EXPECT_TRUE(rig.command([&](auto done) { first->manager.reload(first->settings, done, "root", true); }).ok);
  EXPECT_EQ(first->manager.status().revisions.given, before + 1);
}

TEST_F(Takeover, AStaleFileIsAnAlarmFirstAndThenMovesNobodyBack) {
  move_on_the_master();
  rig.loop.run_for(seconds(4));
  EXPECT_THAT(first->alarm("policy_differs"), HasSubstr("node00007"));
  EXPECT_THAT(second->alarm("policy_differs"), HasSubstr("node00000"));
  fail_over();
  EXPECT_EQ(rig.fault(), "");

  second = &rig.restart(*second);
  rig.network.reboot(moved.node);
  rig.settle();
  EXPECT_TRUE(holds_key(rig, moved, 0x8020));
  EXPECT_FALSE(second->manager.status().revisions.applied);
  const sm::CommandResult again = rig.command([&](auto done) { second->manager.reload(second->settings, done); });
  EXPECT_FALSE(again.ok);
  EXPECT_THAT(again.message, HasSubstr("--force"));

  EXPECT_TRUE(rig.command([&](auto done) { second->manager.reload(settings(true, 1), done); }).ok);
  rig.settle();
  EXPECT_EQ(second->alarm("policy_differs"), "");
}

TEST_F(Takeover, AHostThatWasAwayWhenItWasRevokedStaysOut) {
  rig.network.power_off(moved.node);
  rig.settle();
  move_on_the_master();
  fail_over();
  rig.network.power_on(moved.node);
  rig.settle();
  EXPECT_EQ(rig.state(moved), PortState::Active);
}

TEST_F(Takeover, AStandbyThatHeardNothingTrustsTheHardwareUntilTheMasterConfirms) {
  const auto [port, disk] = std::pair(second->port, second->store);
  rig.crash(*second);
  move_on_the_master();
  const auto first_disk = first->store;
  rig.crash(*first);
  second = &rig.bring_up(settings(true, 1), port, disk);
  EXPECT_THAT(second->alarm("policy_differs"), HasSubstr("keep the memberships"));

  rig.bring_up(settings(true, 0), {}, first_disk);
  rig.loop.run_for(seconds(5));
  EXPECT_EQ(second->alarm("policy_differs"), "");
  EXPECT_TRUE(holds_key(rig, moved, 0x8020));
}

TEST_F(Takeover, AnEditOfSomethingElseDoesNotPutStalePartitionsInForce) {
  move_on_the_master();
  fail_over();
  second->settings.routing.engine = "updn";
  const sm::CommandResult result = rig.command([&](auto done) { second->manager.reload(second->settings, done); });
  EXPECT_FALSE(result.ok);
  EXPECT_THAT(result.message, HasSubstr("Its other settings are taken"));
  EXPECT_EQ(second->manager.status().engine, "updn");
  second = &rig.restart(*second);
  rig.settle();
  EXPECT_TRUE(holds_key(rig, moved, 0x8020));
}

TEST_F(Takeover, OtherTrafficClassesAloneKeepNoHostOut) {
  first->settings.policy.classes = {{.name = "all"}};
  ASSERT_TRUE(rig.command([&](auto done) { first->manager.reload(first->settings, done); }).ok);
  rig.network.power_off(moved.node);
  rig.settle();
  fail_over();
  rig.network.power_on(moved.node);
  rig.settle();
  EXPECT_TRUE(holds_key(rig, moved, 0x8010));
}

TEST_F(Takeover, ForcePutsTheStaleFileInForce) {
  move_on_the_master();
  fail_over();
  rig.network.observe_sets([](const sim::AppliedSet&) {});
  EXPECT_TRUE(rig.command([&](auto done) { second->manager.reload(second->settings, done, "root", true); }).ok);
  EXPECT_TRUE(holds_key(rig, moved, 0x8010));
}

TEST_F(Takeover, AManagerThatWouldNotEnforcePartitionsIsOfferedTheSubnetOnlyOnRequest) {
  const PortKey port = second->port;
  rig.crash(*second);
  const auto other = rig.network.attach(port);
  int offers = 0;
  other->receive_with([&](const mad::Packet& packet) {
    mad::Smp smp = mad::Smp::from(packet.bytes);
    offers += smp.header.method == mad::Method::Set ? 1 : 0;
    smp.header.method = mad::Method::GetResponse;
    smp.header.status = mad::status::kReturning;
    smp.data = {};
    mad::set64(smp.data, IB_SMINFO_GUID_F, raw(other->local_port().guid));
    mad::set64(smp.data, IB_SMINFO_KEY_F, 1);
    mad::set(smp.data, IB_SMINFO_PRIO_F, 15);
    mad::set(smp.data, IB_SMINFO_STATE_F, raw(sm::ManagerState::Standby));
    other->send(packet.from, smp.bytes(), {});
  });
  other->claim_manager(true);
  rig.loop.run_for(seconds(30));
  EXPECT_THAT(first->alarm("foreign_standby"), HasSubstr("takes it by itself"));
  EXPECT_EQ(offers, 0);
  EXPECT_TRUE(rig.command([&](auto done) { first->manager.hand_over(done); }).ok);
  EXPECT_EQ(offers, 1);
}

}  // namespace
}  // namespace weft::testing
