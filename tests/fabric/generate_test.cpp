#include "fabric/generate.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <set>
#include <vector>

namespace weft {
namespace {

TEST(Generate, ACutNeverSplitsTheFabric) {
  const Fabric fabric = generate("tree3 6", 100);
  EXPECT_EQ(fabric.links().size(), fabric.node_count() - 1);
  std::set<NodeIndex> seen{0};
  for (std::vector<NodeIndex> open{0}; !open.empty();) {
    const Node& node = fabric.node(open.back());
    open.pop_back();
    for (const Port& port : node.ports) {
      if (port.peer && seen.insert(port.peer.node).second) open.push_back(port.peer.node);
    }
  }
  EXPECT_EQ(seen.size(), fabric.node_count());
}

TEST(Generate, RefusesWhatItCannotMake) {
  for (const char* shape : {"", "cube 3", "tree2", "tree2 255", "tree2 4 4", "tree2 4x", "tree3 -2", "rails 3",
                            "hyperx 30 30", "torus 1000 1000 1000", "tree2 99999999999"}) {
    EXPECT_THROW(generate(shape), Error) << shape;
  }
  EXPECT_THROW(generate("tree2 4", 101), Error);
}

TEST(Generate, LidsAreAlignedUniqueAndFinite) {
  const Fabric cold = generate("tree2 4");
  EXPECT_FALSE(has_lids(cold));
  const Fabric fabric = with_lids(cold, 2);
  EXPECT_TRUE(has_lids(fabric));
  const Port& host = fabric.port(fabric.origin());
  EXPECT_EQ(raw(host.lid) % 4, 0);
  EXPECT_EQ(fabric.find_lid(host.lid + 3), fabric.origin());
  EXPECT_THAT([] { with_lids(generate("tree2 36"), 7); },
              ::testing::ThrowsMessage<Error>(::testing::HasSubstr("49151 unicast LIDs")));
}

TEST(FabricModel, BlankAndSharedDescriptionsStillGiveDistinctNames) {
  std::vector<Node> nodes;
  for (const char* description : {"twin", "twin", "", "only"}) {
    nodes.push_back(Node::with_ports(NodeKind::Adapter, Guid{9 - nodes.size()}, 1));
    nodes.back().description = description;
  }
  connect(nodes, {0, PortNumber{1}}, {3, PortNumber{1}}, {});
  const Fabric fabric(std::move(nodes));
  EXPECT_EQ(fabric.name(0), "only");
  EXPECT_EQ(fabric.name(1), "0x0000000000000007");
  EXPECT_EQ(fabric.name(fabric.node(0).ports[1].peer), "twin (0x0000000000000009):1");
}

}  // namespace
}  // namespace weft
