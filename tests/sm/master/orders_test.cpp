// An order is in the hardware when it is acknowledged, whatever else happens meanwhile.

#include <gmock/gmock.h>

#include "campaign/ipoib_host.h"
#include "sm/intent/encoding.h"
#include "sm/intent/order_book.h"
#include "sm/policy/policies.h"

namespace weft::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;
using ::testing::HasSubstr;

sm::CommandResult order_reload(Rig& rig, Daemon& daemon, const sm::Settings& settings) {
  daemon.settings = settings;
  return rig.command([&](auto done) { daemon.manager.reload(settings, done); });
}

sm::CommandResult order_drain(Rig& rig, Daemon& daemon, PortKey target) {
  return rig.command([&](auto done) { daemon.manager.drain(target, done); });
}

sm::CommandResult order_port(Rig& rig, Daemon& daemon, PortKey port, sm::PortAction action) {
  return rig.command([&](auto done) { daemon.manager.act_on_port(port, action, done); });
}

/// How many hosts the switch reaches through that port.
int host_routes_through(const Rig& rig, PortKey exit) {
  const auto fabric = rig.network.fabric();
  const Tables tables = rig.network.tables();
  return static_cast<int>(std::ranges::count_if(fabric->endpoints(), [&](PortRef host) {
    return !fabric->is_switch(host.node) &&
           tables.port(fabric->find_node(exit.node), fabric->port(host).lid) == raw(exit.port);
  }));
}

sm::Settings one_tenant_with_ipoib(const Rig& rig) {
  sm::Settings settings = with_tenants({tenant(kTenants[0], hosts_of(rig))});
  settings.policy.partitions.front().ipoib.emplace();
  return settings;
}

/// Unplugs the switch, and cables a cold one with another GUID and name in its place.
Guid replace_switch(Rig& rig, Guid old) {
  const auto fabric = rig.network.fabric();
  const Node& node = fabric->node(fabric->find_node(old));
  Node spare = Node::with_ports(NodeKind::Switch, Guid{raw(old) + 0x100000}, node.port_count());
  spare.ports[0].guid = spare.guid;
  spare.description = "spare";
  rig.network.unplug(old);
  rig.settle();
  rig.network.add_node(spare);
  for (const Port& port : node.external_ports()) {
    if (port.peer) rig.network.connect({spare.guid, port.number}, fabric->key(port.peer));
  }
  rig.settle();
  return spare.guid;
}

TEST(Orders, AReloadAtAnyPointOfABootingHostsPassReachesEveryPort) {
  for (int delay = 0; delay < 60; delay += 2) {
    Rig rig("tree2 4", {.hop_latency = milliseconds(1)});
    const auto hosts = hosts_of(rig);
    Daemon& daemon = rig.bring_up(with_tenants({tenant(0x10, hosts)}));
    rig.network.reboot(hosts.back().node);
    rig.loop.run_for(milliseconds(delay));
    ASSERT_TRUE(order_reload(rig, daemon, with_tenants({tenant(0x20, hosts)})).ok);
    for (const PortKey host : hosts) {
      if (rig.state(host) != PortState::Active) continue;
      EXPECT_TRUE(holds_key(rig, host, 0x8020) && !holds_key(rig, host, 0x8010)) << "after " << delay << " ms";
    }
  }
}

TEST(Orders, RootsThatWereEditedWhileTheManagerWasStoppedTakeEffect) {
  Rig rig("tree2 8");
  Daemon* daemon = &rig.restart(rig.bring_up());
  rig.settle();
  EXPECT_TRUE(daemon->manager.snapshot()->routes->adopted);
  daemon = &rig.restart(*daemon, sm::Settings{.routing = {.roots = {.patterns = {"spine00[01]"}}}});
  rig.settle();
  EXPECT_THAT(daemon->manager.snapshot()->routes->reason, HasSubstr("under the listed roots"));
}

