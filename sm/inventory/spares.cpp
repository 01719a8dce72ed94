#include "sm/inventory/spares.h"

#include "sm/tenants/predecessor.h"

namespace weft::sm {

std::vector<WaitingSpare> spares_waiting_for_tenants(const Stocktaking& stock) {
  const Snapshot& snapshot = stock.snapshot();
  std::vector<WaitingSpare> spares;
  if (!snapshot.tenants || snapshot.tenants->empty()) return spares;
  const Tenants& tenants = *snapshot.tenants;
  const Fabric& expected = stock.expected();
  for (const auto& [guid, former] : stock.inventory().former) {
    const NodeIndex node = expected.find_node(guid);
    if (expected.is_switch(node)) continue;
    for (const PortRef rail : stock.rails(node)) {
      if (stock.presence(rail) != Presence::Present) continue;
      if (const std::optional<Guid> old = predecessor_in_tenant(stock.inventory(), tenants, rail))
        spares.push_back({rail, *old, tenants.find(tenants.port(*old).grants[0].key)->name});
    }
  }
  return spares;
}

}  // namespace weft::sm
