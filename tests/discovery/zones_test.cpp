// Zones by command, and previews.

#include "discovery/rig.h"
#include "support/paths.h"

namespace weft::discovery {
namespace {

using Verb = ZoneOrder::Verb;
constexpr Manner kForced{.force = true}, kDryRun{.dry_run = true};

/// "h1 h2: a b", with "!" for a side effect.
std::vector<std::string> losses_in(const Preview& preview) {
  std::vector<std::string> lines;
  for (const Loss& loss : preview.losses) {
    std::string line = fmt::format("{}:", fmt::join(loss.hosts, " "));
    for (const EntryPointer& path : loss.paths) line += " " + path->nqn;
    lines.push_back(line + (loss.side_effect ? "!" : ""));
  }
  return lines;
}

class Zones : public ::testing::Test {
 protected:
  Outcome order(Verb verb, Zone zone, Manner manner = {}) {
    return rig.service->change_zone({verb, std::move(zone)}, manner);
  }
  std::string refusal(Verb verb, const Zone& zone) {
    return error_of([&] { order(verb, zone); });
  }

  Rig rig{{.entries = {path_to("a"), path_to("b")}}};
  const Paths only_a{"a@192.0.2.1"}, only_b{"b@192.0.2.1"}, both{"a@192.0.2.1", "b@192.0.2.1"};
};

TEST_F(Zones, TheFirstIsRefusedEvenWithNoHostConnectedUnlessItHidesNothing) {
  EXPECT_THAT(refusal(Verb::Create, {"z", {"h1"}, {"a"}}), HasSubstr("first zone"));
  order(Verb::Create, {"all", {"*"}, {"*"}});
  order(Verb::Create, {"z", {"h1"}, {"a"}});
  EXPECT_EQ(rig.log_of("h2"), both);
}

TEST_F(Zones, APreviewNamesWhoLosesWhatAndChangesNothing) {
  TestHost h1 = rig.subscriber("h1"), h2 = rig.subscriber("h2"), h3 = rig.subscriber("h3");
  const Outcome outcome = order(Verb::Create, {"z", {"h1"}, {"a"}}, kDryRun);
  EXPECT_THAT(losses_in(outcome), ElementsAre("h2 h3: a b!", "h1: b!"));
  EXPECT_THAT(outcome.objection, HasSubstr("2 paths from 3 connected hosts"));
  EXPECT_FALSE(h2.has_event());
  EXPECT_EQ(losses_in(order(Verb::Create, {"z", {"h1"}, {"a"}}, kForced)), losses_in(outcome));
  h2.await_event();
  EXPECT_THAT(h2.paths(), IsEmpty());
  EXPECT_EQ(h1.paths(), only_a);
}

TEST_F(Zones, WhatAnOrderNamesGoesWithoutForceAndWhatItDoesNotNameStays) {
  order(Verb::Create, {"z", {"h1", "h2"}, {"a", "b"}}, kForced);
  TestHost h1 = rig.host("h1"), h2 = rig.host("h2");
  EXPECT_THAT(losses_in(order(Verb::Remove, {"z", {"h2"}})), ElementsAre("h2: a b"));
  EXPECT_THAT(losses_in(order(Verb::Remove, {"z", {}, {"b"}})), ElementsAre("h1: b"));
  EXPECT_THAT(refusal(Verb::Delete, {"z"}), HasSubstr("a at tcp 192.0.2.1:4420 from h1"));
  EXPECT_EQ(h1.paths(), only_a);
  order(Verb::Add, {"z", {"h2"}});
  EXPECT_EQ(h2.paths(), only_a);
}

TEST_F(Zones, DeletingTheLastShowsNothingToAnyoneUntilTheFileSaysSo) {
  order(Verb::Create, {"z", {"h1"}, {"a"}}, kForced);
  EXPECT_THAT(order(Verb::Delete, {"z"}).message, HasSubstr("no host sees"));
  EXPECT_EQ(rig.log_of("h2"), Paths());
  order(Verb::Create, {"z"});
  EXPECT_THAT(rig.service->zones().zones.at(0).zone.hosts, IsEmpty());
  rig.settings.zoning = false;
  rig.reload();
  EXPECT_EQ(rig.log_of("h2"), both);
}

TEST_F(Zones, MistakesAreNamed) {
  rig.settings.zones = {{"filed", {"*"}, {"*"}}};
  rig.reload();
  order(Verb::Create, {"z", {"h*"}});
  EXPECT_THAT(refusal(Verb::Create, {"z"}), HasSubstr("exists"));
  EXPECT_THAT(refusal(Verb::Create, {"two words"}), HasSubstr("cannot name a zone"));
  EXPECT_THAT(refusal(Verb::Delete, {"filed"}), HasSubstr("configuration file"));
  EXPECT_THAT(refusal(Verb::Add, {"y", {"h"}}), HasSubstr("no zone y"));
  EXPECT_THAT(refusal(Verb::Add, {"z"}), HasSubstr("at least one"));
  EXPECT_THAT(refusal(Verb::Add, {"z", {"a b"}}), HasSubstr("not an NQN"));
  EXPECT_THAT(refusal(Verb::Add, {"z", {}, {}, {"blue"}}), HasSubstr("tenant blue"));
  EXPECT_THAT(refusal(Verb::Remove, {"z", {"h1"}}), HasSubstr("has no host h1"));
}

TEST_F(Zones, AReloadIsPreviewedAndOnlyItsSideEffectsAreObjectedTo) {
  TestHost h1 = rig.host("h1"), h2 = rig.host("h2");
  rig.settings.zones = {{"z", {"h1", "h[2]"}, {"*"}}};
  EXPECT_THAT(rig.preview().objection, HasSubstr("first zone"));
  rig.settings.zoning = true;
  EXPECT_EQ(rig.preview().objection, "");
  rig.reload();
  rig.settings.entries.pop_back();
  rig.settings.zones[0].hosts = {"h[2]"};
  EXPECT_THAT(losses_in(rig.preview()), ElementsAre("h1: a b", "h2: b"));
  EXPECT_EQ(rig.preview().objection, "");
  rig.settings.zones[0].hosts = {"h1", "h[3]"};
  EXPECT_THAT(losses_in(rig.preview()), ElementsAre("h2: a!", "h1 h2: b"));
  EXPECT_EQ(h2.paths(), both);
}

TEST_F(Zones, APathThatIsAddedAgainWithAShorterListOfHostsIsRefused) {
  Entry entry = path_to("c");
  rig.service->add({entry});
  TestHost h1 = rig.host("h1");
  entry.allowed_hosts = {{"h2"}};
  EXPECT_THROW(rig.service->add({entry}), Objection);
  EXPECT_THAT(losses_in(rig.service->remove("c", any_address)), ElementsAre("h1: c"));
}

TEST_F(Zones, OneThatFollowsATenantMovesWithItsServers) {
  rig.settings.hosts = {{"by-port", {.port_guids = {7}}}, {"by-name", {.server = "gpu02"}}};
  rig.reload();
  const auto tell = [&](const Tenants& tenants) { rig.service->set_tenants([tenants] { return tenants; }, true); };
  tell({{"red", {{"gpu01", "gpu02"}, {7, 8}}}, {"blue", {}}});
  order(Verb::Create, {"red", {}, {"a"}, {"red"}}, kForced);
  order(Verb::Create, {"blue", {}, {"b"}, {"blue"}});
  TestHost moved = rig.subscriber("by-port"), staying = rig.subscriber("by-name");
  EXPECT_EQ(moved.paths(), only_a);
  Tenants later{{"red", {{"gpu02"}, {8}}}, {"blue", {{"gpu01"}, {7}}}};
  Preview foreseen;
  rig.service->preview([&] { return later; }, [&](Preview found) { foreseen = std::move(found); });
  rig.service->add({}, kDryRun);  // It waits its turn behind that.
  EXPECT_THAT(losses_in(foreseen), ElementsAre("by-port: a"));
  tell(later);
  moved.await_event();
  EXPECT_EQ(moved.paths(), only_b);
  EXPECT_FALSE(staying.has_event());
  EXPECT_EQ(staying.paths(), only_a);
}

TEST(ZonesAtAStart, ATenantIsWaitedForOnceAndThenRemembered) {
  const weft::testing::ScratchFolder folder;
  const Settings settings{
      .entries = {path_to("a")}, .hosts = {{"host", {.server = "gpu01"}}}, .zones = {{"z", {}, {"a"}, {"red"}}}};
  {
    Rig rig(settings, folder.path() / "nvme.db");
    EXPECT_EQ(rig.log_of(), std::nullopt);
    rig.service->set_tenants([] { return Tenants{{"red", {{"gpu01"}}}}; }, true);
    EXPECT_TRUE(rig.comes_to_serve({"a@192.0.2.1"}));
  }
  Rig rig(settings, folder.path() / "nvme.db");
  const auto log_with = [&](const Tenants& tenants) {
    rig.service->set_tenants([tenants] { return tenants; }, true);
    rig.service->add({}, kDryRun);  // It waits its turn behind them.
    return rig.log_of();
  };
  EXPECT_EQ(rig.log_of(), Paths{"a@192.0.2.1"});
  EXPECT_EQ(log_with({}), Paths{"a@192.0.2.1"}) << "a manager that has lost its ledger has deleted nothing";
  EXPECT_EQ(log_with({{"red", {{"gpu01"}}}}), Paths{"a@192.0.2.1"});
  EXPECT_EQ(log_with({}), Paths());
}

TEST_F(Zones, OneLosesTheServersOfATenantThatIsDeletedAtOnce) {
  rig.settings.hosts = {{"host", {.server = "gpu01"}}};
  rig.reload();
  rig.service->set_tenants([] { return Tenants{{"red", {{"gpu01"}}}}; }, true);
  order(Verb::Create, {"red", {}, {"a"}, {"red"}}, kForced);
  rig.service->set_tenants([] { return Tenants{}; }, true);
  rig.service->add({}, kDryRun);  // It waits its turn behind that.
  EXPECT_EQ(rig.log_of(), Paths());
}

TEST(ZonesAtAStart, ATenantThatWasDeletedMeanwhileLosesItsServers) {
  const weft::testing::ScratchFolder folder;
  const Settings settings{
      .entries = {path_to("a")}, .hosts = {{"host", {.server = "gpu01"}}}, .zones = {{"z", {}, {"a"}, {"red"}}}};
  {
    Rig rig(settings, folder.path() / "nvme.db");
    rig.service->set_tenants([] { return Tenants{{"red", {{"gpu01"}}}}; }, true);
    EXPECT_TRUE(rig.comes_to_serve({"a@192.0.2.1"}));
  }
  Rig rig(settings, folder.path() / "nvme.db");
  rig.service->set_tenants([] { return Tenants{}; }, true, {"red"});
  EXPECT_TRUE(rig.comes_to_serve({}));
}

TEST(ZonesAtAStart, ARestartNeitherHidesNorShowsEverythingUnasked) {
  const weft::testing::ScratchFolder folder;
  const auto log_after_start = [&](std::vector<Zone> zones, std::optional<bool> zoning) {
    Rig rig({.zones = std::move(zones), .zoning = zoning}, folder.path() / "nvme.db");
    rig.service->add({path_to("a")});
    rig.service->add({path_to("a")});  // What followed from the first is stored with it.
    return rig.log_of();
  };
  const Zone zone{"z", {"other"}, {"a"}};
  EXPECT_EQ(log_after_start({}, {}), Paths{"a@192.0.2.1"});
  EXPECT_EQ(log_after_start({zone}, {}), std::nullopt);
  EXPECT_EQ(log_after_start({zone}, true), Paths());
  EXPECT_EQ(log_after_start({}, {}), Paths());
  EXPECT_EQ(log_after_start({zone}, false), Paths{"a@192.0.2.1"});
}

}  // namespace
}  // namespace weft::discovery
