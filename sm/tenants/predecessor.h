#pragma once

#include <optional>

#include "sm/intent/tenants.h"
#include "sm/model/inventory.h"

namespace weft::sm {

/// If the inventory's `rail` is in no tenant and has taken the place of a port that is, that port's GUID.
std::optional<Guid> predecessor_in_tenant(const Inventory& inventory, const Tenants& tenants, PortRef rail);

}  // namespace weft::sm
