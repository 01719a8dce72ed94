#include "fabric/topology_file.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <boost/algorithm/string/replace.hpp>
#include <map>
#include <string>

#include "support/paths.h"

namespace weft {
namespace {

using boost::replace_all_copy;
using ::testing::HasSubstr;

const std::string& sample_topology() {
  static const std::string kText = read_text_file(testing::source_path("tests/fabric/sample.net"));
  return kText;
}

Fabric parse_saved(const std::string& bytes) {
  return parse_topology(decode_text(bytes, "f.net", StrayBytes::Replace), "f.net");
}

std::string topology_complaint(const std::string& bytes) {
  try {
    parse_saved(bytes);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

const Port& port_at(const Fabric& fabric, uint64_t node, int number) {
  return fabric.node(fabric.find_node(Guid{node})).ports.at(number);
}

TEST(TopologyFile, HoldsEveryKindOfNodeAndCable) {
  const Fabric fabric = parse_saved(sample_topology());
  ASSERT_EQ(fabric.node_count(), 5);
  EXPECT_EQ(fabric.links().size(), 6);
  EXPECT_EQ(fabric.name(fabric.origin()), "störe01 HCA-1:2");
  EXPECT_EQ(fabric.name(fabric.find_lid(Lid{5})), "gpu01 \"main\" mlx5_0:1");
  EXPECT_EQ(fabric.node(fabric.find_lid(Lid{10}).node).kind, NodeKind::Router);

  const Node& leaf = fabric.node(0);
  EXPECT_EQ(leaf.system_guid, Guid{0xb0000});
  EXPECT_EQ(leaf.ports[0].guid, Guid{0xb0101});
  EXPECT_EQ(leaf.device_id, 0xd2f0);
  EXPECT_TRUE(leaf.enhanced_port0);
  EXPECT_FALSE(fabric.node(1).enhanced_port0);
  EXPECT_EQ(fabric.name(leaf.ports[21].peer), "spine #1:254");
  EXPECT_EQ(fabric.name(leaf.ports[30].peer), "MF0;leaf1:MQM8700/U1:31");
  EXPECT_EQ(to_string(leaf.ports[1].rate), "2xHDR");
  EXPECT_EQ(leaf.ports[21].rate.nominal_gbps(), 800);
  EXPECT_EQ(to_string(port_at(fabric, 0xa0200, 2).rate), "4xFDR10");
  EXPECT_EQ(to_string(port_at(fabric, 0xc0100, 1).rate), "12xQDR");
}

TEST(TopologyFile, IsWrittenAsIbnetdiscoverPrintsIt) {
  const std::string written = format_topology(parse_saved(sample_topology()));
  for (const std::string_view line : split_lines(sample_topology())) {
    if (line.starts_with("# Topology file")) continue;
    EXPECT_THAT(written, HasSubstr(std::string(line) + "\n"));
  }
  EXPECT_EQ(format_topology(parse_saved(written)), written);
}

TEST(TopologyFile, ReadsTheSameHoweverItWasSavedOrPasted) {
  const std::string& clean = sample_topology();
  const std::map<std::string, std::string> forms{
      {"CRLF", replace_all_copy(clean, "\n", "\r\n")},
      {"CR", replace_all_copy(clean, "\n", "\r")},
      {"byte order mark", "\xEF\xBB\xBF" + clean},
      {"spaces", replace_all_copy(clean, "\t", "    ")},
      {"no-break spaces", replace_all_copy(clean, "\t", "\xC2\xA0")},
      {"tabs lost", replace_all_copy(clean, "\t", "")},
      {"indented", replace_all_copy(clean, "\n", " \n    ")},
      {"no blank lines", replace_all_copy(clean, "\n\n", "\n")},
      {"no last line end", clean.substr(0, clean.size() - 1)},
      {"letter case", replace_all_copy(replace_all_copy(clean, "Switch", "SWITCH"), "guid=0xa", "GUID=0XA")},
      {"capitals", replace_all_copy(clean, "enhanced port 0 lid", "ENHANCED PORT 0 LID")},
      {"tabs between words", replace_all_copy(clean, "Initiated from node ", "Initiated\tfrom\tnode\t")},
      {"bare GUIDs", replace_all_copy(clean, "=0x", "=")},
      {"GUIDs with colons", replace_all_copy(replace_all_copy(clean, "=0xa0100", "=0000:0000:000a:0100"), "(a0101)",
                                             "(00:00:00:00:00:0a:01:01)")},
      {"a terminal", "Last login: Mon Jan  5\nSwitch 2 is being replaced\n[root@head ~]# ibnetdiscover\n" + clean +
                         "[1]+  Done  sleep 1\n[root@head ~]# exit\n"},
      {"progress",
       replace_all_copy(clean, "\n[2]",
                        "\nDR path slid 0; dlid 0; 0,1 -> new Switch {00000000000b0100} portnum 0 lid 7-7 \"\""
                        "\nibwarn: [4242] mad_rpc: _do_madrpc failed; dport (DR path slid 0; dlid 0; 0,1,7)\n[2]")},
      {"chassis", replace_all_copy(clean, "[21]", "[21][ext 3]")},
  };
  const std::string expected = format_topology(parse_saved(clean));
  for (const auto& [name, bytes] : forms) EXPECT_EQ(format_topology(parse_saved(bytes)), expected) << name;
}

TEST(TopologyFile, AStrayByteInADescriptionChangesNothingElse) {
  EXPECT_EQ(format_topology(parse_saved(replace_all_copy(sample_topology(), "ö", "\xE9"))),
            replace_all_copy(format_topology(parse_saved(sample_topology())), "ö", "\uFFFD"));
}

TEST(TopologyFile, ANameThatLooksLikeALineOfIblinkinfoStaysAName) {
  const std::string name = "7 9[ ] ==( 4X )==> 4 1[ ]";
  EXPECT_EQ(format_topology(parse_saved(replace_all_copy(sample_topology(), "ö", name))),
            replace_all_copy(format_topology(parse_saved(sample_topology())), "ö", name));
}

TEST(TopologyFile, ThePortListingGivesSwitchesTheirUnusedPortsToo) {
  const Fabric fabric = parse_saved(
      "SW     7  3 0x00000000000b0100 4x SDR                                    'leaf1'\n"
      "SW     7  1 0x00000000000b0100 4x QDR - CA     4  2 0x00000000000a0102 ( 'leaf1' - 'gpu-01 it's' )\n"
      "CA     4  2 0x00000000000a0102 4x QDR - SW     7  1 0x00000000000b0100 ( 'gpu-01 it's' - 'leaf1' )\n");
  ASSERT_EQ(fabric.node_count(), 2);
  EXPECT_EQ(fabric.node(0).port_count(), 3);
  EXPECT_EQ(fabric.name(fabric.find_lid(Lid{4})), "gpu-01 it's:2");
  EXPECT_EQ(fabric.find_port(Guid{0xa0102}), port_at(fabric, 0xb0100, 1).peer);
  EXPECT_EQ(to_string(port_at(fabric, 0xb0100, 1).rate), "4xQDR");
}

TEST(TopologyFile, ThePortListingTakesGuidsInAnyForm) {
  const Fabric fabric = parse_saved("ca 4 2 0000:0000:000A:0102 4x qdr - sw 7 1 b0100 ( 'gpu' - 'leaf1' )");
  EXPECT_EQ(fabric.find_port(Guid{0xa0102}), port_at(fabric, 0xb0100, 1).peer);
}

TEST(TopologyFile, ThePortListingMayHoldRoutersAndQuotes) {
  const Fabric fabric =
      parse_saved("RT 4 1 0x00000000000c0101 4x QDR - SW 7 1 0x00000000000b0100 ( 'the \"gw\"' - 'leaf1' )");
  EXPECT_EQ(fabric.name(1), "the \"gw\"");
}

TEST(TopologyFile, TheShortFormGetsIbsimsGuidsAndMayNameACableOnce) {
  const Fabric fabric =
      parse_saved("Hca 2 \"a\"\n[2] \"s\"[4] w=2 s=4 e=2\n\nSwitch 8 \"s\"\n[5] \"b\"[1]\nHca 1 \"b\"\n");
  EXPECT_EQ(fabric.name(fabric.origin()), "a:2");
  EXPECT_EQ(to_string(port_at(fabric, 0x200000, 4).rate), "4xEDR");
  EXPECT_EQ(fabric.name(port_at(fabric, 0x100003, 1).peer), "s:5");
}

TEST(TopologyFile, EachMistakeIsNamedWithItsLine) {
  const std::map<std::string, std::string> mistakes{
      {"", "f.net describes no nodes"},
      {"CA 4 2 0xa0102 4x SDR 'uncabled'", "f.net describes no nodes"},
      {"\x1F\x8B\x08", "f.net is compressed"},
      {std::string("PK\x03\x04\0\0", 6), "f.net is not a text file"},
      {"Switch 255 \"s\"", "f.net:1: a node has 1 to 254 ports"},
      {"Switch 8 \"s\"\nSwitch 8 \"s\"", "f.net:2: \"s\" has a record already"},
      {"Switch 8 \"s\"\n[9] \"s\"[1]", "f.net:2: \"s\" has no port 9"},
      {"Switch 8 \"s\"\n[1] \"s\"[1]", "f.net:2: port 1 of \"s\" is cabled to itself"},
      {"Switch 8 \"s\"\n[1] \"s\"[2]\n[3] \"s\"[2]", "f.net:3: port 2 of \"s\" is cabled both"},
      {"Switch 8 \"s\"\n[1] \"gone\"[1]", "f.net:2: this cable leads to \"gone\""},
      {"Switch 8 \"s\"\n[1] \"go", "f.net:2: this cable is incomplete"},
      {"[1] \"s\"[2]\nSwitch 8 \"s\"", "f.net:1: this cable follows no Switch"},
      {"Switch 8 \"s\"\nSwich 8 \"t\"\n[1] \"s\"[2]", "f.net:2: cables follow this line"},
      {"Switch 8 \"s\"\nSwitch \"t\"\n[1] \"s\"[2]", "f.net:2: cables follow this line"},
      {"Switch 8 \"s\"\nSwitch 8 t\n[1] \"s\"[2]", "f.net:2: cables follow this line"},
      {"caguid=0x2c9O3", "f.net:1: a hexadecimal number"},
      {"caguid=0xZZ", "f.net:1: a hexadecimal number"},
      {"caguid=1\nCa 1 “a”", "f.net:2: the node's name must follow in straight double quotes"},
      {"caguid=1\nCa 1 \"a\"\ncaguid=1\nCa 1 \"b\"", "f.net:4: GUID 0x0000000000000001 is already used"},
      {"Switch 8 \"s\" # \"s\" base port 0 lid 70000 lmc 0", "f.net:1: a LID is at most 65535"},
      {"SW 7 1 0xb0100 4x QDR - CA 4 2 0xa0102 ( 'leaf1", "f.net:1: this port's line ends before"},
  };
  for (const auto& [bytes, complaint] : mistakes) EXPECT_THAT(topology_complaint(bytes), HasSubstr(complaint));
}

TEST(TopologyFile, ACopyThatIsCutShortNeverLosesANodeInSilence) {
  const std::string& whole = sample_topology();
  for (size_t size = whole.find("[2]"); size < whole.rfind("Rt\t"); ++size) {
    EXPECT_THAT(topology_complaint(whole.substr(0, size)), HasSubstr("f.net:")) << size;
  }
}

TEST(TopologyFile, TooManyPortsAreRefused) {
  std::string text;
  for (size_t i = 0; i <= kMostTopologyPorts / kMostPorts; ++i) text += fmt::format("Switch 254 \"s{}\"\n", i);
  EXPECT_THAT(topology_complaint(text), HasSubstr("at most 2000000 ports"));
}

TEST(TopologyFile, RealOnesAreReadWholeAndWrittenBack) {
  struct Expected {
    std::string file;
    size_t switches, nodes, links;
  };
  for (const Expected& real :
       {Expected{"loopback-lab.net", 2, 15, 16}, Expected{"ndr-pod.net", 40, 622, 1114},
        Expected{"selene-compute.net", 666, 5007, 12852}, Expected{"avakas.ports", 25, 306, 569}}) {
    const auto path = testing::shared_path("fabrics/" + real.file);
    SKIP_WITHOUT(path);
    const Fabric fabric = read_topology(path);
    EXPECT_EQ(fabric.switch_count(), real.switches) << real.file;
    EXPECT_EQ(fabric.node_count(), real.nodes) << real.file;
    EXPECT_EQ(fabric.links().size(), real.links) << real.file;
    const std::string written = format_topology(fabric);
    const Fabric again = parse_topology(written, "written");
    EXPECT_TRUE(format_topology(Fabric(again.nodes(), fabric.origin())) == written) << real.file;
  }
}

}  // namespace
}  // namespace weft
