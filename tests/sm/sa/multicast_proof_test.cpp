// Whole managers keep multicast and unicast free of credit loops together, after every single Set.

#include <gtest/gtest.h>

#include <random>

#include "sm/sa/delivery.h"
#include "sm/sa/served_rig.h"

namespace weft::sm::sa {
namespace {

class WatchedRig : public ServedRig {
 public:
  WatchedRig(const char* shape, size_t groups) : ServedRig(shape) {
    bring_up();
    network.observe_sets([this](const sim::AppliedSet&) {
      if (first_loop.empty()) first_loop = find_loop();
    });
    std::mt19937 random(1);
    for (size_t number = 0; number < groups; ++number) {
      HostSet hosts;
      while (hosts.size() < 2 + 2 * number) hosts.insert(random() % host_ports.size());
      Lid mlid = kNoLid;
      for (const size_t index : hosts) mlid = mlid_of(host(index).join(ipv4_group(number + 1)));
      members[mlid] = hosts;
    }
    for (const Link& link : network.fabric()->links()) {
      if (network.fabric()->is_switch(link.b.node)) cables.push_back(network.fabric()->key(link.a));
    }
    std::shuffle(cables.begin(), cables.end(), random);
  }

  void expect_sound() {
    ASSERT_TRUE(settle());
    EXPECT_EQ(first_loop, "");
    for (const auto& [mlid, hosts] : members) EXPECT_TRUE(delivers(*this, mlid, hosts, hosts));
  }

  /// In what the hardware holds, on the cables that are Active.
  std::string find_loop() {
    std::vector<Node> nodes = network.fabric()->nodes();
    for (Node& node : nodes) {
      for (Port& port : node.ports) {
        if (!port.peer) continue;
        if (port.state != PortState::Active || network.fabric()->port(port.peer).state != PortState::Active)
          port.peer = {};
      }
    }
    const auto fabric = std::make_shared<const Fabric>(std::move(nodes));
    std::vector<routing::multicast::TreeEntries> trees(32);
    for (const Node& node : fabric->switches()) {
      const auto masks =
          std::bit_cast<std::array<Be16, 32>>(*network.read({node.guid}, mad::attribute::kMulticastForwardingTable, 0));
      for (size_t i = 0; i < masks.size(); ++i) {
        if (masks[i] != 0) trees[i][node.guid] = masks[i].value();
      }
    }
    const routing::Verdict verdict = routing::verify({.fabric = fabric}, network.tables(), nullptr, trees);
    return verdict.safe() ? "" : verdict.first_fault;
  }