TEST(Orders, AnEngineChangeAndARebalanceSurviveAFailedPass) {
  Rig rig("tree2 8");
  sm::Settings settings{.routing = {.engine = "updn"}};
  Daemon& daemon = rig.bring_up(settings);
  const auto spoil_the_next_table_writes = [&] {
    rig.network.set_filter([&rig, until = rig.loop.now() + seconds(2)](sim::Transit& transit) {
      const bool table = transit.smp().header.attribute == mad::attribute::kLinearForwardingTable;
      return table && rig.loop.now() < until ? sim::Verdict::Drop : sim::Verdict::Pass;
    });
  };
  rig.network.unplug(rig.port("leaf001", 5));
  rig.settle();
  spoil_the_next_table_writes();
  settings.routing.engine = "tree";
  EXPECT_TRUE(order_reload(rig, daemon, settings).ok);
  EXPECT_EQ(daemon.manager.snapshot()->routes->engine, "tree");

  rig.network.unplug(rig.port("leaf002", 6));
  rig.settle();
  spoil_the_next_table_writes();
  const auto rebalance = [&] { return rig.command([&](auto done) { daemon.manager.rebalance(done); }); };
  EXPECT_THAT(rebalance().message, HasSubstr("wrote"));
  EXPECT_THAT(rebalance().message, HasSubstr("no route changed"));
}

TEST(Orders, AnEngineChangeThatIsTakenBackHalfWayLeavesTheFirstEnginesRoutes) {
  Rig rig("tree2 8");
  const sm::Settings first{.routing = {.engine = "acyclic"}};
  Daemon& daemon = rig.bring_up(first);
  const Tables before = rig.network.tables();
  rig.network.set_filter([leaf = rig.node("leaf003")](sim::Transit& transit) {
    const bool table = transit.smp().header.attribute == mad::attribute::kLinearForwardingTable;
    return table && transit.to.node == leaf ? sim::Verdict::Drop : sim::Verdict::Pass;
  });
  daemon.manager.reload({.routing = {.engine = "tree"}});
  rig.loop.run_for(std::chrono::milliseconds(100));
  const auto holds_first_tables = [&] {
    return std::ranges::equal(rig.network.tables().rows, before.rows, [](auto a, auto b) { return *a == *b; });
  };
  ASSERT_FALSE(holds_first_tables());
  rig.loop.call_at(rig.loop.now() + seconds(2), [&rig] { rig.network.set_filter({}); });
  EXPECT_TRUE(order_reload(rig, daemon, first).ok);
  EXPECT_EQ(daemon.manager.snapshot()->routes->engine, "acyclic");
  EXPECT_TRUE(holds_first_tables());
}

TEST(Orders, AReloadFailsNamingThePortsThatKeepARevokedKeyAndGoesOnTrying) {
  Rig rig("tree2 4");
  const PortKey host = rig.port("node00005");
  Daemon& daemon = rig.bring_up(with_tenants({tenant(0x10, hosts_of(rig))}));
  const uint64_t before = daemon.manager.status().revisions.given;
  rig.network.silence(far_end(rig, host).node);

  const sm::CommandResult result = order_reload(rig, daemon, with_tenants({tenant(0x10, {rig.port("node00001")})}));
  EXPECT_FALSE(result.ok);
  EXPECT_THAT(result.message, HasSubstr("node00005"));
  EXPECT_TRUE(holds_key(rig, host, 0x8010));
  EXPECT_EQ(daemon.manager.status().revisions.stored, before + 1);
  EXPECT_EQ(daemon.manager.status().revisions.applied, before);

  rig.network.silence(far_end(rig, host).node, false);
  rig.loop.run_for(seconds(30));
  EXPECT_FALSE(holds_key(rig, host, 0x8010));
  EXPECT_EQ(daemon.manager.status().revisions.applied, before + 1);
}

TEST(Orders, ADrainOutranksAHold) {
  Rig rig("tree2 8");
  Daemon& daemon = rig.bring_up();
  for (const int port : {5, 6}) ASSERT_TRUE(order_drain(rig, daemon, rig.port("leaf001", port)).ok);
  for (int flap = 0; flap < 3; ++flap) {
    rig.network.unplug(rig.port("leaf001", 7));
    rig.settle();
    rig.network.plug(rig.port("leaf001", 7));
    rig.settle();
  }
  ASSERT_EQ(host_routes_through(rig, rig.port("leaf001", 7)), 0);
  EXPECT_TRUE(order_drain(rig, daemon, rig.port("leaf001", 8)).ok);
  EXPECT_EQ(host_routes_through(rig, rig.port("leaf001", 8)), 0);
  EXPECT_EQ(rig.fault(), "");
}

