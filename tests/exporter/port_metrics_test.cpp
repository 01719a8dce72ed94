#include "exporter/port_metrics.h"

#include <zlib.h>

#include <set>
#include <sstream>

#include "exporter/polled_fabric.h"

namespace weft::exporter {
namespace {

std::string joined_body(const Sections& sections, bool gzip = false) {
  std::string body;
  for (const auto& piece : body_of(sections, gzip)) body += *piece;
  return body;
}

size_t occurrences(const std::string& text, const std::string& part) {
  size_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST(PortMetrics, HaveTheNamesAndLabelsThatDashboardsExpect) {
  PolledFabric rig(generate("tree2 4"));
  const PortKey port = rig.port("leaf001", 1), host = rig.port("node00002 mlx5_0", 1);
  rig.network.set_counter(port, sim::Counter::TransmitData, 250);
  const std::string text = joined_body(PortMetrics().render(rig.poll(), {}));
  const std::string labels = "{guid=\"" + to_string(port.node) + "\",port=\"1\"";
  const std::string lid = std::to_string(raw(rig.fabric->port(rig.fabric->find(host)).lid));
  for (const std::string& line :
       {"infiniband_switch_port_transmit_data_bytes_total" + labels + "} 1000",
        "infiniband_switch_port_symbol_error_total" + labels + "} 0",
        "infiniband_switch_port_rate_bytes_per_second" + labels + "} 12500000000",
        "infiniband_switch_port_raw_rate_bytes_per_second" + labels + "} 12890625000",
        "infiniband_switch_uplink_info" + labels + R"(,switch="leaf001",uplink="node00002 mlx5_0",uplink_guid=")" +
            to_string(host.node) + "\",uplink_lid=\"" + lid + R"(",uplink_port="1",uplink_type="CA"} 1)",
        "infiniband_hca_info{guid=\"" + to_string(host.node) + "\",lid=\"" + lid + R"(",hca="node00002 mlx5_0"} 1)",
        "weft_port_info" + labels + R"(,peer_role="compute",role="switch",speed="EDR",state="active",width="4x"} 1)"}) {
    EXPECT_EQ(occurrences(text, "\n" + line + "\n"), 1U) << line;
  }
}

TEST(PortMetrics, TheCompressedBodyIsOneGzipStreamOfTheText) {
  PolledFabric rig(generate("tree2 8"));
  Sections sections = PortMetrics().render(rig.poll(), {});
  sections.push_back(Section::of({}));
  const std::string text = joined_body(sections);
  std::string packed = joined_body(sections, true);
  std::string unpacked(text.size(), '\0');
  z_stream stream{.next_in = reinterpret_cast<Bytef*>(packed.data()),
                  .avail_in = static_cast<uInt>(packed.size()),
                  .next_out = reinterpret_cast<Bytef*>(unpacked.data()),
                  .avail_out = static_cast<uInt>(unpacked.size())};
  ASSERT_EQ(inflateInit2(&stream, 16 + MAX_WBITS), Z_OK);
  EXPECT_EQ(inflate(&stream, Z_FINISH), Z_STREAM_END);
  EXPECT_EQ(stream.avail_in, 0U);
  inflateEnd(&stream);
  EXPECT_TRUE(unpacked == text);
}

TEST(PortMetrics, OnlyFamiliesThatChangedAreSerialisedAgain) {
  PolledFabric rig(generate("tree2 4"));
  PortMetrics metrics;
  const Sections first = metrics.render(rig.poll(), {});
  rig.network.set_counter(rig.port("leaf001", 1), sim::Counter::SymbolErrors, 3);
  const Sample& sample = rig.poll();
  const Sections second = metrics.render(sample, {});
  EXPECT_EQ(std::ranges::count_if(second, [&](const auto& each) { return std::ranges::count(first, each) == 0; }), 2);
  EXPECT_TRUE(joined_body(second) == joined_body(PortMetrics().render(sample, {})));
}

TEST(PortMetrics, DetailAndFiltersBoundTheSeries) {
  PolledFabric rig(generate("tree2 4"));
  const Sample& sample = rig.poll();
  PortMetrics metrics;
  const auto series = [&](const ExportSettings& settings, const std::string& name) {
    return occurrences(joined_body(metrics.render(sample, settings)), name + "{");
  };
  EXPECT_EQ(series({}, "_vl15_dropped_total"), 32U);
  EXPECT_EQ(series({.detail = Detail::Basic}, "_vl15_dropped_total"), 0U);
  EXPECT_EQ(series({.detail = Detail::Basic}, "_symbol_error_total"), 32U);
  EXPECT_EQ(series({.detail = Detail::Summary}, ""), 0U);
  EXPECT_EQ(series({.adapters = false}, "_symbol_error_total"), 24U);
  EXPECT_EQ(series({.include = {{"leaf*"}}, .exclude = {{}, {rig.port("leaf000", 0).node}}}, "_symbol_error_total"),
            12U);
}

TEST(PortMetrics, AwkwardDescriptionsStayInsideTheirLabelsAndApart) {
  std::vector<Node> nodes = generate("tree2 4").nodes();
  const std::vector<std::string> awkward{"", "", "twin", "twin", "a\"} 7\nb\\", "caf\xe9 <b>"};
  for (size_t i = 0; i < awkward.size(); ++i) nodes[nodes.size() - 1 - i].description = printable(awkward[i]);
  PolledFabric rig(Fabric(std::move(nodes)));
  std::istringstream lines(joined_body(PortMetrics().render(rig.poll(), {})));
  std::set<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    EXPECT_TRUE(line.starts_with("# ") || line.starts_with("infiniband_") || line.starts_with("weft_")) << line;
    EXPECT_EQ(printable(line), line);
    if (line.starts_with("infiniband_hca_info")) names.insert(line.substr(line.find("hca=")));
  }
  EXPECT_EQ(names.size(), 8U);
  EXPECT_TRUE(std::ranges::any_of(names, [](const std::string& name) {
    return name.starts_with(R"(hca="a\"} 7)") && name.ends_with(R"(b\\"} 1)");
  }));
}

}  // namespace
}  // namespace weft::exporter
