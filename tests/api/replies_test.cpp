#include <gtest/gtest.h>

#include "api/offline.h"
#include "api/routing/plan.h"
#include "api/support/support_data.h"
#include "fabric/generate.h"

namespace weft::api {
namespace {

TEST(DamagedReplies, EndInAnErrorThatCanBeRead) {
  EXPECT_THROW(unpack_mads({{.mad = "abc"}}), Error);
  EXPECT_GT(unpack_mads({{.unix_microseconds = INT64_MAX, .mad = "ab"}}).at(0).time, WallTime());
  EXPECT_THROW(unpack_routes({}), Error);
  EXPECT_THROW(tables_from_hex({}, generate("tree2 2")), Error);

  const auto snapshot = offline_snapshot(generate("tree2 2"), {}, SavedUse::Routable);
  RoutePlan plan = answer_route(*snapshot, {{"with_tables", "1"}});
  EXPECT_NO_THROW(unpack_routes(plan));
  for (const auto& [guid, port] : {std::pair("no GUID", 1), std::pair("0x0002c90300000001", 256)}) {
    plan.broadcast_tree.emplace()[guid] = {port};
    EXPECT_THROW(unpack_routes(plan), Error);
  }
  plan.broadcast_tree.reset();
  EXPECT_THROW(unpack_routes(plan), Error);
}

}  // namespace
}  // namespace weft::api