TEST(Orders, ADrainThatASilentSwitchCannotTakeFails) {
  Rig rig("tree2 8");
  Daemon& daemon = rig.bring_up();
  const PortKey uplink = rig.port("leaf003", 5);
  rig.network.silence(uplink.node, true, true);
  const sm::CommandResult result = order_drain(rig, daemon, uplink);
  EXPECT_GT(host_routes_through(rig, uplink), 0);
  EXPECT_FALSE(result.ok);
  EXPECT_THAT(result.message, HasSubstr("leaf003:5"));
}

/// A standby that stores nothing until it is told to.
struct SlowStandby final : sm::Replicas {
  uint64_t replicated_revision() const override { return 0; }
  void replicate(std::function<void(bool)> done) override { waiting.push_back(std::move(done)); }
  bool reaches(Guid) const override { return true; }
  void replicate_to_all(std::vector<Guid>, std::function<void(bool)> done) override { replicate(std::move(done)); }

  std::vector<std::function<void(bool)>> waiting;
};

/// The answer to a drain of leaf001:3 that is in the hardware, and waits for the standby while something else happens.
sm::CommandResult drain_answered_after(const std::function<void(Rig&, Daemon&)>& meanwhile) {
  SlowStandby standby;
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up();
  daemon.manager.replicate_to(&standby);
  return rig.command([&](auto done) {
    daemon.manager.drain(rig.port("leaf001", 3), done);
    rig.settle();
    EXPECT_EQ(host_routes_through(rig, rig.port("leaf001", 3)), 0);
    meanwhile(rig, daemon);
    rig.settle();
    for (const auto& stored : std::exchange(standby.waiting, {})) stored(true);
  });
}

TEST(Orders, AnAnswerThatHasWaitedForTheStandbyIsTrueWhenItIsGiven) {
  const auto cut = [](const char* leaf) {
    return [leaf](Rig& rig, Daemon&) { rig.network.unplug(rig.port(leaf, 4)); };
  };
  const sm::CommandResult back_in_use = drain_answered_after(cut("leaf001"));
  EXPECT_FALSE(back_in_use.ok);
  EXPECT_THAT(back_in_use.message, HasSubstr("still carries traffic"));

  const sm::CommandResult undone = drain_answered_after(
      [](Rig& rig, Daemon& daemon) { daemon.manager.undrain(rig.port("leaf001", 3), [](const auto&) {}); });
  EXPECT_FALSE(undone.ok);
  EXPECT_THAT(undone.message, HasSubstr("a later order has undone"));

  const sm::CommandResult unaffected =
      drain_answered_after([](Rig& rig, Daemon&) { rig.network.reboot(rig.node("node00005")); });
  EXPECT_TRUE(unaffected.ok) << unaffected.message;
  EXPECT_EQ(unaffected.replicated, true);
}

TEST(Orders, APortIsEnabledAgainOnceAManagerThatMissedTheOrderHasDisabledIt) {
  SlowStandby out_of_touch;
  Rig rig("tree2 4");
  const PortKey host = rig.port("node00005");
  const auto start = [&](PortKey port, std::shared_ptr<MemoryStore> disk) {
    Daemon* daemon = &rig.start({}, port, std::move(disk));
    daemon->manager.replicate_to(&out_of_touch);
    rig.settle();
    return daemon;
  };
  const auto order = [&](Daemon* daemon, sm::PortAction action) {
    daemon->manager.act_on_port(host, action, [](const auto&) {});
    rig.settle();
  };
  const auto first_disk = std::make_shared<MemoryStore>();
  Daemon* first = start({}, first_disk);
  order(first, sm::PortAction::Disable);
  const auto stale_disk = std::make_shared<MemoryStore>(*first_disk);
  order(first, sm::PortAction::Enable);
  ASSERT_EQ(rig.state(host), PortState::Active);
  rig.crash(*first);

  Daemon* second = start(rig.port("node00007"), stale_disk);
  ASSERT_EQ(rig.state(host), PortState::Down);
  const sm::LedgerSection orders = second->manager.order_book().encoded();
  rig.crash(*second);

  first = start({}, first_disk);
  for (const auto& [subject, text] : orders) ASSERT_TRUE(first->manager.order_book().merge(subject, text));
  rig.settle();
  EXPECT_EQ(rig.state(host), PortState::Active);
}

