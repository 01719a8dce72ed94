#pragma once

// From the names in an order to port GUIDs. A host chooses its own description, so a port that is in a tenant goes by
// the name that it had when it was ordered there: it can neither escape a move nor join another server's by renaming.

#include "fabric/servers.h"
#include "sm/intent/tenant_book.h"
#include "sm/model/inventory.h"

namespace weft::sm {

class PortNames {
 public:
  /// Port GUIDs, each with its server's name or an empty one.
  using Ports = std::map<Guid, std::string>;

  explicit PortNames(TenantBook& book) : book_(book) {}

  /// The inventory, which may be null, names the adapters that are absent or still have their factory's description.
  void use(const std::shared_ptr<const Fabric>& fabric, const std::shared_ptr<const Inventory>& inventory);
  /// Adds the ports of a host list of servers and GUIDs, or of the adapters that a pattern or a description names.
  /// With `leaving`, a server that has left its tenant and the fabric is no mistake. Throws Error.
  void add_hosts(std::string_view list, bool leaving, Ports& ports);
  /// Takes a port's GUID, an adapter's, or one that is not on the fabric. Returns the ports that it stands for.
  std::vector<Guid> add_guid(Guid guid, Ports& ports);
  /// The servers whose spare adapters have been left out since use(). Only `weft tenant accept` or a GUID lets one in.
  const std::set<std::string>& with_waiting_spares() const { return with_waiting_spares_; }
  bool on_fabric(Guid port) const { return static_cast<bool>(fabric_->find_port(port)); }

 private:
  bool add_server(const std::string& name, bool leaving, Ports& ports);
  void add_adapter(NodeIndex adapter, bool leaving, Ports& ports);
  bool leave_out_spare(Guid port);
  std::vector<Guid> ports_claiming(const std::string& name);
  void refuse_nameless_members(const std::string& name, const std::vector<Guid>& guids) const;
  std::string name_of_port(Guid port) const;
  std::vector<Guid> ports_of(NodeIndex adapter) const;
  const Servers& servers();

  TenantBook& book_;
  std::shared_ptr<const Fabric> fabric_;
  std::shared_ptr<const Inventory> inventory_;
  std::optional<Servers> servers_;
  std::set<std::string> with_waiting_spares_;
};

}  // namespace weft::sm
