#include <gmock/gmock.h>

#include "sm/intent/tenant_book.h"
#include "sm/inventory/learning.h"
#include "sm/inventory/records.h"
#include "sm/policy/policies.h"

namespace weft::testing {
namespace {

using ::testing::HasSubstr;

/// gpu0 runs the manager. Each server has two adapters, on two leaves.
class TenantOrdering : public ::testing::Test {
 protected:
  using Kind = sm::TenantOrder::Kind;
  using Failure = sm::TenantResult::Failure;
  static constexpr sm::PKey kBlue = 0x8010, kRed = 0x8020;

  static sm::Settings with_keys(uint8_t priority = 5) {
    return {.priority = priority, .keys = {.current = {.key = 77}}};
  }

  static Fabric five_servers() {
    std::vector<Node> nodes;
    const auto add = [&](NodeKind kind, int ports, std::string name) {
      Node& node = nodes.emplace_back(Node::with_ports(kind, Guid{0x1000 + 16 * nodes.size()}, ports));
      node.description = std::move(name);
      node.ports[node.is_switch() ? 0 : 1].guid = Guid{raw(node.guid) + (node.is_switch() ? 0 : 1)};
      return static_cast<NodeIndex>(nodes.size() - 1);
    };
    const NodeIndex spine = add(NodeKind::Switch, 8, "spine");
    for (uint8_t rail = 0; rail < 2; ++rail) {
      const NodeIndex leaf = add(NodeKind::Switch, 8, fmt::format("leaf{}", rail));
      connect(nodes, {spine, PortNumber(rail + 1)}, {leaf, PortNumber{8}}, {4, LinkSpeed::Hdr});
      for (uint8_t server = 0; server < 5; ++server) {
        const NodeIndex host = add(NodeKind::Adapter, 1, fmt::format("gpu{} mlx5_{}", server, rail));
        connect(nodes, {leaf, PortNumber(server + 1)}, {host, PortNumber{1}}, {4, LinkSpeed::Hdr});
      }
    }
    return Fabric(std::move(nodes));
  }

  void SetUp() override {
    ASSERT_TRUE(order({.kind = Kind::Create, .tenant = "blue", .settings = sm::Tenant{.key = 0x10}}).ok);
    ASSERT_TRUE(order({.kind = Kind::Create, .tenant = "red", .settings = sm::Tenant{.key = 0x20}}).ok);
    ASSERT_TRUE(order(Kind::Add, "blue", "gpu[1-2]").ok);
    ASSERT_TRUE(order(Kind::Add, "red", "gpu3").ok);
    rig.settle();
  }

  sm::TenantResult order(sm::TenantOrder given) {
    std::optional<sm::TenantResult> result;
    daemon->manager.order_tenants(std::move(given), [&](sm::TenantResult answer) { result = std::move(answer); });
    rig.loop.run_until([&] { return result.has_value(); });
    return result.value();
  }
  sm::TenantResult order(Kind kind, const char* tenant, const std::string& hosts) {
    return order({.kind = kind, .tenant = tenant, .hosts = {hosts}});
  }

  bool talk(PortKey from, PortKey to) const {
    return std::ranges::any_of(std::array<sm::PKey, 3>{kBlue, kRed, 0x7FFF}, [&](sm::PKey key) {
      return rig.network.deliver({from, rig.lid(to), key}).loss == sim::Loss::None;
    });
  }
  Guid port_guid(PortKey port) const { return Guid{raw(port.node) + 1}; }