/// A master that is still planning a reload which grants `host` a key, when it hears of a peer's later one.
struct OvertakenReload : ::testing::Test {
  static constexpr sm::PKey kKey = 0x10;

  OvertakenReload() {
    daemon.manager.replicate_to(&standby);
    rig.loop.set_offload_delay(seconds(1));
    rig.network.observe_sets([this](const sim::AppliedSet&) { granted |= holds_key(rig, host, kKey | 0x8000); });
    daemon.manager.reload(with_tenants({tenant(kKey, {host})}), [this](const auto& result) { answer = result; });
    rig.loop.run_for(milliseconds(500));
  }

  void overtake() {
    const sm::Order later{.words = "a reload",
                          .by = "bob",
                          .content = sm::encode_subnet_settings(with_tenants({tenant(kKey, {other})})),
                          .time = rig.loop.wall_time() + seconds(1),
                          .versions = {{Guid{9}, 1}}};
    ASSERT_TRUE(daemon.manager.order_book().merge("settings", sm::encode_order(later)));
    for (int round = 0; round < 2; ++round) {
      rig.settle();
      for (const auto& stored : std::exchange(standby.waiting, {})) stored(true);
    }
    EXPECT_TRUE(holds_key(rig, other, kKey | 0x8000));
  }

  SlowStandby standby;
  Rig rig{"tree2 4"};
  Daemon& daemon = rig.bring_up();
  const PortKey host = rig.port("node00003"), other = rig.port("node00005");
  bool granted = false;
  std::optional<sm::CommandResult> answer;
};

TEST_F(OvertakenReload, GrantsNothingThatThePeerHasRevoked) {
  overtake();
  EXPECT_FALSE(granted);
}

TEST_F(OvertakenReload, GrantsNothingEitherIfASecondReloadHasComeInBetween) {
  daemon.manager.reload(with_tenants({tenant(kKey, {host, other})}));
  overtake();
  EXPECT_FALSE(granted);
}

TEST_F(OvertakenReload, IsNotCalledApplied) {
  overtake();
  ASSERT_TRUE(answer);
  EXPECT_FALSE(answer->ok);
  EXPECT_THAT(answer->message, HasSubstr("a later order has undone"));
}

TEST(Orders, FreshRoutesThatASilentSwitchCannotTakeFailAndReachItOnceItAnswers) {
  for (const bool by_reload : {true, false}) {
    Rig rig("tree2 8");
    sm::Settings settings{.routing = {.engine = "updn"}};
    Daemon& daemon = rig.bring_up(settings);
    const Guid leaf = rig.node("leaf003");
    rig.network.unplug(rig.port("leaf003", 5));
    rig.settle();
    rig.network.silence(leaf, true, true);
    rig.loop.run_for(seconds(20));
    const auto rebalance = [&] { return rig.command([&](auto done) { daemon.manager.rebalance(done); }); };
    EXPECT_TRUE(order_reload(rig, daemon, settings).ok);

    if (by_reload) settings.routing.engine = "tree";
    const sm::CommandResult result = by_reload ? order_reload(rig, daemon, settings) : rebalance();
    EXPECT_FALSE(result.ok);
    EXPECT_THAT(result.message, HasSubstr("do not answer: leaf003"));
    EXPECT_TRUE(order_port(rig, daemon, rig.port("node00002"), sm::PortAction::Disable).ok);
    EXPECT_EQ(daemon.manager.status().unapplied.size(), 1U);

    rig.network.silence(leaf, false);
    rig.loop.run_for(seconds(20));
    EXPECT_THAT(daemon.manager.status().unapplied, ::testing::IsEmpty());
    EXPECT_THAT(rebalance().message, ::testing::Not(HasSubstr("wrote")));
  }
}

