#pragma once

#include "sm/store/ledger.h"

namespace weft::sm {

/// What keeps a subnet's hosts apart, and from setting it up themselves.
struct Protection {
  size_t partitions = 0;
  bool keys = false;
};

/// That of the settings that were last in force, for a ledger that no manager is running on.
Protection last_protection(const Ledger& ledger);

}  // namespace weft::sm
