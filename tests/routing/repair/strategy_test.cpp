// Which strategy a change takes, what it shares with the plan before, cancellation, and the audit.

#include <gmock/gmock.h>

#include <functional>

#include "routing/connectivity.h"
#include "routing/planner.h"
#include "routing/repair/routing_state.h"
#include "routing/score/score.h"
#include "routing/stage.h"
#include "routing/verifier.h"

namespace weft::routing::safety_tests {
namespace {

Stage planned_stage(std::string_view shape) {
  Stage stage(small_fabric(shape));
  stage.follow();
  return stage;
}

PortKey last_port_of(const Stage& stage, std::string_view name) {
  const Node& node = stage.whole().node(stage.whole().find_node(stage.named(name)));
  return {node.guid, node.ports.back().number};
}

TEST(Strategies, ACableThatTipsTheMedianRateIsRepairedLikeAnyOther) {
  // Half of the cables between switches are those of the leaves, and of an older generation.
  const Fabric uniform = small_fabric("tree3 4");
  const auto is_leaf = [&](NodeIndex at) { return uniform.node(at).description.starts_with("leaf"); };
  std::vector<Node> nodes = uniform.nodes();
  for (NodeIndex at = 0; at < nodes.size(); ++at) {
    for (Port& port : nodes[at].ports) {
      if (port.peer) port.rate = {4, is_leaf(at) || is_leaf(port.peer.node) ? LinkSpeed::Hdr : LinkSpeed::Ndr};
    }
  }
  Stage stage(Fabric(std::move(nodes), uniform.origin()));
  stage.follow();
  const Tables whole = stage.installed;
  for (const PortKey cable : stage.cables()) {
    SCOPED_TRACE(stage.whole().name(stage.whole().find(cable)));
    stage.cut = {cable};
    EXPECT_EQ(stage.follow().moved_needlessly, 0);
    EXPECT_NE(stage.routes().strategy, Strategy::FreshPlan);
    stage.cut.clear();
    stage.follow();
    ASSERT_TRUE(same_entries(stage.installed, whole));
  }
}

TEST(Strategies, ALostOrReturningSwitchTakesTheSamePathAsACable) {
  Stage stage = planned_stage("tree3 6");
  EXPECT_EQ(stage.routes().strategy, Strategy::FreshPlan);
  stage.follow();
  EXPECT_EQ(stage.routes().strategy, Strategy::Unchanged);
  for (const char* name : {"spine02-001", "core01-002", "leaf03-001"}) {
    SCOPED_TRACE(name);
    stage.off = {stage.named(name)};
    EXPECT_EQ(stage.follow().moved_needlessly, 0);
    EXPECT_EQ(stage.routes().strategy, Strategy::Incremental);
    stage.cut = {last_port_of(stage, "leaf04-002")};
    stage.follow();
    EXPECT_EQ(stage.routes().strategy, Strategy::Incremental);
    stage.off.clear();
    EXPECT_FALSE(stage.follow().disruptive);
    EXPECT_EQ(stage.routes().strategy, Strategy::Incremental);
    stage.cut.clear();
    stage.follow();
  }
  stage.cut = {last_port_of(stage, "leaf04-002")};
  stage.follow();
  stage.cut.clear();
  stage.follow();
  EXPECT_EQ(stage.routes().strategy, Strategy::EarlierPlan);
  stage.restart();
  EXPECT_EQ(stage.routes().strategy, Strategy::Adopted);
}

TEST(Strategies, TrafficGoesRoundASilentSwitchThatHasLostALink) {
  for (const char* name : {"spine02-001", "core01-002"}) {
    Stage stage = planned_stage("tree3 6");
    const Node& node = stage.whole().node(stage.whole().find_node(stage.named(name)));
    stage.silent = {node.guid};
    for (const Port& port : node.external_ports()) {
      SCOPED_TRACE(::testing::Message() << name << ":" << int{raw(port.number)});
      stage.cut = {{node.guid, port.number}};
      const Outcome outcome = stage.follow();
      EXPECT_EQ(outcome.moved_needlessly, 0);
      EXPECT_FALSE(outcome.disruptive);
      EXPECT_EQ(Referee(*stage.problem().fabric).judge(stage.installed).broken_pairs, 0);
      stage.cut.clear();
      stage.follow();
    }
  }
}

TEST(Strategies, RoutesThatASilentLeafLeavesBrokenDoNotSlowOtherRepairs) {
  Stage stage = planned_stage("tree3 6");
  stage.silent = {stage.named("leaf01-001")};
  stage.cut = {last_port_of(stage, "leaf01-001")};
  stage.follow();
  ASSERT_GT(stage.routes().verdict.broken_pairs, 0U);
  stage.cut.insert(last_port_of(stage, "leaf04-002"));
  stage.follow();
  EXPECT_EQ(stage.routes().strategy, Strategy::Incremental);
}

/// Too large for the referee to judge each write, and large enough for tables of many blocks.
class LargeTree : public ::testing::Test {
 protected:
  LargeTree() : whole_(small_fabric("tree3 20")), problem_(problem_without({})), routes_(plan_routes(problem_, {})) {}