TEST(Orders, ADrainBelongsToThePlace) {
  Rig rig("tree2 8");
  Daemon& daemon = rig.bring_up();
  const Guid spine = rig.node("spine002");
  const PortKey towards_it = far_end(rig, {spine, PortNumber{3}});
  ASSERT_TRUE(order_drain(rig, daemon, {spine}).ok);
  const Guid spare = replace_switch(rig, spine);
  ASSERT_EQ(rig.fault(), "");
  EXPECT_EQ(host_routes_through(rig, towards_it), 0);

  Daemon& again = rig.restart(daemon);
  rig.settle();
  EXPECT_EQ(host_routes_through(rig, towards_it), 0);
  EXPECT_TRUE(rig.command([&](auto done) { again.manager.undrain({spare}, done); }).ok);
  EXPECT_GT(host_routes_through(rig, towards_it), 0);
}

TEST(Orders, ADisabledPortStaysOffThroughARebootAndASpare) {
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up();
  const PortKey host = rig.port("node00005");
  const Guid leaf = far_end(rig, host).node;
  ASSERT_TRUE(order_port(rig, daemon, host, sm::PortAction::Disable).ok);
  EXPECT_EQ(rig.state(host), PortState::Down);

  bool was_active = false;
  rig.network.observe_sets([&](const sim::AppliedSet&) { was_active |= rig.state(host) == PortState::Active; });
  rig.network.reboot(leaf);
  rig.settle();
  EXPECT_EQ(rig.state(host), PortState::Down);
  rig.network.observe_sets([](const sim::AppliedSet&) {});
  EXPECT_FALSE(was_active);

  EXPECT_TRUE(order_port(rig, daemon, host, sm::PortAction::Enable).ok);
  rig.settle();
  EXPECT_EQ(rig.state(host), PortState::Active);

  ASSERT_TRUE(order_port(rig, daemon, host, sm::PortAction::Disable).ok);
  const PortNumber number = daemon.manager.snapshot()->disabled_places.at(0).port.port;
  const Guid spare = replace_switch(rig, leaf);
  rig.network.connect({spare, number}, host);
  rig.settle();
  EXPECT_EQ(rig.state(host), PortState::Down);
}

TEST(Orders, AnOrderWhosePlaceIsCutOffMeanwhileFailsAndIsCarriedOutLater) {
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up();
  const PortKey host = rig.port("node00005"), exit = far_end(rig, host);
  rig.network.unplug(exit.node);
  const sm::CommandResult result = order_port(rig, daemon, exit, sm::PortAction::Disable);
  EXPECT_FALSE(result.ok);
  EXPECT_THAT(result.message, HasSubstr("cannot be reached"));
  rig.network.plug(exit.node);
  rig.settle();
  EXPECT_EQ(rig.state(host), PortState::Down);

  rig.network.unplug(exit.node);
  rig.settle();
  EXPECT_FALSE(order_port(rig, daemon, exit, sm::PortAction::Enable).ok);
  EXPECT_THAT(daemon.manager.status().unapplied, ::testing::IsEmpty());
  rig.network.plug(exit.node);
  rig.settle();
  EXPECT_EQ(rig.state(host), PortState::Active);
}

TEST(Orders, AHostThatHasMovedFromADisabledPortCanBeDisabledAgain) {
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up();
  const PortKey host = rig.port("node00005");
  const PortKey new_place = far_end(rig, rig.port("node00007"));
  ASSERT_TRUE(order_port(rig, daemon, host, sm::PortAction::Disable).ok);
  rig.network.connect(new_place, host);
  rig.settle();
  ASSERT_EQ(rig.state(host), PortState::Active);
  EXPECT_TRUE(order_port(rig, daemon, host, sm::PortAction::Disable).ok);
  EXPECT_EQ(rig.state(host), PortState::Down);
}

TEST(Orders, AnOrderForASwitchThatIsGoneCanBeWithdrawn) {
  Rig rig("tree2 4");
  Daemon& daemon = rig.bring_up();
  const PortKey port = rig.port("leaf003", 1);
  ASSERT_TRUE(order_port(rig, daemon, port, sm::PortAction::Disable).ok);
  rig.network.unplug(port.node);
  rig.settle();
  EXPECT_THAT(order_port(rig, daemon, port, sm::PortAction::Enable).message, HasSubstr("cannot be reached"));
  EXPECT_TRUE(daemon.manager.status().unapplied.empty());
  rig.network.plug(port.node);
  rig.settle();
  EXPECT_EQ(rig.state(port), PortState::Active);
}

