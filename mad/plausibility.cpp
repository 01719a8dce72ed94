#include "mad/plausibility.h"

#include <algorithm>
#include <array>

#include "fabric/tables.h"
#include "mad/fields.h"

namespace weft::mad {
namespace {

bool is_plausible_port(std::span<const uint8_t> info) {
  constexpr std::array<std::pair<MAD_FIELDS, uint32_t>, 9> kHighestValues{{{IB_PORT_STATE_F, 5},
                                                                           {IB_PORT_PHYS_STATE_F, 7},
                                                                           {IB_PORT_LINK_DOWN_DEF_F, 2},
                                                                           {IB_PORT_MTU_CAP_F, 5},
                                                                           {IB_PORT_NEIGHBOR_MTU_F, 5},
                                                                           {IB_PORT_VL_CAP_F, 5},
                                                                           {IB_PORT_OPER_VLS_F, 5},
                                                                           {IB_PORT_LINK_WIDTH_SUPPORTED_F, 31},
                                                                           {IB_PORT_LINK_WIDTH_ACTIVE_F, 16}}};
  return std::ranges::all_of(kHighestValues, [&](auto limit) { return get(info, limit.first) <= limit.second; });
}

/// Each entry is a mask of sixteen ports, and the modifier says which sixteen.
bool is_plausible_multicast_block(const Request& request, std::span<const uint8_t> masks) {
  constexpr int kPortsInMask = 16;
  const int first_port = static_cast<int>(request.modifier >> 28) * kPortsInMask;
  const int ports = std::clamp(request.port_count + 1 - first_port, 0, kPortsInMask);
  for (size_t at = 0; at < masks.size(); at += 2) {
    if ((masks[at] << 8 | masks[at + 1]) >> ports != 0) return false;
  }
  return true;
}

}  // namespace

bool is_plausible(const Request& request, std::span<const uint8_t> answer) {
  if (request.management_class != Class::Directed && request.management_class != Class::LidRouted) return true;
  answer = answer.first(sizeof(Attribute));
  switch (request.attribute) {
    case attribute::kPortInfo:
      return is_plausible_port(answer);
    case attribute::kLinearForwardingTable:
      return std::ranges::all_of(answer, [&](uint8_t port) { return port <= request.port_count || port == kNoRoute; });
    case attribute::kMulticastForwardingTable:
      return is_plausible_multicast_block(request, answer);
    case attribute::kNodeDescription:
      return std::ranges::all_of(answer, [](uint8_t letter) { return letter < 0x80; });
    case attribute::kNodeInfo:
    case attribute::kSwitchInfo:
    case attribute::kSmInfo:  // These end well before the packet does.
      return std::ranges::count(answer.last(8), 0) == 8;
    default:
      return true;
  }
}

}  // namespace weft::mad
