#pragma once

#include "sm/policy/policy.h"

namespace weft::sm {

/// Whether it has the signature of IPv4 or IPv6 over InfiniBand. Bytes 4 and 5 are then its P_Key.
inline bool is_ipoib_mgid(const Mgid& mgid) { return (mgid[2] == 0x40 || mgid[2] == 0x60) && mgid[3] == 0x1B; }

}  // namespace weft::sm