TEST(Orders, AHostThatIsAwayForManyChangesOfKeyIsNotLockedOut) {
  Rig rig("tree2 4");
  const auto keyed = [](uint64_t key) {
    return sm::Settings{.keys = {.current = {.key = key}, .lease_seconds = 0, .protection_level = 2}};
  };
  Daemon& daemon = rig.bring_up(keyed(100));
  const PortKey host = rig.port("node00005");
  rig.network.unplug(host);
  rig.settle();
  // No port may get a key that a crash would lose.
  rig.network.observe_sets([&](const sim::AppliedSet& set) {
    const uint64_t key = set.attribute == mad::attribute::kPortInfo ? mad::get64(set.data, IB_PORT_MKEY_F) : 0;
    const auto has_key = [&](const auto& entry) {
      return entry.first.starts_with("m_key") && entry.second.find(fmt::format(":{},", key)) != std::string::npos;
    };
    EXPECT_TRUE(key == 0 || std::ranges::any_of(daemon.store->contents["orders"], has_key)) << key;
  });
  for (uint64_t key = 101; key < 108; ++key) ASSERT_TRUE(order_reload(rig, daemon, keyed(key)).ok);
  rig.network.plug(host);
  rig.settle();
  EXPECT_EQ(rig.fault(), "");
  EXPECT_EQ(mad::get64(rig.network.port_info(host), IB_PORT_MKEY_F), 107U);
}

TEST(Orders, MembersJoinAgainWhenTheirGroupChanges) {
  Rig rig("tree2 4");
  sm::Settings settings = one_tenant_with_ipoib(rig);
  Daemon& daemon = rig.bring_up(settings);
  IpoibHost member(rig, rig.port("node00003"));
  rig.network.reboot(member.port.node);
  rig.loop.run_for(seconds(10));
  ASSERT_NE(member.group, kNoLid);
  const int before = rig.network.reregistrations(member.port);
  const int others = rig.network.reregistrations(rig.port("node00004"));
  settings.policy.partitions.front().ipoib->mtu = 4096;
  ASSERT_TRUE(order_reload(rig, daemon, settings).ok);
  EXPECT_EQ(rig.network.reregistrations(member.port), before + 1);
  EXPECT_EQ(rig.network.reregistrations(rig.port("node00004")), others);
}

TEST(Orders, NothingIsWrittenWhileARivalIsMaster) {
  Rig rig("tree2 4");
  sm::Settings settings = one_tenant_with_ipoib(rig);
  settings.priority = 9;
  Daemon& daemon = rig.bring_up(settings);
  // A lesser master that never gives way, as OpenSM does not while it reroutes.
  const PortKey rival_port = rig.port("node00007");
  const auto rival = rig.network.attach(rival_port);
  rival->receive_with([&](const mad::Packet& packet) {
    mad::Smp smp = mad::Smp::from(packet.bytes);
    smp.header.method = mad::Method::GetResponse;
    smp.header.status = mad::status::kReturning;
    smp.data = {};
    mad::set64(smp.data, IB_SMINFO_GUID_F, raw(rival->local_port().guid));
    mad::set64(smp.data, IB_SMINFO_KEY_F, 1);
    mad::set(smp.data, IB_SMINFO_STATE_F, raw(sm::ManagerState::Master));
    rival->send(packet.from, smp.bytes(), {});
  });
  rival->claim_manager(true);
  rig.loop.run_for(seconds(2));

  const SetLog log(rig);
  const IpoibHost first(rig, rig.port("node00003"));
  const IpoibHost second(rig, rig.port("node00005"));
  std::optional<sm::CommandResult> answer;
  const auto note = [&](sm::CommandResult result) { answer = std::move(result); };
  daemon.manager.act_on_port(rig.port("node00002"), sm::PortAction::Disable, note);
  rig.loop.run_for(seconds(8));
  EXPECT_NE(first.group, kNoLid);
  EXPECT_EQ(log.sets.size(), 0U);
  EXPECT_FALSE(answer);
}

}  // namespace
}  // namespace weft::testing
