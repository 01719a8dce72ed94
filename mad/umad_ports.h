#pragma once

// The machine's InfiniBand ports, and which of them to use.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "mad/transport.h"

namespace weft::mad {

struct UmadPort : LocalPort {
  bool link_up = false;
  /// False on a virtual function, and where the adapter keeps QP0 on another device with the same port GUID.
  bool carries_smps = true;
};

struct UmadChoice {
  UmadPort smi;
  std::optional<UmadPort> gsi;  ///< Where QP1 is on another device.
};

std::string umad_port_name(const LocalPort& port);  ///< "mlx5_0:1"
std::vector<UmadPort> list_umad_ports();

/// The ports that `port` and `gsi_port` name, as open_umad_transport takes them. Throws Error if there is none.
UmadChoice choose_umad_ports(std::vector<UmadPort> ports, const std::string& port, const std::string& gsi_port);
/// The same port after a reload of its driver, which may have given the device another name. Null until it is back.
const UmadPort* find_again(std::span<const UmadPort> ports, const UmadPort& lost);

}  // namespace weft::mad
