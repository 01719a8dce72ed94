#pragma once

#include <memory>
#include <string>

#include "mad/transport.h"

namespace weft::mad {

/// Opens a port through libibumad, on hardware and on ibsim alike. `port` is a port GUID, "DEVICE:N", "DEVICE", or
/// empty for the first that can run a manager. Where an adapter has QP0 and QP1 on separate devices, the two are paired
/// by their port GUID, unless `gsi_port` names the second. Throws Error, naming the remedy, if there is no such port or
/// it cannot be used.
std::unique_ptr<Transport> open_umad_transport(EventLoop& loop, const std::string& port,
                                               const std::string& gsi_port = "");

}  // namespace weft::mad
