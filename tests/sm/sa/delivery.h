#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "sim/network.h"

namespace weft::sm::sa {

/// Indexes into a rig's `host_ports`.
using HostSet = std::set<size_t>;

/// Whether a packet from each sender reaches every other receiver once, and nobody else.
template <class AnyRig>
::testing::AssertionResult delivers(AnyRig& rig, Lid mlid, const HostSet& senders, const HostSet& receivers,
                                    uint16_t pkey = 0x7FFF) {
  for (const size_t sender : senders) {
    std::vector<PortKey> expected;
    for (const size_t receiver : receivers) {
      if (receiver != sender) expected.push_back(rig.host_ports[receiver]);
    }
    std::ranges::sort(expected);
    const sim::Delivery delivery = rig.network.deliver({.from = rig.host_ports[sender], .to = mlid, .pkey = pkey});
    if (delivery.receivers != expected || delivery.loss == sim::Loss::Loop) {
      return ::testing::AssertionFailure() << "from host " << sender << ", " << delivery.receivers.size()
                                           << " copies for " << expected.size() << " members";
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace weft::sm::sa
