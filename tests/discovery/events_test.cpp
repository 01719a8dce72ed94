#include "discovery/rig.h"

namespace weft::discovery {
namespace {

TEST(Events, EveryLiveHostHearsOfEveryChangeThoughOneIsDeadAndNoneClearsRae) {
  Rig rig({.entries = numbered_paths(2000)});
  TestHost dead = rig.subscriber("dead");
  for (int i = 0; i < 16; ++i)
    dead.send_bytes(dead.encode(wire::PduType::Command, wire::bytes_of(log_command(0, 1 << 21))));
  std::vector<TestHost> hosts;
  hosts.reserve(4);
  for (int i = 0; i < 4; ++i) hosts.push_back(rig.subscriber(fmt::format("host{}", i)));
  for (size_t change = 1; change <= 3; ++change) {
    rig.service->add({path_to(fmt::format("new{}", change))});
    for (TestHost& host : hosts) {
      host.await_event();
      EXPECT_EQ(wire::load<wire::LogHeader>(host.read_piece(0, 1024).data).numrec, 2001 + change);
    }
  }
  EXPECT_TRUE(eventually([&] { return rig.pass(seconds(31)), rig.stats().tcp_connections == 4; }));
}

TEST(Events, ASecondChangeBeforeTheHostAsksAgainIsKeptForIt) {
  Rig rig;
  TestHost host = rig.subscriber();
  rig.service->add({path_to("a")});
  rig.service->add({path_to("b")});
  host.await_event();
  host.await_event();
  EXPECT_THAT(host.paths(), ElementsAre("a@192.0.2.1", "b@192.0.2.1"));
  EXPECT_FALSE(host.has_event());
}

TEST(Events, GoOnlyToHostsWhoseOwnLogChanged) {
  Rig rig({.zones = {{"red", {"red-host"}, {"red*"}}, {"blue", {"blue-host"}, {"blue*"}}}});
  TestHost red = rig.subscriber("red-host"), blue = rig.subscriber("blue-host");
  const uint64_t generation = blue.read_log().generation;
  rig.service->add({path_to("red1")});
  rig.reload();
  red.await_event();
  EXPECT_FALSE(red.has_event());
  EXPECT_FALSE(blue.has_event());
  EXPECT_EQ(blue.read_log().generation, generation);
}

TEST(Events, AreNotSentUntilEnabled) {
  Rig rig;
  TestHost host = rig.host();
  host.request_event();
  rig.service->add({path_to("a")});
  EXPECT_FALSE(host.has_event());
  host.subscribe();
  EXPECT_TRUE(host.has_event());
}

TEST(KeepAlive, ConnectionsWithNoneAndWithThirtySecondsLastTenMinutes) {
  Rig rig;
  TestHost silent = rig.subscriber("silent", 0), beating = rig.subscriber("beating", 30'000);
  for (int passed = 0; passed < 600; passed += 15) {
    rig.pass(seconds(15));
    ASSERT_EQ(beating.keep_alive().status, Status::Success);
  }
  rig.service->add({path_to("a")});
  silent.await_event();
  beating.await_event();
  EXPECT_EQ(rig.stats().timeouts, 0U);
}

TEST(KeepAlive, AHostThatStopsIsDropped) {
  Rig rig;
  TestHost host = rig.host("host", 30'000);
  rig.pass(seconds(30));
  EXPECT_EQ(rig.stats().persistent_connections, 1U);
  rig.pass(seconds(6));
  host.await_close();
  EXPECT_EQ(rig.stats().timeouts, 1U);
}

}  // namespace
}  // namespace weft::discovery
