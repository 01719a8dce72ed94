#pragma once

#include <cstdint>
#include <optional>

namespace weft::discovery {

enum class PortStatus : uint8_t { Unknown, Up, Down };

struct Path {
  bool barred = false;      ///< The two ports are known to share no partition.
  std::optional<int> hops;  ///< Switches on the shortest way, where known.
};

/// All that discovery knows of the fabric, at one moment. Ports are named by GUID.
/// It is asked on the discovery thread alone, so it may work out its answers late and keep them.
class Reachability {
 public:
  virtual ~Reachability() = default;

  virtual PortStatus status(uint64_t port) = 0;
  /// If `pkey` is not 0, only that partition counts.
  virtual Path path(uint64_t host_port, uint64_t target_port, uint16_t pkey) = 0;
  /// Host ports with the same place have the same path to every target, so their hosts share one copy of the log.
  virtual uint64_t place(uint64_t host_port) = 0;
};

}  // namespace weft::discovery
