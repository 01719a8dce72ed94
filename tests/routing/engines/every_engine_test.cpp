// What holds for every engine in the registry.

#include <gmock/gmock.h>

#include <optional>

#include "routing/engines/draft.h"
#include "routing/planner.h"
#include "routing/verifier.h"

namespace weft::routing::engine_tests {
namespace {

class EveryEngine : public ::testing::TestWithParam<std::string_view> {
 protected:
  static Options options_for(const Problem& problem, int threads = 1) {
    Options options{.engine = std::string(GetParam()), .plugin = WEFT_EXAMPLE_PLUGIN, .threads = threads};
    if (GetParam() == "file") options.file_tables = std::make_shared<Tables>(propose("updn", problem).tables);
    return options;
  }

  static std::optional<Proposal> attempt(const Problem& problem, int threads = 1) {
    try {
      return propose(GetParam(), problem, options_for(problem, threads));
    } catch (const Refusal& refusal) {
      EXPECT_THAT(GetParam(), ::testing::AnyOf("tree", "dor", "lanes")) << "routes any fabric: " << refusal.what();
      return std::nullopt;
    }
  }

  /// A fabric with several ways between most switches, which the engine takes.
  static Draft suitable(uint32_t seed = 1) { return Draft(GetParam() == "dor" ? "hyperx 4 4" : "tree3 6", 0, seed); }
  static bool promises_safety() { return GetParam() != "minhop" && GetParam() != "sssp"; }
};

TEST_P(EveryEngine, RefusesOrPassesTheVerifierOnRandomFabrics) {
  int routed = 0;
  for (uint32_t seed = 1; seed <= 300; ++seed) {
    const Problem problem = Draft::random(seed).problem(seed % 5 == 0 ? 2 : 0);
    const std::optional<Proposal> proposal = attempt(problem);
    if (!proposal) continue;
    ++routed;
    const Verdict verdict = verify(problem, proposal->tables, proposal->lanes.get());
    ASSERT_TRUE(verdict.complete() && !verdict.forwarding_loop) << "seed " << seed << ": " << verdict.first_fault;
    if (promises_safety()) {
      ASSERT_TRUE(verdict.safe() && verdict.management_loop.empty()) << "seed " << seed << ": " << verdict.first_fault;
    } else if (!verdict.safe()) {
      const Routes routes = plan_routes(problem, options_for(problem));
      ASSERT_TRUE(routes.engine != GetParam() && routes.verdict.passed()) << "seed " << seed;
    }
  }
  EXPECT_GE(routed, 30);
}

TEST_P(EveryEngine, GivesTheSameTablesWithAnyNumberOfThreads) {
  // The largest has several tiles of switches and several strands of targets.
  for (const Draft& draft : {Draft("tree2 96", 1), Draft("tree3 8", 5), Draft("torus 5 5 4"), Draft("random 20")}) {
    const Problem problem = draft.problem(draft.switches().size() < 100 ? 1 : 0);
    const std::optional<Proposal> alone = attempt(problem);
    if (!alone) continue;
    const Proposal shared = attempt(problem, 5).value_or(Proposal{});
    EXPECT_EQ(differences(alone->tables, shared.tables), 0);
    if (alone->lanes) {
      EXPECT_EQ(differences(alone->lanes->service_levels, shared.lanes->service_levels), 0);
    }
  }
}

TEST_P(EveryEngine, RoutesTheSameCablingAlikeWhateverTheGuids) {
  const auto ports_taken = [](const Problem& problem) {
    const Fabric& fabric = *problem.fabric;
    const Tables tables = propose(GetParam(), problem, options_for(problem)).tables;
    const std::vector<PortRef> hosts = hosts_of(fabric);
    std::vector<PortNumber> ports;
    for (const PortRef from : hosts) {
      for (const PortRef to : hosts) {
        for (const PortRef exit : trace(fabric, tables, from, fabric.port(to).lid).exits) ports.push_back(exit.port);
      }
    }
    return ports;
  };
  EXPECT_TRUE(ports_taken(suitable(1).problem()) == ports_taken(suitable(2).problem()));
}

TEST_P(EveryEngine, MovesNothingForARememberedHostThatIsOff) {
  const Problem whole = suitable().problem(1);
  const PortRef host = endpoint(*whole.fabric, "node00007");
  const Port& port = whole.fabric->port(host);
  Problem less = without_host(whole, host);
  less.absent_hosts = {{port.guid, port.lid, port.lmc, port.peer, "node00007 mlx5_0"}};
  EXPECT_EQ(differences(propose(GetParam(), whole, options_for(whole)).tables,
                        propose(GetParam(), less, options_for(less)).tables),
            0);
}

TEST_P(EveryEngine, LeavesAnAvoidedCableIdle) {
  Problem problem = suitable().problem();
  const Fabric& fabric = *problem.fabric;
  const std::vector<PortRef> hosts = hosts_of(fabric);
  const auto pairs = [&] {
    return pairs_by_exit(fabric, propose(GetParam(), problem, options_for(problem)).tables, hosts, hosts);
  };
  const PortRef used = pairs().begin()->first;
  problem.avoided_links = {used};
  const std::map<PortRef, int> after = pairs();
  EXPECT_FALSE(after.contains(used) || after.contains(fabric.port(used).peer));
}

TEST_P(EveryEngine, TakesAnAvoidedCableThatIsTheOnlyWay) {
  Draft draft;
  draft.add_switch("left", 2);
  draft.add_switch("right", 2);
  draft.cable("left", "right");
  Problem problem = draft.problem();
  problem.avoided_links = {{0, problem.fabric->node(0).ports.back().number}};
  const Routes routes = plan_routes(problem, options_for(problem));
  EXPECT_TRUE(routes.verdict.passed());
  EXPECT_TRUE(routes.engine == GetParam() || GetParam() == "tree") << routes.rejections.front().reason;
}

TEST_P(EveryEngine, CopesWithNextToNothing) {
  Draft lone, looped, hostless;
  lone.add_switch("only", 3);
  looped.add_switch("only", 2);
  looped.cable("only", "only");
  hostless.add_switch("left");
  hostless.add_switch("right");
  hostless.cable("left", "right");
  for (const Draft& draft : {Draft(), lone, looped, hostless}) {
    const Problem problem = draft.problem();
    const Routes routes = plan_routes(problem, options_for(problem));
    EXPECT_TRUE(routes.verdict.passed());
    EXPECT_TRUE(routes.engine == GetParam() || GetParam() == "dor") << routes.rejections.front().reason;
  }
}

std::vector<std::string_view> all_engine_names() {
  std::vector<std::string_view> names;
  for (const Engine& engine : engines()) names.push_back(engine.name);
  return names;
}

INSTANTIATE_TEST_SUITE_P(, EveryEngine, ::testing::ValuesIn(all_engine_names()),
                         [](const auto& engine) { return std::string(engine.param); });

}  // namespace
}  // namespace weft::routing::engine_tests
