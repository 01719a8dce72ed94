#include "discovery/rig.h"

namespace weft::discovery {
namespace {

bool comes_to_have(const Rig& rig, uint64_t entries) {
  return eventually([&] { return rig.stats().entries == entries; });
}

TEST(Pull, CopiesALogAndFollowsItsEvents) {
  Rig target({.entries = numbered_paths(13)});
  Rig central({.pull = {{.address = target.address, .port_guid = 7}}});
  ASSERT_TRUE(comes_to_have(central, 13));
  TestHost host = central.subscriber();
  target.service->add({path_to("z", "127.0.0.1")});
  host.await_event();
  EXPECT_EQ(host.paths(), target.host().paths());
  EXPECT_EQ(central.service->entries().back().entry.port_guid, 7U);
  EXPECT_EQ(central.service->entries().front().entry.port_guid, 0U);
  central.settings.pull.clear();
  central.reload();
  EXPECT_THAT(host.paths(), IsEmpty());
}

TEST(Pull, EntriesStandWhileTheTargetIsAwayAndAreReadAgainWhenItReturns) {
  auto target = std::make_unique<Rig>(Settings{.entries = numbered_paths(2)});
  const Address address = target->address;
  Rig central({.pull = {{address}}});
  ASSERT_TRUE(comes_to_have(central, 2));
  target.reset();
  ASSERT_TRUE(eventually([&] { return central.stats().pull_targets_down == 1; }));
  EXPECT_EQ(central.host().paths().size(), 2U);
  target = std::make_unique<Rig>(Settings{.listen = {address}, .entries = numbered_paths(5)});
  central.pass(seconds(15));
  EXPECT_TRUE(comes_to_have(central, 5));
}

TEST(Pull, TwoControllersThatPullAndReferToEachOtherEchoNothing) {
  Rig left, right;
  for (auto [own, other] : {std::pair(&left, &right), std::pair(&right, &left)}) {
    own->settings.pull = {{other->address}};
    own->settings.entries = {
        {.kind = EntryKind::Referral, .nqn = std::string(kWellKnownNqn), .address = other->address}};
    own->reload();
  }
  left.service->add({path_to("a")});
  ASSERT_TRUE(comes_to_have(right, 2));
  left.service->remove("a", [](const Address&) { return true; });
  EXPECT_TRUE(comes_to_have(right, 1));
  EXPECT_EQ(left.stats().entries, 1U);
}

TEST(Pull, ATargetThatDemandsAKeyIsReported) {
  Rig target({.hosts = {{PullTarget().host_nqn, {.key = Secret::parse(kTestKeys[0])}}}});
  Rig central({.pull = {{target.address}}});
  EXPECT_TRUE(eventually(
      [&] { return central.service->status().pulls[0].problem.find("authentication") != std::string::npos; }));
}

}  // namespace
}  // namespace weft::discovery
