#include "exporter/congestion.h"

#include "exporter/polled_fabric.h"
#include "sim/traffic.h"

namespace weft::exporter {
namespace {

class Congestion : public ::testing::TestWithParam<const char*> {
 protected:
  std::vector<CongestionRoot> roots_under(const sim::TrafficPattern& pattern) {
    traffic.run(pattern);
    rig.poll();
    return find_congestion(rig.poll(), rig.network.tables());
  }

  // The pattern alone, and then among other traffic.
  void expect_root(sim::TrafficPattern pattern, Cause cause) {
    const auto senders = std::ssize(pattern.flows);
    for (int round = 0; round < 2; ++round) {
      const std::vector<CongestionRoot> roots = roots_under(pattern);
      ASSERT_FALSE(roots.empty());
      EXPECT_EQ(to_string(roots[0].cause), to_string(cause)) << "round " << round;
      // Where the flows share several links, other traffic decides which is the tightest.
      if (round == 0 || cause != Cause::OverloadedLink) {
        EXPECT_EQ(fabric.name(roots[0].port), fabric.name(fabric.find(pattern.focus))) << "round " << round;
      }
      EXPECT_EQ(roots.size(), 1U) << "round " << round << ": " << to_string(roots.back().cause) << " at "
                                  << fabric.name(roots.back().port);
      EXPECT_EQ(roots[0].senders, senders) << "round " << round;
      for (sim::Flow flow : sim::background_traffic(fabric).flows) {
        flow.demand /= 8;
        pattern.flows.push_back(flow);
      }
    }
  }

  PolledFabric rig{generate(GetParam())};
  const Fabric& fabric = *rig.fabric;
  sim::Traffic traffic{rig.network};
};

TEST_P(Congestion, FindsAnOverloadedLinkBetweenSwitches) {
  expect_root(sim::overloaded_link(fabric, rig.network.tables()), Cause::OverloadedLink);
}

TEST_P(Congestion, FindsTheHostThatManySendersConvergeOn) { expect_root(sim::incast(fabric), Cause::Incast); }

TEST_P(Congestion, BlamesTheHostEvenWhenAllSendersComeDownOneLink) {
  sim::TrafficPattern pattern = sim::incast(fabric);
  std::erase_if(pattern.flows, [&](const sim::Flow& flow) {
    return fabric.key(fabric.port(fabric.find(flow.from)).peer).node == pattern.focus.node;
  });
  expect_root(pattern, Cause::Incast);
}

TEST_P(Congestion, FindsAnAdapterThatDrainsSlowly) { expect_root(sim::slow_adapter(fabric), Cause::SlowAdapter); }

TEST_P(Congestion, NamesEveryHostRightlyAmidHeavyOtherTraffic) {
  const std::vector<sim::Flow> others = sim::background_traffic(fabric).flows;
  for (size_t number = 0; number < others.size(); number += 1 + others.size() / 8) {
    for (const Cause cause : {Cause::Incast, Cause::SlowAdapter}) {
      const PortRef host = fabric.find(others[number].to);
      sim::TrafficPattern pattern =
          cause == Cause::Incast ? sim::incast(fabric, host) : sim::slow_adapter(fabric, host);
      pattern.flows.insert(pattern.flows.end(), others.begin(), others.end());
      std::string told;
      for (const CongestionRoot& root : roots_under(pattern))
        told += std::string(to_string(root.cause)) + " " + fabric.name(root.port) + "\n";
      EXPECT_EQ(told, std::string(to_string(cause)) + " " + fabric.name(fabric.port(host).peer) + "\n");
    }
  }
}

TEST_P(Congestion, AFullLinkThatNobodyWaitsForIsOnlyBusy) {
  sim::TrafficPattern pattern = sim::incast(fabric);
  pattern.flows.resize(1);
  EXPECT_TRUE(roots_under(pattern).empty());
  const Activity activity = rig.poller.sample()->find(pattern.focus)->activity.value();
  EXPECT_NEAR(activity.transmit, 12.5e9, 1e7);
  EXPECT_NEAR(activity.utilisation, 1, 0.001);
}

INSTANTIATE_TEST_SUITE_P(Shapes, Congestion, ::testing::Values("tree2 8", "tree3 6", "torus 3 3 2"));

TEST(CongestionRoots, TwoCausesAtOnceAreToldApart) {
  PolledFabric rig(generate("tree2 12"));
  const Fabric& fabric = *rig.fabric;
  const auto host = [&](int number) { return rig.port("node000" + std::to_string(number) + " mlx5_0", 1); };
  sim::Traffic traffic(rig.network);
  traffic.run({.flows = {{host(12), host(10)}, {host(13), host(10)}, {host(30), host(10)}, {host(50), host(60)}},
               .drains = {{host(60), 0.3}}});
  rig.poll();
  std::map<Cause, PortKey> found;
  for (const CongestionRoot& root : find_congestion(rig.poll(), rig.network.tables())) {
    EXPECT_TRUE(found.emplace(root.cause, fabric.key(fabric.port(root.port).peer)).second);
  }
  EXPECT_EQ(found, (std::map<Cause, PortKey>{{Cause::Incast, host(10)}, {Cause::SlowAdapter, host(60)}}));
}

TEST(CongestionRoots, WaitingWithNothingFullAheadIsSaidToBeUnexplained) {
  PolledFabric rig(generate("tree2 4"));
  const PortKey uplink = rig.port("leaf001", 3);
  rig.network.set_counter_rate(uplink, sim::Counter::TransmitWait, 12.5e9 / 8 / 2);
  rig.poll();
  const std::vector<CongestionRoot> roots = find_congestion(rig.poll(), rig.network.tables());
  ASSERT_EQ(roots.size(), 1U);
  EXPECT_EQ(roots[0].cause, Cause::Unexplained);
  EXPECT_EQ(rig.fabric->key(roots[0].port), uplink);
  EXPECT_NEAR(roots[0].activity.wait, 0.5, 0.01);
}

}  // namespace
}  // namespace weft::exporter
