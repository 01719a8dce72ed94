#include "sim/rig.h"

namespace weft::sim {
namespace {

using mad::status::kBadField;

using PortRules = Rig;

TEST_F(PortRules, BothEndsAreArmedBeforeEitherIsActive) {
  EXPECT_EQ(field(kLeft, IB_PORT_STATE_F), 2);
  EXPECT_EQ(change(kLeft, {{IB_PORT_STATE_F, 4}}), kBadField);
  EXPECT_EQ(change(kLeft, {{IB_PORT_STATE_F, 3}}), 0);
  EXPECT_EQ(change(kLeft, {{IB_PORT_STATE_F, 4}}), kBadField);
  EXPECT_EQ(change(near(1), {{IB_PORT_STATE_F, 3}}), 0);
  EXPECT_EQ(change(kLeft, {{IB_PORT_STATE_F, 4}}), 0);
  EXPECT_EQ(change(kLeft, {{IB_PORT_STATE_F, 4}}), kBadField);
}

TEST_F(PortRules, ARefusedSetChangesNothing) {
  for (const auto& bad : {std::pair(IB_PORT_STATE_F, 2U),
                          {IB_PORT_PHYS_STATE_F, 5},
                          {IB_PORT_NEIGHBOR_MTU_F, 6},
                          {IB_PORT_OPER_VLS_F, 5},
                          {IB_PORT_SMLID_F, 0xC000},
                          {IB_PORT_LINK_WIDTH_ENABLED_F, 8}}) {
    EXPECT_EQ(change(kLeft, {{IB_PORT_LID_F, 9}, bad}), kBadField) << mad_field_name(bad.first);
  }
  EXPECT_EQ(field(kLeft, IB_PORT_LID_F), 0);
}

TEST_F(PortRules, AnAdapterPortIsSetThroughItsOwnLinkOnly) {
  const auto info = changed(kRight, {{IB_PORT_LID_F, 9}});
  EXPECT_EQ(probe.ask(WireProbe::directed({1, 2}, kPortInfo, 1, info)).status(), kBadField);
  EXPECT_EQ(probe.ask(WireProbe::directed({1, 3, 17}, kPortInfo, 1, info)).status(), 0);
  EXPECT_EQ(network.fabric()->find_lid(Lid{9}), network.fabric()->find(kRight));
}

TEST_F(PortRules, DisablingIsReportedByTheFarSwitchOnly) {
  network.bring_up(kLeft);
  EXPECT_EQ(change(near(3), {{IB_PORT_PHYS_STATE_F, 3}}), 0);
  EXPECT_EQ(field(far(3), IB_PORT_STATE_F), 1);
  EXPECT_EQ(switch_field(kNear, IB_SW_STATE_CHANGE_F), 0);
  EXPECT_EQ(switch_field(kFar, IB_SW_STATE_CHANGE_F), 1);
  change_switch(kFar, IB_SW_LIFE_TIME_F, 18);
  EXPECT_EQ(switch_field(kFar, IB_SW_STATE_CHANGE_F), 1);
  change_switch(kFar, IB_SW_STATE_CHANGE_F, 1);
  EXPECT_EQ(switch_field(kFar, IB_SW_STATE_CHANGE_F), 0);
  EXPECT_EQ(change(near(3), {{IB_PORT_PHYS_STATE_F, 2}}), 0);
  EXPECT_EQ(field(far(3), IB_PORT_STATE_F), 2);
}

TEST_F(PortRules, ClientReregisterIsCountedAndNotKept) {
  change(kRight, {{IB_PORT_CLIENT_REREG_F, 1}});
  change(kRight, {});
  EXPECT_EQ(network.reregistrations(kRight), 1);
}

TEST_F(PortRules, ExtendedSpeedsMayNeedTheModifierBit) {
  const auto speed = [&](uint32_t modifier) {
    return mad::get(*network.read(near(0), kPortInfo, modifier), IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
  };
  EXPECT_EQ(speed(1), 4);
  network.set_traits(kNear, {.extended_speeds_need_modifier = true});
  EXPECT_EQ(speed(1), 0);
  EXPECT_EQ(speed(0x80000001), 4);
}

TEST_F(PortRules, ADegradedLinkTrainsAgainBelowWhatItSupports) {
  network.bring_up(kLeft);
  network.set_rate(near(3), {2, LinkSpeed::Edr});
  EXPECT_EQ(field(far(3), IB_PORT_STATE_F), 2);
  EXPECT_EQ(field(far(3), IB_PORT_LINK_WIDTH_ACTIVE_F), 16);
  EXPECT_EQ(field(far(3), IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 2);
  EXPECT_EQ(field(far(3), IB_PORT_LINK_SPEED_EXT_SUPPORTED_F), 7);
}

using SwitchRules = Rig;

TEST_F(SwitchRules, TablesEndAtTheirCapacity) {
  EXPECT_EQ(change_switch(kNear, IB_SW_LINEAR_FDB_TOP_F, 0xC000), kBadField);
  EXPECT_TRUE(network.read(near(0), kLinearForwardingTable, 767));
  EXPECT_FALSE(network.read(near(0), kLinearForwardingTable, 768));
  EXPECT_TRUE(network.read(near(0), kMulticastForwardingTable, 1U << 28 | 127));
  EXPECT_FALSE(network.read(near(0), kMulticastForwardingTable, 128));
  EXPECT_FALSE(network.read(near(0), kMulticastForwardingTable, 2U << 28));
  EXPECT_FALSE(network.read(near(0), kPKeyTable, 1 << 16 | 1));
  EXPECT_FALSE(network.read(near(0), kVlArbitrationTable, 2 << 16 | 1));
  EXPECT_FALSE(network.read(kLeft, kSwitchInfo));
}

TEST_F(SwitchRules, OneLaneMapCanCoverEveryPort) {
  network.write(near(0), kSlToVlTable, 0x0103, {0x11});
  EXPECT_EQ(network.read(near(0), kSlToVlTable, 0x0103)->at(0), 0x11);
  EXPECT_EQ(network.read(near(0), kSlToVlTable, 0x0203)->at(0), 0x01);
  network.write(near(0), kSlToVlTable, 0x30000, {0x22});
  EXPECT_EQ(network.read(near(0), kSlToVlTable, 0x0103)->at(0), 0x22);
  network.set_traits(kNear, {.optimized_sl_to_vl = false});
  EXPECT_EQ(network.write(near(0), kSlToVlTable, 0x30000, {}), kBadField);
}

TEST_F(SwitchRules, ARebootForgetsEverything) {
  network.bring_up(kLeft);
  network.reboot(kFar, 1s);
  EXPECT_EQ(field(near(3), IB_PORT_STATE_F), 1);
  loop.run_for(1s);
  EXPECT_EQ(field(near(3), IB_PORT_STATE_F), 2);
  EXPECT_EQ(field(far(0), IB_PORT_LID_F), 0);
  EXPECT_EQ(network.tables().port(1, Lid{5}), kNoRoute);
  EXPECT_EQ(network.tables().port(0, Lid{2}), 1);
}

TEST_F(SwitchRules, ABurstOverflowsTheManagementBuffer) {
  for (int i = 0; i < 20; ++i) probe.send(WireProbe::directed({1}, kNodeInfo));
  loop.run_for(1s);
  EXPECT_EQ(std::ranges::count(probe.heard, false, &WireProbe::Heard::timed_out), Options{}.vl15_buffer);
  EXPECT_EQ(network.counter(near(1), Counter::Vl15Dropped), 12);
}

TEST_F(SwitchRules, AnImpostorReportsTheGuidsOfAnother) {
  network.impersonate(kFar, kNear);
  EXPECT_EQ(mad::get64(probe.ask(WireProbe::directed({1, 3}, kNodeInfo)).smp().data, IB_NODE_GUID_F), raw(kNear));
}

class Keys : public Rig {
 protected:
  std::optional<uint64_t> key_seen(uint64_t offered) {
    mad::Smp smp = WireProbe::directed({1, 3}, kPortInfo);
    smp.m_key = offered;
    const auto reply = probe.ask(smp);
    return reply.timed_out ? std::nullopt : std::optional(mad::get64(reply.smp().data, IB_PORT_MKEY_F));
  }
};

TEST_F(Keys, TheProtectionLevelDecidesWhatAGetShows) {
  network.preset_m_key(far(0), 7, 0);
  EXPECT_EQ(key_seen(1), 7);
  EXPECT_TRUE(probe.ask(WireProbe::directed({1, 3}, kPortInfo, 0, changed(far(0), {}))).timed_out);
  network.preset_m_key(far(0), 7, 1);
  EXPECT_EQ(key_seen(1), 0);
  network.preset_m_key(far(0), 7, 2);
  EXPECT_EQ(key_seen(1), std::nullopt);
  EXPECT_EQ(key_seen(7), 7);
  EXPECT_EQ(field(far(0), IB_PORT_MKEY_VIOL_F), 2);
}

TEST_F(Keys, AWrongKeyRaisesATrapAndStartsTheLeaseUnlessTheOwnerReturns) {
  client->claim_manager(true);
  network.bring_up(kLeft);
  network.preset_m_key(far(0), 7, 2, 5);
  EXPECT_EQ(key_seen(1), std::nullopt);
  EXPECT_EQ(mad::get(probe.await(mad::Method::Trap).value().smp().data, IB_NOTICE_TRAP_NUMBER_F), 256);
  EXPECT_EQ(key_seen(7), 7);
  loop.run_for(6s);
  EXPECT_EQ(key_seen(1), std::nullopt);
  loop.run_for(6s);
  EXPECT_EQ(key_seen(1), 7);
}

class Counters : public Rig {
 protected:
  void SetUp() override { network.bring_up(kLeft); }

  WireProbe::Heard query(uint16_t attribute, int port, uint16_t clear = 0) {
    mad::Smp request = WireProbe::request(mad::Class::Performance, attribute);
    mad::set(request.data, IB_PC_PORT_SELECT_F, port);
    mad::set(request.data, IB_PC_COUNTER_SELECT_F, clear);
    if (clear != 0) request.header.method = mad::Method::Set;
    return probe.ask(request, {Lid{4}, 1});
  }
};

TEST_F(Counters, BasicOnesSaturateAndAreClearedApartFromTheWideOnes) {
  network.set_counter(far(3), Counter::TransmitData, 1ULL << 40);
  network.set_counter(far(3), Counter::LinkDowned, 300);
  EXPECT_EQ(mad::get(query(0x12, 3).smp().data, IB_PC_XMT_BYTES_F), 0xFFFFFFFF);
  EXPECT_EQ(mad::get(query(0x12, 3, 1 << 12).smp().data, IB_PC_LINK_DOWNED_F), 255);
  network.add_to_counter(far(3), Counter::TransmitData, 5);
  EXPECT_EQ(mad::get(query(0x12, 3).smp().data, IB_PC_XMT_BYTES_F), 5);
  EXPECT_EQ(mad::get64(query(0x1D, 3).smp().data, IB_PC_EXT_XMT_BYTES_F), (1ULL << 40) + 5);
}

TEST_F(Counters, RunAtTheirRatesAndSumOverPorts) {
  network.set_counter_rate(far(3), Counter::SymbolErrors, 10);
  network.set_counter_rate(far(4), Counter::SymbolErrors, 1);
  loop.run_for(3s);
  EXPECT_EQ(mad::get(query(0x12, 0xFF).smp().data, IB_PC_ERR_SYM_F), 33);
  EXPECT_EQ(query(0x12, 21).status(), kBadField);
}

TEST_F(Counters, WideOnesFollowTheCapabilities) {
  EXPECT_EQ(mad::get(query(0x01, 0).smp().data, IB_CPI_CAPMASK_F), 0x1300);
  network.set_traits(kFar, {.extended_counters = false});
  EXPECT_EQ(mad::get(query(0x01, 0).smp().data, IB_CPI_CAPMASK_F), 0x1100);
  EXPECT_EQ(query(0x1D, 3).status(), mad::status::kUnsupportedAttribute);
}

}  // namespace
}  // namespace weft::sim
