#pragma once

#include <cstddef>

#include "sim/umad/protocol.h"

namespace weft::sim::umad {

constexpr const char* kDeviceName = "sim0";

/// A request about a port of the node that the environment names. Port 0 is the one named there.
Request request_for(Ask ask, int port = 0);
bool is_our_device(const char* name);

/// Asks over a new connection, and returns the result. With `kept`, a connection that succeeded stays open there.
int call(const Request& request, Description* description = nullptr, int* kept = nullptr);

bool write_all(int descriptor, const void* bytes, size_t size);
bool read_all(int descriptor, void* bytes, size_t size);

/// Sets errno from a negative result, as libibumad does.
int report(int result);

}  // namespace weft::sim::umad