  Rig rig{five_servers()};
  Daemon* daemon = &rig.bring_up(with_keys());
  const PortKey stays = rig.port("gpu1 mlx5_0"), in_red = rig.port("gpu3 mlx5_0"), free = rig.port("gpu4 mlx5_0");
  const std::array<PortKey, 2> mover{rig.port("gpu2 mlx5_0"), rig.port("gpu2 mlx5_1")};
};

TEST_F(TenantOrdering, AMoveRevokesFirstAndSetsOnlyItsPortsAndTheirSwitchPorts) {
  EXPECT_TRUE(talk(mover[1], stays));
  std::set<PortKey> written;
  rig.network.observe_sets([&](const sim::AppliedSet& set) {
    EXPECT_EQ(set.attribute, mad::attribute::kPKeyTable);
    written.insert(set.modifier >> 16 != 0 ? PortKey{set.target.node, PortNumber(set.modifier >> 16)} : set.target);
    EXPECT_FALSE((talk(mover[0], stays) || talk(mover[1], stays)) &&
                 (talk(mover[0], in_red) || talk(mover[1], in_red)));
  });
  const uint64_t gets = rig.network.stats().gets;
  ASSERT_TRUE(order(Kind::Move, "red", "gpu2").ok);
  EXPECT_EQ(written, (std::set{mover[0], mover[1], far_end(rig, mover[0]), far_end(rig, mover[1])}));
  EXPECT_LE(rig.network.stats().gets - gets, 4U) << "it may only ask the leaves who their manager is";
  EXPECT_TRUE(talk(mover[1], in_red));
  EXPECT_FALSE(talk(mover[1], stays));
  EXPECT_EQ(rig.network.pkeys(mover[0])[0], kRed);
  EXPECT_EQ(rig.network.deliver({mover[0], rig.lid(stays), kBlue, 0, true}).loss, sim::Loss::Partition);
  EXPECT_EQ(daemon->manager.status().revisions.applied, daemon->manager.status().revisions.given);

  written.clear();
  EXPECT_TRUE(order(Kind::Move, "red", "gpu2").ok);
  EXPECT_TRUE(written.empty());
}

TEST_F(TenantOrdering, NewsAfterAMoveDoesNotPassForAnotherMove) {
  ASSERT_TRUE(order(Kind::Move, "red", "gpu2").ok);
  ASSERT_TRUE(daemon->manager.snapshot()->moved);
  daemon->manager.attach(nullptr, std::make_shared<const sm::MaintenanceWindows>());
  EXPECT_FALSE(daemon->manager.snapshot()->moved);
}

TEST_F(TenantOrdering, ARefusedOrderChangesNothing) {
  const uint64_t revision = daemon->manager.status().revisions.given;
  EXPECT_THAT(order(Kind::Add, "red", "gpu[4,2]").message, HasSubstr("gpu2 is in the tenant 'blue'"));
  EXPECT_EQ(order(Kind::Add, "red", "gpu[4-5]").failure, Failure::Invalid);
  EXPECT_EQ(order(Kind::Add, "red", "leaf*").failure, Failure::Invalid);
  EXPECT_EQ(order(Kind::Add, "green", "gpu4").failure, Failure::Unknown);
  EXPECT_EQ(order(Kind::Share, "red", "gpu1").failure, Failure::Refused);
  EXPECT_EQ(order({.kind = Kind::Create, .tenant = "green", .settings = sm::Tenant{.key = 0x10}}).failure,
            Failure::Refused);
  EXPECT_TRUE(order({.kind = Kind::Move, .tenant = "red", .hosts = {"gpu1"}, .dry_run = true}).ok);
  EXPECT_EQ(daemon->manager.status().revisions.given, revision);
}

TEST_F(TenantOrdering, RenamingNeitherJoinsATenantNorEscapesAMove) {
  rig.network.rename(in_red.node, "gpu1 mlx5_7");
  rig.network.rename(mover[0].node, "hidden mlx5_0");
  rig.settle();
  EXPECT_EQ(order(Kind::Move, "blue", "gpu1").ports.size(), 2U);
  EXPECT_FALSE(talk(in_red, stays));
  EXPECT_THAT(order(Kind::Move, "red", "hidden").message, HasSubstr("joined its tenant as gpu2"));
  EXPECT_TRUE(order(Kind::Remove, "blue", "gpu2").ok);
  EXPECT_FALSE(holds_key(rig, mover[0], kBlue));
}

TEST_F(TenantOrdering, APatternDoesNotTakeAMemberThatHasBorrowedAName) {
  rig.network.rename(in_red.node, "gpu4 mlx5_7");
  rig.settle();
  EXPECT_THAT(order(Kind::Move, "blue", "gpu4*").message, HasSubstr("joined its tenant as gpu3"));
  EXPECT_FALSE(talk(in_red, stays));
  EXPECT_TRUE(order(Kind::Move, "red", "gpu2*").ok);
}

TEST_F(TenantOrdering, AMemberThatJoinedWithoutANameCannotBorrowOne) {
  rig.network.rename(free.node, "MT4123 ConnectX6   Mellanox Technologies");
  rig.settle();
  ASSERT_TRUE(order(Kind::Add, "red", to_string(port_guid(free))).ok);
  rig.network.rename(free.node, "gpu1 mlx5_7");
  rig.settle();
  EXPECT_THAT(order(Kind::Move, "blue", "gpu1").message, HasSubstr("without a name"));
  EXPECT_FALSE(talk(free, stays));
  rig.network.rename(free.node, "gpu9 mlx5_0");
  rig.settle();
  EXPECT_TRUE(order(Kind::Move, "blue", "gpu9").ok);
}

TEST_F(TenantOrdering, AServerJoinsWithItsRailsThatAreDownOrBooting) {
  const auto none = std::make_shared<const sm::Inventory>(sm::decode_inventory({}));
  daemon->manager.attach(sm::learn(none, *daemon->manager.snapshot()->fabric, nullptr),
                         std::make_shared<const sm::MaintenanceWindows>());
  const PortKey booting = rig.port("gpu4 mlx5_1");
  rig.network.unplug(free);
  rig.network.rename(booting.node, "MT4123 ConnectX6   Mellanox Technologies");
  rig.settle();
  EXPECT_THAT(order(Kind::Add, "red", "gpu4").message, HasSubstr("on arrival: gpu4 (1 port)"));
  rig.network.plug(free);
  rig.settle();
  EXPECT_TRUE(holds_key(rig, free, kRed) && holds_key(rig, booting, kRed));
  EXPECT_FALSE(talk(free, stays));
}

TEST_F(TenantOrdering, ARemovalFromTheWrongTenantSaysSo) {
  EXPECT_THAT(order(Kind::Remove, "red", "gpu1").message, HasSubstr("left there: gpu1 (2 ports)"));
}

TEST_F(TenantOrdering, AServerThatIsOffIsMovedByNameAndNeverRunsInItsOldTenant) {
  for (const PortKey port : mover) rig.network.unplug(port);
  rig.settle();
  EXPECT_THAT(order(Kind::Move, "red", "gpu2").message, HasSubstr("Not on the fabric"));
  daemon = &rig.restart(*daemon);
  rig.network.observe_sets([&](const sim::AppliedSet&) { EXPECT_FALSE(talk(mover[0], stays)); });
  for (const PortKey port : mover) rig.network.plug(port);
  rig.settle();
  EXPECT_TRUE(talk(mover[0], in_red));
}

TEST_F(TenantOrdering, ASilentAdapterIsNamedAndStoppedAtItsSwitch) {
  rig.network.silence(mover[1].node);
  const sm::TenantResult result = order(Kind::Move, "red", "gpu2");
  EXPECT_EQ(result.failure, Failure::Incomplete);
  EXPECT_THAT(result.message, HasSubstr("gpu2 mlx5_1"));
  EXPECT_FALSE(talk(mover[1], stays));
  rig.network.silence(mover[1].node, false);
  rig.loop.run_for(std::chrono::seconds(30));
  EXPECT_TRUE(talk(mover[1], in_red));
}

TEST_F(TenantOrdering, AServerIsNotGrantedWhileOneAdapterCannotBeRevoked) {
  rig.network.silence(rig.node("leaf1"));
  rig.network.observe_sets(
      [&](const sim::AppliedSet&) { EXPECT_FALSE(talk(mover[1], stays) && talk(mover[0], in_red)); });
  EXPECT_EQ(order(Kind::Move, "red", "gpu2").failure, Failure::Incomplete);
  rig.loop.run_for(std::chrono::seconds(60));
  EXPECT_FALSE(talk(mover[0], stays));
  rig.network.silence(rig.node("leaf1"), false);
  rig.loop.run_for(std::chrono::seconds(60));
  EXPECT_TRUE(talk(mover[0], in_red) && talk(mover[1], in_red));
}

TEST_F(TenantOrdering, SharedStorageReachesBothAndJoinsNeither) {
  ASSERT_TRUE(order(Kind::Share, "blue", "gpu4").ok);
  ASSERT_TRUE(order(Kind::Share, "red", "gpu4").ok);
  EXPECT_TRUE(holds_key(rig, free, kBlue) && holds_key(rig, free, kRed));
  EXPECT_FALSE(talk(stays, in_red));
  EXPECT_EQ(order(Kind::Move, "red", "gpu4").failure, Failure::Refused);
  ASSERT_TRUE(order({.kind = Kind::Delete, .tenant = "blue"}).ok);
  EXPECT_FALSE(holds_key(rig, free, kBlue) || holds_key(rig, stays, kBlue));
  EXPECT_TRUE(holds_key(rig, free, kRed));
}

TEST_F(TenantOrdering, ASuccessorTakesItsPredecessorsPlace) {
  ASSERT_TRUE(order({.kind = Kind::Succeed, .successors = {{port_guid(in_red), port_guid(free)}}}).ok);
  EXPECT_TRUE(holds_key(rig, free, kRed));
  EXPECT_FALSE(holds_key(rig, in_red, kRed));
}

TEST_F(TenantOrdering, AFullDiskIsNotCalledStored) {
  daemon->store->full = true;
  EXPECT_THAT(order(Kind::Move, "red", "gpu2").message, HasSubstr("it is not stored"));
  daemon->store->full = false;
  EXPECT_TRUE(order(Kind::Move, "red", "gpu2").ok);
}

TEST_F(TenantOrdering, AReloadMayTakeNeitherTheKeysNorATenantsPKey) {
  sm::Settings clashing = with_keys();
  clashing.policy.partitions = {tenant(0x10, {free})};
  for (const sm::Settings& settings : {sm::Settings{}, clashing}) {
    EXPECT_FALSE(rig.command([&](auto done) { daemon->manager.reload(settings, done); }).ok);
  }
  daemon = &rig.restart(*daemon, clashing);
  rig.settle();
  EXPECT_FALSE(holds_key(rig, free, kBlue));
  EXPECT_THAT(daemon->alarm("policy_incomplete"), HasSubstr("the tenant 'blue' has its key"));
  daemon = &rig.restart(*daemon, sm::Settings{});
  rig.settle();
  EXPECT_THAT(daemon->alarm("policy_incomplete"), HasSubstr("Any host can let itself into a tenant"));
}

TEST_F(TenantOrdering, ANewTenantIsSaidToBeOpenToServersInNoneUnlessTheFileDecides) {
  const auto create = [&](const char* name) { return order({.kind = Kind::Create, .tenant = name}).message; };
  EXPECT_THAT(create("green"), HasSubstr("in no tenant can still reach"));
  sm::Settings decided = with_keys();
  decided.policy.partitions = {sm::Partition::open_default()};
  ASSERT_TRUE(rig.command([&](auto done) { daemon->manager.reload(decided, done); }).ok);
  EXPECT_THAT(create("gold"), ::testing::EndsWith("is stored."));
}

TEST_F(TenantOrdering, AServerThatLeavesItsTenantReachesNoneUnlessTheFileSaysSo) {
  const auto reaches_blue = [&] {
    return rig.network.deliver({mover[0], rig.lid(stays), 0xFFFF}).loss == sim::Loss::None;
  };
  EXPECT_THAT(order(Kind::Remove, "blue", "gpu2").message, HasSubstr("Still limited in the default partition"));
  EXPECT_FALSE(reaches_blue());
  daemon = &rig.restart(*daemon);
  rig.settle();
  EXPECT_FALSE(reaches_blue());
  EXPECT_TRUE(holds_key(rig, free, 0xFFFF)) << "it has never been in a tenant";

  sm::Settings open = with_keys();
  open.policy.partitions = {sm::Partition::open_default()};
  reload_and_settle(rig, *daemon, open);
  EXPECT_TRUE(reaches_blue());
  reload_and_settle(rig, *daemon, with_keys());
  EXPECT_FALSE(reaches_blue());
}

TEST_F(TenantOrdering, TheDefaultPartitionOpensAgainWithTheLastTenantAndStaysSo) {
  ASSERT_TRUE(order({.kind = Kind::Delete, .tenant = "blue"}).ok);
  EXPECT_FALSE(holds_key(rig, stays, 0xFFFF));
  ASSERT_TRUE(order({.kind = Kind::Delete, .tenant = "red"}).ok);
  ASSERT_TRUE(order({.kind = Kind::Create, .tenant = "green"}).ok);
  rig.settle();
  for (const PortKey port : {stays, in_red}) EXPECT_TRUE(holds_key(rig, port, 0xFFFF));
}

TEST_F(TenantOrdering, AStandbyWithoutTheOrdersBlocksThemAndUndoesNone) {
  Daemon& standby = rig.bring_up(with_keys(1), free);
  rig.loop.run_for(std::chrono::seconds(5));
  EXPECT_THAT(order(Kind::Move, "red", "gpu2").message, HasSubstr("could take over without this order"));
  EXPECT_THAT(standby.alarm("policy_differs"), HasSubstr("other tenants"));
  rig.network.observe_sets([&](const sim::AppliedSet&) { EXPECT_FALSE(talk(stays, in_red)); });
  rig.crash(*daemon);
  rig.loop.run_for(std::chrono::seconds(10));
  ASSERT_EQ(rig.master(), daemon = &standby);
  EXPECT_TRUE(talk(stays, mover[0]));
  EXPECT_THAT(order({.kind = Kind::Create, .tenant = "green"}).message, HasSubstr("keeps the memberships"));
}

TEST_F(TenantOrdering, AReloadJustAsAStandbyTakesOverDoesNotVouchForItsTenants) {
  // What a manager knew that was off while the move was made.
  const auto old_disk = std::make_shared<MemoryStore>(*daemon->store);
  ASSERT_TRUE(order(Kind::Move, "red", "gpu2").ok);
  rig.crash(*daemon);
  daemon = &rig.start(with_keys(), free, old_disk);
  ASSERT_TRUE(rig.loop.run_until([&] { return daemon->state() == sm::ManagerState::Master; }));
  sm::Settings edited = with_keys();
  edited.routing.engine = "updn";
  daemon->manager.reload(edited);
  rig.loop.run_for(std::chrono::seconds(20));
  EXPECT_FALSE(talk(stays, mover[0]));
  EXPECT_NE(daemon->alarm("policy_differs"), "");
}

TEST_F(TenantOrdering, AStandbyThatStandsStillBlocksThemThoughItsLinkIsOpen) {
  struct OpenLink final : sm::Replicas {
    uint64_t replicated_revision() const override { return 0; }
    void replicate(std::function<void(bool)> done) override {
      loop->post([done] { done(true); });
    }
    bool reaches(Guid /*port*/) const override { return true; }
    void replicate_to_all(std::vector<Guid> /*ports*/, std::function<void(bool)> done) override { replicate(done); }
    EventLoop* loop = nullptr;
  } link;
  link.loop = &rig.loop;
  rig.bring_up(with_keys(1), free);
  daemon->manager.replicate_to(&link);
  rig.loop.run_for(std::chrono::seconds(5));
  rig.network.set_filter([&](sim::Transit& transit) {
    const bool from_its_manager = transit.from == free && transit.smp().header.attribute == mad::attribute::kSmInfo;
    return from_its_manager ? sim::Verdict::Drop : sim::Verdict::Pass;
  });
  rig.loop.run_for(std::chrono::seconds(3));
  EXPECT_EQ(order(Kind::Move, "red", "gpu2").failure, Failure::Refused);
  EXPECT_TRUE(talk(stays, mover[0]));
  rig.network.set_filter({});
  rig.loop.run_for(std::chrono::seconds(3));
  EXPECT_TRUE(order(Kind::Move, "red", "gpu2").ok);
  daemon->manager.replicate_to(nullptr);
}

TEST(TenantBooks, MergeWithoutJoiningTenantsAndTellWhoIsAhead) {
  sim::VirtualLoop loop;
  struct Side {
    sm::Ledger ledger;
    sm::OrderBook book;
    sm::TenantBook tenants{book};
    Side(EventLoop& loop, Guid port) : ledger(loop, nullptr), book(loop, ledger, port, {}) {
      book.watch([this](const std::string& subject) { tenants.note_change(subject); });
    }
    void take(const Side& other) {
      for (const auto& [subject, order] : other.book.encoded()) book.merge(subject, order);
    }
  } one(loop, Guid{1}), two(loop, Guid{2});
  one.tenants.give({{{"blue", 0x10, 1}}, {}, {{Guid{7}, {"a", {{0x10, 1}}}}}}, "", "alice");
  loop.run_for(std::chrono::seconds(1));
  two.tenants.give({{{"red", 0x10, 2}}, {}, {{Guid{8}, {"b", {{0x10, 2}}}}}}, "", "bob");
  const sm::TenantMark before = one.tenants.current()->mark();
  EXPECT_FALSE(two.tenants.current()->includes(before));
  two.take(one);
  EXPECT_TRUE(two.tenants.current()->includes(before));
  EXPECT_FALSE(one.tenants.current()->includes(two.tenants.current()->mark()));
  one.take(two);
  EXPECT_EQ(one.tenants.current()->mark(), two.tenants.current()->mark());
  EXPECT_EQ(one.tenants.current()->find(sm::PKey{0x10})->name, "red");
  EXPECT_THAT(one.tenants.current()->ports_of(0x10), ::testing::ElementsAre(::testing::Key(Guid{8})));
}

}  // namespace
}  // namespace weft::testing
