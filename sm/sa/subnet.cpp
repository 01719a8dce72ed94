#include "sm/sa/subnet.h"

namespace weft::sm::sa {

PortRef Subnet::find(Guid guid) const {
  if (const PortRef port = fabric.find_port(guid)) return port;
  const auto alias = aliases.port_of.find(guid);
  return alias == aliases.port_of.end() ? PortRef{} : fabric.find_port(alias->second);
}

const NodeAttributes& Subnet::attributes(NodeIndex node) const {
  static const NodeAttributes kNone;
  return node < snapshot.attributes.size() && snapshot.attributes[node] ? *snapshot.attributes[node] : kNone;
}

const PortAttributes& Subnet::attributes(PortRef port) const {
  static const PortAttributes kNone;
  const auto& ports = attributes(port.node).ports;
  return raw(port.port) < ports.size() ? ports[raw(port.port)] : kNone;
}

}  // namespace weft::sm::sa
