#include "mad/umad_ports.h"

#include <endian.h>
#include <fmt/format.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <vector>

namespace weft::mad {
namespace {

struct ListedPort {
  LocalPort port;
  bool link_up = false;
};

/// The library says "IB" where the kernel names no link layer.
bool is_infiniband(const umad_port_t& port) {
  const std::string_view layer = port.link_layer;
  return layer == "InfiniBand" || layer == "IB";
}

std::vector<ListedPort> list_infiniband_ports() {
  constexpr unsigned kPhysicalLinkUp = 5;
  std::vector<ListedPort> ports;
  umad_device_node* devices = umad_get_ca_device_list();
  for (const umad_device_node* device = devices; device != nullptr; device = device->next) {
    umad_ca_t adapter;
    if (umad_get_ca(device->ca_name, &adapter) < 0) continue;
    for (const umad_port_t* port : adapter.ports) {
      if (port == nullptr || !is_infiniband(*port)) continue;
      ports.push_back({{device->ca_name, static_cast<PortNumber>(port->portnum), Guid{be64toh(port->port_guid)}},
                       port->phys_state == kPhysicalLinkUp});
    }
    umad_release_ca(&adapter);
  }
  umad_free_ca_device_list(devices);
  std::ranges::sort(ports, {},
                    [](const ListedPort& listed) { return std::pair(listed.port.device, listed.port.number); });
  return ports;
}

}  // namespace

std::string umad_port_name(const LocalPort& port) { return fmt::format("{}:{}", port.device, raw(port.number)); }

LocalPort find_umad_port(const std::string& wanted) {
  std::vector<ListedPort> ports = umad_init() < 0 ? std::vector<ListedPort>{} : list_infiniband_ports();
  if (ports.empty()) {
    throw Error(
        "this machine has no InfiniBand port. Check the adapter with `ibstat` and load its driver and ib_umad, or "
        "try Weft on a simulated fabric with --sim FILE");
  }
  std::ranges::stable_partition(ports, &ListedPort::link_up);
  std::vector<std::string> known;
  for (const ListedPort& listed : ports) {
    if (wanted.empty() || wanted == umad_port_name(listed.port) || wanted == listed.port.device ||
        parse_guid(wanted) == listed.port.guid) {
      return listed.port;
    }
    known.push_back(fmt::format("{} ({})", umad_port_name(listed.port), to_string(listed.port.guid)));
  }
  throw Error(
      fmt::format("there is no InfiniBand port '{}'; choose one of {}", printable(wanted), fmt::join(known, ", ")));
}

}  // namespace weft::mad
