#pragma once

// Whole managers on a simulated fabric, with hosts that talk to the SA.

#include "../rig.h"
#include "sa_host.h"
#include "sm/sa/administrator.h"

namespace weft::sm::sa {

class ServedRig : public weft::testing::Rig {
 public:
  /// The first manager runs on host 0.
  explicit ServedRig(const char* shape, const sim::Options& options = {})
      : Rig(shape, options), host_ports(host_ports_by_name(*network.fabric())) {}

  SaHost& host(size_t index) { return hosts_.try_emplace(index, loop, network, host_ports.at(index)).first->second; }
  const Administrator& administrator() { return *master()->manager.administrator(); }
  uint64_t refusals(const std::string& reason) { return administrator().stats().refusals.at(reason); }

  std::vector<PortKey> host_ports;

 private:
  std::map<size_t, SaHost> hosts_;
};

}  // namespace weft::sm::sa
