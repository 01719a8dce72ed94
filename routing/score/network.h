#pragma once

#include <cstdint>
#include <vector>

#include "fabric/tables.h"

namespace weft::routing::scoring {

struct Host {
  PortRef own, at;
  Lid lid = kNoLid;
  double gbps = 0;
};

/// The switches' ports, numbered through, and the hosts in the order of their names.
struct Network {
  Network(const Fabric& fabric, const Tables& tables);

  uint32_t index_of(PortRef port) const { return first[port.node] + raw(port.port); }

  /// Port 0, which leads nowhere, stands for a missing or impossible entry.
  uint32_t exit(NodeIndex at, Lid to) const {
    const uint32_t index = first[at] + tables.port(at, to);
    return index < first[at + 1] ? index : first[at];
  }

  /// Appends the exits between switches. False, with nothing appended, if the route is broken.
  bool follow(NodeIndex at, const Host& to, std::vector<uint32_t>& path) const;

  const Fabric& fabric;
  const Tables& tables;
  std::vector<uint32_t> first;
  std::vector<PortRef> exits;
  std::vector<NodeIndex> next;
  std::vector<double> gbps;
  std::vector<Host> hosts;
  bool rates_known = false;

 private:
  void add_port(PortRef here, const Port& port);
};

}  // namespace weft::routing::scoring
