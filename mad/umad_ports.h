#pragma once

#include <string>

#include "mad/transport.h"

namespace weft::mad {

std::string umad_port_name(const LocalPort& port);  ///< "mlx5_0:1"

/// The InfiniBand port that `wanted` names, as open_umad_transport takes it. Throws Error if there is none.
LocalPort find_umad_port(const std::string& wanted);

}  // namespace weft::mad
