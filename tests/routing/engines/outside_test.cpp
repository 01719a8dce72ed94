// The engines whose routes come from outside: plugin and file.

#include <dlfcn.h>
#include <gmock/gmock.h>

#include <cstdlib>
#include <fstream>

#include "routing/engines/draft.h"
#include "routing/planner.h"
#include "support/paths.h"

namespace weft::routing::engine_tests {
namespace {

/// Why the configured engine was passed over. The fabric must be routed all the same.
std::string why_passed_over(const Options& options) {
  const Routes routes = plan_routes(Draft("tree2 4").problem(), options);
  EXPECT_EQ(routes.engine, "tree");
  EXPECT_TRUE(routes.verdict.passed());
  return routes.rejections.empty() ? "" : routes.rejections.front().reason;
}

std::string why_not_plugin(const std::string& path) { return why_passed_over({.engine = "plugin", .plugin = path}); }

std::string why_not_faulty_plugin(const char* fault) {
  setenv("WEFT_TEST_FAULT", fault, 1);
  return why_not_plugin(WEFT_FAULTY_PLUGIN);
}

TEST(Plugin, TheExampleIsUsed) {
  const Routes routes = plan_routes(Draft("random 16").problem(1), {.engine = "plugin", .plugin = WEFT_EXAMPLE_PLUGIN});
  EXPECT_EQ(routes.engine, "plugin");
  EXPECT_TRUE(routes.verdict.passed());
}

TEST(Plugin, BadTablesDoNotPassTheVerifier) {
  EXPECT_THAT(why_not_faulty_plugin("loop"), ::testing::HasSubstr("the route from"));
  EXPECT_THAT(why_not_faulty_plugin("no routes"), ::testing::HasSubstr("has no entry"));
}

TEST(Plugin, AnotherVersionIsRefused) {
  EXPECT_THAT(why_not_faulty_plugin("version"), ::testing::HasSubstr("built for version 2"));
}

TEST(Plugin, ItsReasonIsCutShortAndMadePrintable) {
  const std::string reason = why_not_faulty_plugin("unterminated reason");
  EXPECT_THAT(reason, ::testing::AllOf(::testing::EndsWith("xxx"), ::testing::Not(::testing::HasSubstr("\033"))));
  EXPECT_LT(reason.size(), 600);
  EXPECT_THAT(why_not_faulty_plugin("silent refusal"), ::testing::HasSubstr("without giving a reason"));
}

TEST(Plugin, FilesThatCannotServeAreNamed) {
  const testing::ScratchFolder folder;
  const std::filesystem::path file = folder.path() / "engine.so";
  EXPECT_THAT(why_not_plugin(""), ::testing::HasSubstr("routing.plugin"));
  EXPECT_THAT(why_not_plugin(file), ::testing::HasSubstr("No such file"));
  EXPECT_THAT(why_not_plugin(folder.path()), ::testing::HasSubstr("is not a file"));
  std::ofstream(file) << "text";
  permissions(file, std::filesystem::perms::owner_all);
  EXPECT_THAT(why_not_plugin(file), ::testing::HasSubstr("cannot load the plug-in"));
  permissions(file, std::filesystem::perms::all);
  EXPECT_THAT(why_not_plugin(file), ::testing::HasSubstr("chmod o-w"));
  Dl_info library{};
  ASSERT_NE(dladdr(dlsym(RTLD_NEXT, "getenv"), &library), 0);
  EXPECT_THAT(why_not_plugin(library.dli_fname), ::testing::HasSubstr("does not export weft_plugin_version"));
}

TEST(FileEngine, MatchesTablesToSwitchesByGuid) {
  const Problem problem = Draft("tree2 4").problem();
  const Tables given = propose("updn", problem).tables;
  const Tables reversed{{given.switches.rbegin(), given.switches.rend()}, {given.rows.rbegin(), given.rows.rend()}};
  const Routes routes = plan_routes(problem, {.engine = "file", .file_tables = std::make_shared<Tables>(reversed)});
  EXPECT_EQ(routes.engine, "file");
  EXPECT_EQ(differences(routes.tables, given), 0);
}

TEST(FileEngine, NamesTheSwitchThatTheFileLacks) {
  const Problem problem = Draft("tree2 4").problem();
  const auto tables = std::make_shared<Tables>(propose("updn", problem).tables);
  tables->rows[endpoint(*problem.fabric, "spine001").node] = nullptr;
  EXPECT_THAT(why_passed_over({.engine = "file", .file_tables = tables}), ::testing::HasSubstr("spine001"));
  EXPECT_THAT(why_passed_over({.engine = "file"}), ::testing::HasSubstr("routing.tables_file"));
}

}  // namespace
}  // namespace weft::routing::engine_tests
