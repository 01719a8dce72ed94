#include <gtest/gtest.h>

#include "sm/rig.h"

namespace weft::testing {
namespace {

using namespace std::chrono_literals;
using sm::ManagerState;

bool is_sm_info(const sim::Transit& transit) { return transit.smp().header.attribute == mad::attribute::kSmInfo; }

/// A master on the first host, and a standby on the last.
struct TwoManagers {
  explicit TwoManagers(uint8_t standby_priority = 1)
      : first(&rig.bring_up({.priority = 5})),
        second(&rig.bring_up({.priority = standby_priority}, rig.port("node00007"))) {}

  Rig rig{"tree2 4"};
  Daemon *first, *second;
};

TEST(StandbysSweep, IsAnsweredIfTheMasterHandsOverMeanwhile) {
  TwoManagers two;
  two.rig.network.silence(two.rig.node("node00003"));  // It makes the sweep last.
  sm::CommandResult swept{false, "no answer"};
  two.second->manager.sweep([&](const sm::CommandResult& result) { swept = result; });
  two.rig.loop.run_for(50ms);
  two.first->manager.hand_over([](const auto&) {});
  two.rig.loop.run_for(60s);
  EXPECT_EQ(two.rig.master(), two.second);
  EXPECT_TRUE(swept.ok) << swept.message;
}

TEST(StandbysSweep, WaitsForItsFirstView) {
  Rig rig("tree2 4");
  rig.bring_up({.priority = 5});
  sm::Manager& manager = rig.start({.priority = 1}, rig.port("node00007")).manager;
  const auto sweep = [&](auto done) { manager.sweep(done); };
  EXPECT_NE(rig.command(sweep).message.find("still discovering"), std::string::npos);
  rig.loop.run_until([&] { return manager.status().state == ManagerState::Standby; });
  ASSERT_FALSE(manager.status().ready);
  const sm::CommandResult swept = rig.command(sweep);
  EXPECT_TRUE(swept.ok) << swept.message;
  EXPECT_TRUE(manager.status().ready);
}

TEST(MastersSweep, WaitsForTheSubnetToComeUp) {
  Rig rig("tree2 4");
  sm::Manager& manager = rig.start().manager;
  rig.loop.run_until([&] { return manager.status().state == ManagerState::Master; });
  ASSERT_FALSE(manager.status().ready);
  const sm::CommandResult swept = rig.command([&](auto done) { manager.sweep(done); });
  EXPECT_TRUE(swept.ok) << swept.message;
  EXPECT_EQ(rig.fault(), "");
}

TEST(NewMaster, ShowsNoViewUntilItHasReadTheFabric) {
  TwoManagers two;
  const sm::Manager& heir = two.second->manager;
  const size_t nodes = heir.snapshot_to_show()->fabric->node_count();
  two.rig.network.unplug(two.rig.port("node00003"));
  two.first->manager.hand_over([](const auto&) {});
  two.rig.loop.run_until([&] { return heir.status().state == ManagerState::Master; });
  EXPECT_EQ(heir.snapshot_to_show(), nullptr);
  two.rig.loop.run_until([&] { return heir.snapshot_to_show() != nullptr; });
  EXPECT_EQ(heir.snapshot_to_show()->fabric->node_count(), nodes - 1);
}

TEST(NewMaster, ThatGivesWayAtOnceDoesNotPassItsOldViewForNew) {
  TwoManagers two;
  two.rig.network.set_filter([](sim::Transit& t) { return is_sm_info(t) ? sim::Verdict::Drop : sim::Verdict::Pass; });
  two.rig.loop.run_until([&] { return two.second->state() == ManagerState::Master; });
  // Its handover to the old master goes unanswered, so that giving way takes a while.
  bool handed_over = false;
  two.rig.network.set_filter([&](sim::Transit& transit) {
    if (!is_sm_info(transit) || transit.smp().header.method != mad::Method::Set) return sim::Verdict::Pass;
    handed_over = true;
    return sim::Verdict::Drop;
  });
  two.rig.loop.run_until([&] { return handed_over; });
  const sm::Status giving_way = two.second->manager.status();
  ASSERT_EQ(giving_way.state, ManagerState::Master);
  EXPECT_TRUE(giving_way.has_old_view);
  EXPECT_FALSE(giving_way.ready);
}

TEST(StandbysSweep, FailsIfItsOwnLinkIsDown) {
  TwoManagers two;
  two.rig.network.unplug(two.second->port);
  const sm::CommandResult swept = two.rig.command([&](auto done) { two.second->manager.sweep(done); });
  EXPECT_FALSE(swept.ok);
  EXPECT_NE(swept.message.find("lost its link"), std::string::npos) << swept.message;
  EXPECT_EQ(two.second->manager.snapshot_to_show(), nullptr);
}

const sm::Settings kGuardedKeys{.sm_key = 0x5EC2E7, .keys = {.current = {.key = 77}, .protection_level = 2}};

TEST(SmKey, IsNotSentToAHostThatOnlySetsIsSm) {
  Rig rig("tree2 4");
  rig.bring_up(kGuardedKeys);
  std::set<uint64_t> heard;
  const auto host = rig.network.attach(rig.port("node00005"));
  host->receive_with([&](const mad::Packet& packet) {
    const mad::Smp smp = mad::Smp::from(packet.bytes);
    if (smp.header.attribute == mad::attribute::kSmInfo) heard.insert(mad::get64(smp.data, IB_SMINFO_KEY_F));
  });
  host->claim_manager(true);
  rig.loop.run_for(10s);
  EXPECT_FALSE(heard.empty());
  EXPECT_FALSE(heard.contains(kGuardedKeys.sm_key));
}

TEST(SmKey, ThatIsNotSentStillLetsAManagerNameItself) {
  Rig rig("tree2 4");
  // The master hears of the second by no trap, and so only by its question.
  const Daemon& first = rig.bring_up(kGuardedKeys);
  rig.network.set_filter([](sim::Transit& transit) {
    return transit.smp().header.method == mad::Method::Trap ? sim::Verdict::Drop : sim::Verdict::Pass;
  });
  rig.start(kGuardedKeys, rig.port("node00007"));
  rig.loop.run_until([&] { return !first.manager.snapshot()->managers.empty(); }, 30s);
  ASSERT_EQ(first.manager.snapshot()->managers.size(), 1U);
  EXPECT_TRUE(first.manager.snapshot()->managers[0].key_matches);
  rig.settle();
  EXPECT_EQ(rig.fault(), "");
}

TEST(Restart, AdoptsLidsAndTablesAndHasHostsRegisterAgain) {
  for (const bool keep_ledger : {true, false}) {
    Rig rig("tree3 4");
    rig.network.unplug(rig.port("leaf01-000", 3));
    Daemon* daemon = &rig.bring_up();
    const auto lids = rig.lids();
    const int registrations = rig.network.reregistrations(rig.port("node00005"));
    if (!keep_ledger) daemon->store->contents.clear();
    daemon = &rig.restart(*daemon);
    rig.settle();
    EXPECT_EQ(rig.fault(), "");
    EXPECT_EQ(rig.lids(), lids);
    EXPECT_EQ(daemon->manager.status().stats.table_writes, 0U);
    EXPECT_EQ(rig.network.reregistrations(rig.port("node00005")), registrations + 1);
  }
}

TEST(Restart, AfterACrashAtAnyWriteFinishesTheJob) {
  Rig clean("tree2 4");
  clean.bring_up();
  for (uint64_t sets = 1; sets < clean.network.stats().sets; sets += 3) {
    Rig rig("tree2 4");
    const Daemon& daemon = rig.start();
    rig.loop.run_until([&] { return rig.network.stats().sets >= sets; });
    rig.restart(daemon);
    rig.settle();
    ASSERT_EQ(rig.fault(), "") << sets;
    ASSERT_EQ(rig.lids(), clean.lids()) << sets;
  }
}

TEST(Restart, ReplacesTablesThatHoldACreditLoop) {
  Rig rig("torus 5 1 1");
  rig.network.bring_up(rig.network.default_port());
  const auto fabric = rig.network.fabric();
  ASSERT_FALSE(routing::verify({.fabric = fabric}, rig.network.tables()).safe());
  const auto lids = rig.lids();
  rig.bring_up();
  EXPECT_EQ(rig.fault(), "");
  EXPECT_EQ(rig.lids(), lids);
}

TEST(Restart, ReadsTheTablesThatAppearedDuringASlowDiscovery) {
  Rig rig("tree2 4");
  rig.network.silence(rig.node("node00007"));
  const Daemon& daemon = rig.start();
  rig.loop.run_for(100ms);
  ASSERT_EQ(daemon.state(), ManagerState::Discovering);
  rig.network.silence(rig.node("node00007"), false);
  rig.network.bring_up(rig.port("node00003"));
  const auto lids = rig.lids();
  rig.settle();
  EXPECT_EQ(rig.fault(), "");
  EXPECT_EQ(rig.lids(), lids);
  EXPECT_EQ(daemon.manager.status().stats.table_writes, 0U);
}

TEST(Election, ALesserManagerStandsByWithAWarmViewAndWritesNothing) {
  Rig rig("tree2 4");
  const Daemon& first = rig.bring_up({.priority = 5});
  const Daemon& second = rig.bring_up({.priority = 1}, rig.port("node00007"));
  rig.network.unplug(rig.port("node00003"));
  rig.loop.run_for(15s);
  EXPECT_EQ(first.state(), ManagerState::Master);
  EXPECT_EQ(second.state(), ManagerState::Standby);
  EXPECT_EQ(second.transactor.stats().sets, 0U);
  EXPECT_EQ(second.manager.snapshot()->fabric->node_count(), 13U);
  ASSERT_EQ(first.manager.snapshot()->managers.size(), 1U);
  EXPECT_EQ(first.manager.snapshot()->managers[0].state, ManagerState::Standby);
  EXPECT_EQ(second.manager.snapshot()->managers.at(0).priority, 5);
}

TEST(Election, AHigherPriorityIsHandedTheSubnet) {
  TwoManagers pair(9);
  pair.rig.loop.run_for(3s);
  EXPECT_EQ(pair.second->state(), ManagerState::Master);
  EXPECT_EQ(pair.first->state(), ManagerState::Standby);
  EXPECT_EQ(pair.rig.fault(), "");
  EXPECT_EQ(pair.second->manager.status().stats.table_writes, 0U);
}

TEST(Election, ManagersThatStartTogetherAgree) {
  for (auto gap = 0us; gap < 3ms; gap += 250us) {
    Rig rig("tree2 4");
    rig.start();
    rig.loop.run_for(gap);
    rig.start({}, rig.port("node00007"));
    rig.start({}, rig.port("node00004"));
    rig.loop.run_for(30s);
    ASSERT_EQ(rig.fault(), "") << gap.count();
    for (const Daemon& daemon : rig.daemons) EXPECT_GE(daemon.port.node, rig.master()->port.node);
  }
}

TEST(Election, TheStandbyTakesOverFastOnEvidence) {
  for (const bool whole_host : {false, true}) {
    TwoManagers pair;
    const auto lids = pair.rig.lids();
    if (whole_host) pair.rig.network.power_off(pair.first->port.node);
    pair.rig.crash(*pair.first);
    pair.rig.loop.run_for(3s);
    EXPECT_EQ(pair.rig.fault(), "") << whole_host;
    EXPECT_EQ(pair.second->manager.status().stats.table_writes, 0U);
    for (const auto& [port, lid] : pair.rig.lids()) EXPECT_EQ(lid, lids.at(port));
  }
}

TEST(Election, ABusyMasterIsDeposedOnlyAfterTheTimeout) {
  TwoManagers pair;
  pair.rig.network.set_filter([](sim::Transit& t) { return is_sm_info(t) ? sim::Verdict::Drop : sim::Verdict::Pass; });
  pair.rig.loop.run_for(55s);
  EXPECT_EQ(pair.second->state(), ManagerState::Standby);
  pair.rig.loop.run_for(10s);
  EXPECT_EQ(pair.second->state(), ManagerState::Master);
  pair.rig.network.set_filter({});
  pair.rig.loop.run_for(10s);
  EXPECT_EQ(pair.rig.fault(), "");
  EXPECT_EQ(pair.rig.master(), pair.first);
}

TEST(Election, LostPollsDeposeNobody) {
  TwoManagers pair;
  pair.rig.network.set_faults({.loss = 0.1});
  pair.rig.loop.run_for(600s);
  EXPECT_EQ(pair.second->count_events("master"), 0U);
}

TEST(Election, StoppingHandsOverAtOnce) {
  TwoManagers pair;
  bool stopped = false;
  pair.first->manager.stop([&] { stopped = true; });
  pair.rig.loop.run_for(50ms);
  EXPECT_TRUE(stopped);
  EXPECT_EQ(pair.second->state(), ManagerState::Master);
  pair.rig.crash(*pair.first);
  pair.rig.settle();
  EXPECT_EQ(pair.rig.fault(), "");
}

TEST(Election, AHandoverOnRequestLastsAndCanBeReversed) {
  TwoManagers pair;
  Rig& rig = pair.rig;
  EXPECT_FALSE(rig.command([&](auto done) { pair.second->manager.hand_over(done); }).ok);
  for (const auto& [from, to] : {std::pair(pair.first, pair.second), std::pair(pair.second, pair.first)}) {
    Daemon* giver = from;
    EXPECT_TRUE(rig.command([&](auto done) { giver->manager.hand_over(done); }).ok);
    rig.loop.run_for(120s);
    EXPECT_EQ(rig.master(), to);
    EXPECT_EQ(rig.fault(), "");
  }
}

TEST(Election, AHandoverHoldsThoughItsAnswerIsSlow) {
  TwoManagers pair;
  pair.rig.network.set_filter([&](sim::Transit& transit) {
    if (is_sm_info(transit) && transit.is_reply() && transit.to == pair.first->port) transit.delay += 50ms;
    return sim::Verdict::Pass;
  });
  EXPECT_TRUE(pair.rig.command([&](auto done) { pair.first->manager.hand_over(done); }).ok);
  pair.rig.loop.run_for(20s);
  EXPECT_EQ(pair.rig.master(), pair.second);
  EXPECT_EQ(pair.first->count_events("master"), 1U);
}

TEST(Election, AHandoverHoldsThoughAnOlderAnswerStillSaysStandby) {
  TwoManagers pair;
  bool polled = false;
  pair.rig.network.set_filter([&](sim::Transit& transit) {
    const bool answer = is_sm_info(transit) && transit.is_reply() && transit.to == pair.first->port;
    if (answer && !std::exchange(polled, true)) transit.delay += 100ms;
    return sim::Verdict::Pass;
  });
  pair.rig.loop.run_until([&] { return polled; });
  EXPECT_TRUE(pair.rig.command([&](auto done) { pair.first->manager.hand_over(done); }).ok);
  pair.rig.loop.run_for(20s);
  EXPECT_EQ(pair.rig.master(), pair.second);
  EXPECT_EQ(pair.first->count_events("master"), 1U);
}

TEST(Election, ASwitchsBuiltInMasterIsNamedInAnAlarm) {
  Rig rig("tree2 4");
  rig.bring_up({.priority = 8}, rig.port("spine001", 0));
  const Daemon& ours = rig.bring_up();
  EXPECT_EQ(ours.state(), ManagerState::Standby);
  for (const std::string& part :
       {std::string("spine001"), to_string(rig.node("spine001")), std::string("priority 8")}) {
    EXPECT_NE(ours.alarm("foreign_master").find(part), std::string::npos) << part;
  }
}

TEST(Election, AManagerWithAnotherKeyIsNotHandedTheSubnet) {
  Rig rig("tree2 4");
  const Daemon& first = rig.bring_up();
  const Daemon& second = rig.bring_up({.priority = 15, .sm_key = 99}, rig.port("node00007"));
  rig.loop.run_for(120s);
  EXPECT_EQ(rig.master(), &first);
  EXPECT_NE(second.alarm("foreign_master").find("another SM_Key"), std::string::npos);
}

TEST(Observer, ReadsTheInstalledTablesAndSendsNoSet) {
  Rig rig("tree2 4");
  const Daemon& master = rig.bring_up();
  const Daemon& observer = rig.bring_up({.observe = true}, rig.port("node00007"));
  rig.network.unplug(rig.port("leaf001", 3));
  rig.loop.run_for(15s);
  const Tables seen = observer.manager.snapshot()->tables, held = rig.network.tables();
  for (size_t i = 0; i < held.rows.size(); ++i) EXPECT_EQ(*seen.rows.at(i), *held.rows[i]);
  EXPECT_EQ(observer.transactor.stats().sets, 0U);
  EXPECT_EQ(observer.count_events("link_down"), 1U);
  EXPECT_TRUE(master.manager.snapshot()->managers.empty());
}

}  // namespace
}  // namespace weft::testing