  std::map<Lid, HostSet> members;
  std::vector<PortKey> cables;
  std::string first_loop;
};

TEST(MulticastProof, HoldsOnATorusThroughDrainsCutsAndARebalance) {
  WatchedRig rig("torus 5 3", 5);
  rig.expect_sound();
  for (const PortKey cable : std::span(rig.cables).first(3)) {
    ASSERT_TRUE(rig.command([&](auto done) { rig.master()->manager.drain(cable, done); }).ok);
    rig.expect_sound();
    ASSERT_TRUE(rig.command([&](auto done) { rig.master()->manager.undrain(cable, done); }).ok);
    rig.network.unplug(cable);
    rig.expect_sound();
    rig.network.plug(cable);
    rig.expect_sound();
  }
  EXPECT_EQ(rig.master()->count_events("disruptive_update"), 0U);
  for (const PortKey cable : std::span(rig.cables).last(3)) rig.network.unplug(cable);
  rig.expect_sound();
  ASSERT_TRUE(rig.command([&](auto done) { rig.master()->manager.rebalance(done); }).ok);
  rig.expect_sound();
}

TEST(MulticastProof, HoldsOnATreeInWhichNoCoreReachesEveryLeaf) {
  WatchedRig rig("tree3 4", 7);
  rig.network.unplug(rig.port("leaf01-000", 3));
  rig.expect_sound();
  rig.network.unplug(rig.port("leaf02-001", 4));
  rig.expect_sound();
}

TEST(MulticastProof, AnotherManagersTreeThatClosesALoopIsReplacedOnceItIsRead) {
  WatchedRig rig("torus 5", 0);
  const Lid mlid = mlid_of(rig.host(0).join_broadcast());
  rig.settle();
  rig.network.observe_sets({});
  const PortKey port = rig.master()->port;
  const auto store = rig.master()->store;
  rig.crash(*rig.master());
  // Between them, the trees of five more groups pass through every switch of the ring.
  const auto fabric = rig.network.fabric();
  std::map<Guid, std::array<Be16, 32>> blocks;
  for (NodeIndex at = 0; at < fabric->switch_count(); ++at) {
    const auto name = [&](PortRef end) {
      Be16& mask = blocks[fabric->node(end.node).guid][1 + at];
      mask = static_cast<uint16_t>(mask | 1 << raw(end.port) | 1 << 1);
    };
    for (const Port& exit : fabric->node(at).external_ports()) {
      if (!fabric->is_switch(exit.peer.node)) continue;
      name({at, exit.number});
      name(exit.peer);
    }
  }
  for (const auto& [guid, block] : blocks)
    rig.network.write({guid}, mad::attribute::kMulticastForwardingTable, 0, std::bit_cast<mad::Attribute>(block));
  ASSERT_NE(rig.find_loop(), "");

  rig.bring_up({}, port, store);
  rig.members[mlid] = {0, 7, 13};
  for (const size_t index : rig.members[mlid]) ASSERT_EQ(mlid_of(rig.host(index).join_broadcast()), mlid);
  rig.expect_sound();
  EXPECT_EQ(rig.find_loop(), "");
}

TEST(MulticastProof, ASwitchWhoseTreesANewMasterCannotReadIsNamed) {
  WatchedRig rig("torus 5", 0);
  rig.network.observe_sets({});
  const PortKey port = rig.master()->port;
  const auto store = rig.master()->store;
  rig.crash(*rig.master());
  rig.network.set_filter([guid = rig.network.fabric()->node(2).guid](sim::Transit& transit) {
    const bool table = transit.smp().header.attribute == mad::attribute::kMulticastForwardingTable;
    return table && transit.to.node == guid ? sim::Verdict::Drop : sim::Verdict::Pass;
  });
  const auto& daemon = rig.Rig::start({}, port, store);
  rig.loop.run_for(std::chrono::seconds(60));
  EXPECT_EQ(daemon.count_events("subnet_up"), 1);
  EXPECT_EQ(daemon.count_events("firmware_quirk"), 1);
}

TEST(MulticastProof, ANewMasterAsksAgainForATableThatNamesPortsWhichTheSwitchLacks) {
  weft::testing::Rig rig("tree2 4");
  const PortKey port = rig.bring_up().port;
  const auto store = rig.master()->store;
  rig.crash(*rig.master());
  std::map<Guid, std::vector<mad::Method>> asked;
  rig.network.set_filter([&](sim::Transit& transit) {
    if (transit.smp().header.attribute != mad::attribute::kMulticastForwardingTable) return sim::Verdict::Pass;
    if (!transit.is_reply()) asked[transit.to.node].push_back(transit.smp().header.method);
    if (transit.is_reply() && asked[transit.from.node].size() == 1)
      std::fill_n(&transit.bytes[offsetof(mad::Smp, data)], sizeof(mad::Attribute), 0xA5);
    return sim::Verdict::Pass;
  });
  rig.bring_up({}, port, store);
  EXPECT_EQ(asked.size(), rig.network.fabric()->switch_count());
  for (const auto& [guid, methods] : asked) EXPECT_EQ(methods, std::vector(2, mad::Method::Get)) << to_string(guid);
}

TEST(MulticastProof, HoldsBesideASwitchThatMissesTheWithdrawal) {
  for (NodeIndex stuck = 0; stuck < 6; ++stuck) {
    SCOPED_TRACE(stuck);
    WatchedRig rig("torus 3 2 1", 4);
    rig.expect_sound();
    rig.network.set_filter([guid = rig.network.fabric()->node(stuck).guid](sim::Transit& transit) {
      const bool table = transit.smp().header.attribute == mad::attribute::kMulticastForwardingTable;
      return table && transit.to.node == guid ? sim::Verdict::Drop : sim::Verdict::Pass;
    });
    for (const char* root : {"sw0-0*", "sw2-1*", "sw1-0*"}) {
      rig.master()->manager.reload({.routing = {.engine = "updn", .roots = {.patterns = {root}}}});
      rig.loop.run_for(std::chrono::seconds(6));
    }
    rig.network.set_filter({});
    rig.loop.run_for(std::chrono::seconds(6));
    rig.expect_sound();
  }
}

TEST(MulticastProof, ARepairDoesNotWaitForAWithdrawalThatRanIntoTheDeadCable) {
  for (size_t cable = 0; cable < 6; ++cable) {
    SCOPED_TRACE(cable);
    WatchedRig rig("torus 3 2 1", 4);
    rig.expect_sound();
    bool withdrawing = false;
    rig.network.set_filter([&withdrawing](sim::Transit& transit) {
      withdrawing |= transit.smp().header.attribute == mad::attribute::kMulticastForwardingTable;
      return sim::Verdict::Pass;
    });
    rig.master()->manager.reload({.routing = {.engine = "updn", .roots = {.patterns = {"sw2-1*"}}}});
    ASSERT_TRUE(rig.loop.run_until([&] { return withdrawing; }, std::chrono::seconds(1)));
    rig.network.unplug(rig.cables[cable]);
    rig.loop.run_for(std::chrono::milliseconds(300));
    const auto fabric = rig.network.fabric();
    EXPECT_EQ(routing::verify({.fabric = fabric}, rig.network.tables()).broken_pairs, 0);
    rig.network.set_filter({});
    rig.expect_sound();
  }
}

TEST(MulticastProof, HoldsBesideTwoNeighboursThatDoNotAnswer) {
  for (size_t cable = 0; cable < 5; ++cable) {
    SCOPED_TRACE(cable);
    WatchedRig rig("torus 3 2 1", 4);
    rig.expect_sound();
    const auto fabric = rig.network.fabric();
    const std::array pair{rig.cables[cable].node, fabric->key(fabric->port(fabric->find(rig.cables[cable])).peer).node};
    for (const Guid guid : pair) rig.network.silence(guid, true, true);
    rig.loop.run_for(std::chrono::seconds(20));
    for (const char* root : {"sw0-0*", "sw2-1*", "sw1-0*"}) {
      rig.master()->manager.reload({.routing = {.engine = "updn", .roots = {.patterns = {root}}}});
      rig.loop.run_for(std::chrono::seconds(3));
    }
    for (const Guid guid : pair) rig.network.silence(guid, false);
    rig.loop.run_for(std::chrono::seconds(20));
    rig.expect_sound();
  }
}

}  // namespace
}  // namespace weft::sm::sa
