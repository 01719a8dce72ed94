#pragma once

#include "sm/store/ledger.h"

namespace weft::sm {

/// What keeps a subnet's hosts apart, and from setting it up themselves.
struct Protection {
  bool partitions_or_keys = false;
  bool partitions_file = false;  ///< This manager's own `partitions_file` defined some of the partitions.
  bool partitions_of_unknown_source = false;
};

/// That of the settings that were last in force, for a ledger that no manager is running on.
Protection last_protection(const Ledger& ledger);
void remember_partitions_file(Ledger& ledger, bool defines_some);

}  // namespace weft::sm
