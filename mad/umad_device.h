#pragma once

#include <atomic>
#include <initializer_list>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "mad/umad_ports.h"
#include "mad/wire.h"

namespace weft::mad {

/// One open umad device, its agents, and a thread that reads it: ibsim's descriptors cannot be polled by Asio.
class UmadDevice {
 public:
  /// `receiver` runs on the reader's thread. Throws Error if the device cannot be opened.
  UmadDevice(UmadPort port, Transport::Receiver receiver);
  ~UmadDevice();

  const UmadPort& port() const { return port_; }
  /// The descriptor is dead for good, as after a reload of the adapter's driver.
  bool lost() const { return lost_; }
  /// Has the kernel deliver the class's unsolicited MADs of these methods.
  bool listen(Class management_class, std::initializer_list<Method> methods);
  void send(const Address& to, std::span<const uint8_t> mad, Duration timeout);

 private:
  struct Agents {
    int client = -1;
    int server = -1;
  };

  int register_agent(Class management_class, long* methods) const;
  void read();

  UmadPort port_;
  Transport::Receiver receiver_;
  int descriptor_;
  std::map<Class, Agents> agents_;
  std::vector<uint8_t> outgoing_;
  std::atomic<bool> closing_ = false;
  std::atomic<bool> lost_ = false;
  std::thread reader_;
};

}  // namespace weft::mad
