#include "sm/tenants/predecessor.h"

namespace weft::sm {

std::optional<Guid> predecessor_in_tenant(const Inventory& inventory, const Tenants& tenants, PortRef rail) {
  const Fabric& expected = *inventory.expected;
  const auto former = inventory.former.find(expected.node(rail.node).guid);
  if (former == inventory.former.end() || !tenants.port(expected.port(rail).guid).grants.empty()) return std::nullopt;
  for (auto old = former->second.rbegin(); old != former->second.rend(); ++old) {
    // An adapter that works on in another place may have been given to another tenant.
    if (old->port != rail.port || expected.find_port(old->guid)) continue;
    if (!tenants.port(old->guid).grants.empty()) return old->guid;
  }
  return std::nullopt;
}

}  // namespace weft::sm