  Problem problem_without(const Removal& removal) const {
    return {.fabric = std::make_shared<const Fabric>(without(whole_, removal)), .managers = {whole_.origin()}};
  }
  PortRef an_uplink() const {
    const NodeIndex leaf = whole_.port(whole_.endpoints().back()).peer.node;
    return {leaf, whole_.node(leaf).ports.back().number};
  }

  /// The cores whose name has an even digit so many places before its end.
  Problem problem_without_cores(size_t place) const {
    Removal removal;
    for (NodeIndex at = 0; at < whole_.switch_count(); ++at) {
      const std::string& name = whole_.node(at).description;
      if (name.starts_with("core") && name.rbegin()[place] % 2 == 0) removal.switches.push_back(at);
    }
    return problem_without(removal);
  }
  Problem without_half_the_cores() const { return problem_without_cores(0); }
  Problem without_half_the_planes() const { return problem_without_cores(4); }

  Fabric whole_;
  Problem problem_;
  Routes routes_;
};

TEST_F(LargeTree, ACutCopiesOnlyTheBlocksThatChange) {
  const Routes repaired = repair_routes(problem_without({.links = {an_uplink()}}), {}, routes_, routes_.tables);
  EXPECT_EQ(audit_routes(repaired), std::nullopt);
  int changed = 0, copied = 0;
  for (size_t at = 0; at < repaired.tables.rows.size(); ++at) {
    changed += repaired.tables.rows[at] != routes_.tables.rows[at] ? 1 : 0;
    copied += repaired.tables.rows[at]->base() != routes_.tables.rows[at]->base() ? 1 : 0;
  }
  EXPECT_GE(changed, 200);
  EXPECT_LE(copied, 2) << "the two ends of the cable";
}

TEST_F(LargeTree, HalfTheCoresAreReplacedAtTheSpinesWithoutAFreshPlan) {
  const Problem problem = without_half_the_cores();
  const Routes repaired = repair_routes(problem, {}, routes_, routes_.tables);
  EXPECT_EQ(repaired.strategy, Strategy::AllRoutes);
  EXPECT_EQ(audit_routes(repaired), std::nullopt);
  const LoadScore score = score_load(*problem.fabric, repaired.tables);
  EXPECT_EQ(score.broken_pairs, 0);
  EXPECT_LE(score.max_link_load, 2.1 * score.load_bound);
  EXPECT_FALSE(order_writes(problem, routes_.tables, repaired, &routes_).disruptive);
  EXPECT_TRUE(same_entries(repaired.tables, repair_routes(problem, {.threads = 5}, routes_, routes_.tables).tables));
}

TEST_F(LargeTree, HalfThePlanesAreReplacedAtTheLeavesAlikeOnAnyNumberOfThreads) {
  const Problem problem = without_half_the_planes();
  const Routes repaired = repair_routes(problem, {.threads = 3}, routes_, routes_.tables);
  EXPECT_EQ(repaired.strategy, Strategy::AllRoutes);
  EXPECT_TRUE(repaired.verdict.passed());
  const LoadScore score = score_load(*problem.fabric, repaired.tables);
  EXPECT_LE(score.max_link_load, 1.1 * 2 * score.load_bound) << "the bound counts the uplinks that lead nowhere";
  EXPECT_TRUE(same_entries(repaired.tables, repair_routes(problem, {.threads = 1}, routes_, routes_.tables).tables));
}

TEST_F(LargeTree, TheBlocksThatHostsNeedAreWrittenBeforeThoseOfIdleEntries) {
  // Hosts with the same way down share blocks, as when the manager has dealt the LIDs.
  std::vector<Node> nodes = whole_.nodes();
  std::vector<PortRef> hosts(whole_.endpoints().begin() + whole_.switch_count(), whole_.endpoints().end());
  std::ranges::stable_sort(hosts, {}, [&](PortRef host) { return whole_.port(host).peer.port; });
  size_t lid = 0;
  for (NodeIndex at = 0; at < whole_.switch_count(); ++at) nodes[at].ports[0].lid = static_cast<Lid>(++lid);
  for (const PortRef host : hosts) nodes[host.node].port(host.port).lid = static_cast<Lid>(++lid);
  whole_ = Fabric(std::move(nodes), whole_.origin());
  const Routes before = plan_routes(problem_without({}), {});

  const Problem problem = without_half_the_cores();
  const Routes repaired = repair_routes(problem, {}, before, before.tables);
  const Update update = order_writes(problem, before.tables, repaired, &before);
  ASSERT_EQ(update.waves.size(), 2U);
  Tables tables = before.tables;
  std::vector<size_t> blocks;
  for (const Wave& wave : update.waves) {
    blocks.push_back(0);
    for (const SwitchWrites& writes : wave) {
      TableRow& row = tables.rows[writes.node];
      for (const uint16_t block : writes.blocks)
        row = std::make_shared<const Lft>(row->with_block(block, writes.row->block(block)));
      EXPECT_TRUE(*row == *writes.row);
      blocks.back() += writes.blocks.size();
    }
    EXPECT_EQ(verify(problem, tables).broken_pairs, 0U);
  }
  EXPECT_LT(3 * blocks[0], blocks[1]);
  EXPECT_TRUE(same_entries(tables, repaired.tables));
}

TEST_F(LargeTree, AStopRequestCancelsEveryKindOfWork) {
  const Problem problem = problem_without({.links = {an_uplink()}});
  const Routes repaired = repair_routes(problem, {}, routes_, routes_.tables);
  std::stop_source source;
  source.request_stop();
  const std::stop_token stop = source.get_token();
  EXPECT_THROW(plan_routes(problem, {}, nullptr, stop), Cancelled);
  EXPECT_THROW(repair_routes(problem, {}, routes_, routes_.tables, stop), Cancelled);
  EXPECT_THROW(adopt_routes(problem, {}, routes_.tables, stop), Cancelled);
  EXPECT_THROW(order_writes(problem, routes_.tables, repaired, &routes_, stop), Cancelled);
  EXPECT_THROW(audit_routes(repaired, 1, stop), Cancelled);
}

TEST(Audit, TellsEachKindOfDisagreement) {
  const Stage stage = planned_stage("tree3 4");
  const auto audit_with = [&](const std::function<void(proof::Proof&, repair::Load&)>& spoil) {
    RoutingState state = *stage.routes().state;
    proof::Proof proof = *state.verified.proof;
    repair::Load load = *state.verified.load;
    spoil(proof, load);
    state.verified.proof = std::make_shared<proof::Proof>(std::move(proof));
    state.verified.load = std::make_shared<repair::Load>(std::move(load));
    return audit_routes({.state = std::make_shared<RoutingState>(std::move(state))}).value_or("");
  };
  using ::testing::HasSubstr;
  EXPECT_EQ(audit_with([](auto&, auto&) {}), "");
  EXPECT_THAT(audit_with([](proof::Proof& proof, auto&) { proof.tables.rows[0] = nullptr; }),
              HasSubstr("the full proof finds"));
  EXPECT_THAT(audit_with([](proof::Proof& proof, auto&) { proof.host_turns = {*proof.wiring, 1}; }),
              HasSubstr("does not cover"));
  EXPECT_THAT(audit_with([](proof::Proof& proof, auto&) { std::ranges::fill(proof.heights, 1); }),
              HasSubstr("does not cover"));
  EXPECT_THAT(audit_with([](auto&, repair::Load& load) { ++load[1]; }), HasSubstr("load"));
}

}  // namespace
}  // namespace weft::routing::safety_tests
