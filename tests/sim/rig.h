#pragma once

#include <gtest/gtest.h>

#include "fabric/topology_file.h"
#include "mad/fields.h"
#include "sim/network.h"
#include "sim/virtual_loop.h"
#include "support/wire_probe.h"

namespace weft::sim {

using testing::WireProbe;
using namespace std::chrono_literals;
using namespace mad::attribute;

/// left -- near == far -- right, with `right` also on `near` by its second port. Brought up, the LIDs are
/// near 1, left 2, right's port 2 3, far 4, right 5.
class Rig : public ::testing::Test {
 protected:
  static constexpr Guid kNear{0x10}, kFar{0x20};
  static constexpr PortKey kLeft{Guid{0x100}, PortNumber{1}}, kRight{Guid{0x200}, PortNumber{1}};
  static constexpr mad::Address kFarLid{Lid{4}}, kRightLid{Lid{5}};

  static PortKey near(int port) { return {kNear, static_cast<PortNumber>(port)}; }
  static PortKey far(int port) { return {kFar, static_cast<PortNumber>(port)}; }

  static Fabric layout() {
    return parse_topology(R"(caguid=0x100
      Ca 1 "left"
      [1] "near"[1] # 4xHDR
      switchguid=0x10
      Switch 20 "near" # "near" enhanced port 0
      [2] "right"[2] # 4xHDR
      [3] "far"[3] # 4xHDR
      [4] "far"[4] # 4xHDR
      switchguid=0x20
      Switch 20 "far"
      [17] "right"[1] # 4xHDR
      caguid=0x200
      Ca 2 "right")",
                          "rig");
  }

  WireProbe::Runner runner() {
    return [this](const std::function<bool()>& done) { return loop.run_until(done, 900ms); };
  }

  /// Sets PortInfo as it is but for `changes`, and returns the status.
  uint16_t change(PortKey port, const std::vector<std::pair<MAD_FIELDS, uint32_t>>& changes) {
    return network.write(port, kPortInfo, raw(port.port), changed(port, changes));
  }

  mad::Attribute changed(PortKey port, const std::vector<std::pair<MAD_FIELDS, uint32_t>>& changes) {
    mad::Attribute info = network.port_info(port);
    mad::set(info, IB_PORT_STATE_F, 0);
    mad::set(info, IB_PORT_PHYS_STATE_F, 0);
    for (const auto& [field, value] : changes) mad::set(info, field, value);
    return info;
  }

  uint32_t field(PortKey port, MAD_FIELDS name) { return mad::get(network.port_info(port), name); }
  uint32_t switch_field(Guid node, MAD_FIELDS name) { return mad::get(*network.read({node}, kSwitchInfo), name); }

  uint16_t change_switch(Guid node, MAD_FIELDS name, uint32_t value) {
    mad::Attribute info = *network.read({node}, kSwitchInfo);
    mad::set(info, IB_SW_STATE_CHANGE_F, 0);
    mad::set(info, name, value);
    return network.write({node}, kSwitchInfo, 0, info);
  }

  void route(Guid node, int lid, uint8_t exit) {
    mad::Attribute block = *network.read({node}, kLinearForwardingTable);
    block[lid] = exit;
    ASSERT_EQ(network.write({node}, kLinearForwardingTable, 0, block), 0);
  }

  VirtualLoop loop;
  Network network{loop, layout()};
  std::unique_ptr<Client> client = network.attach(kLeft);
  WireProbe probe{*client, runner()};
};

}  // namespace weft::sim
