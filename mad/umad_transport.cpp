#include "mad/umad_transport.h"

// ibsim's descriptors cannot be polled by Asio, so a thread reads each descriptor and hands the loop whatever has
// gathered since it last looked. Hardware runs the same code.

#include <fcntl.h>
#include <fmt/format.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstring>
#include <map>
#include <mutex>
#include <thread>
#include <vector>

#include "mad/umad_ports.h"
#include "mad/wire.h"

namespace weft::mad {
namespace {

/// Packets on their way from the reader threads to the loop, back to back in one buffer.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  explicit Inbox(EventLoop& loop) : loop_(loop) {}

  void put(const Address& from, std::span<const uint8_t> bytes, bool timed_out) {
    {
      const std::lock_guard lock(mutex_);
      // A flood of SA requests is shed here, where it costs least. Replies and traps have room above it.
      const bool request = Class{bytes[1]} == Class::Administration;
      if (filling_.bytes.size() > (request ? kMostBytes / 2 : kMostBytes)) return;
      filling_.entries.push_back({from, filling_.bytes.size(), bytes.size(), timed_out});
      filling_.bytes.insert(filling_.bytes.end(), bytes.begin(), bytes.end());
      if (filling_.entries.size() > 1) return;
    }
    loop_.post([self = shared_from_this()] { self->deliver(); });
  }

  Transport::Receiver receiver;

 private:
  static constexpr size_t kMostBytes = 32 << 20;

  struct Entry {
    Address from;
    size_t offset, size;
    bool timed_out;
  };

  struct Packets {
    std::vector<Entry> entries;
    std::vector<uint8_t> bytes;
  };

  void deliver() {
    {
      const std::lock_guard lock(mutex_);
      std::swap(filling_, draining_);
    }
    for (const Entry& entry : draining_.entries) {
      if (receiver)
        receiver({entry.from, std::span(draining_.bytes).subspan(entry.offset, entry.size), entry.timed_out});
    }
    draining_.entries.clear();
    draining_.bytes.clear();
  }

  EventLoop& loop_;
  std::mutex mutex_;
  Packets filling_, draining_;
};

Address address_of(const ib_mad_addr_t& umad) {
  Address address{Lid{be16toh(umad.lid)}, be32toh(umad.qpn), umad.sl, umad.path_bits, umad.pkey_index};
  if (umad.grh_present != 0) {
    GlobalRoute& route = address.global_route.emplace(
        GlobalRoute{{}, umad.gid_index, umad.hop_limit, umad.traffic_class, be32toh(umad.flow_label)});
    std::copy_n(umad.gid, route.gid.size(), route.gid.begin());
  }
  return address;
}

void write_address(const Address& address, ib_mad_addr_t& umad) {
  umad.lid = htobe16(raw(address.lid));
  umad.qpn = htobe32(address.queue_pair);
  umad.qkey = htobe32(address.queue_pair == 0 ? 0 : kGsiQKey);
  umad.sl = address.service_level;
  umad.path_bits = address.path_bits;
  umad.pkey_index = address.pkey_index;
  if (const auto& route = address.global_route) {
    umad.grh_present = 1;
    umad.gid_index = route->gid_index;
    umad.hop_limit = route->hop_limit;
    umad.traffic_class = route->traffic_class;
    umad.flow_label = htobe32(route->flow_label);
    std::ranges::copy(route->gid, umad.gid);
  }
}

/// One open umad device, its agents and its reader.
class UmadDevice {
 public:
  UmadDevice(LocalPort port, std::shared_ptr<Inbox> inbox)
      : port_(std::move(port)),
        inbox_(std::move(inbox)),
        descriptor_(umad_open_port(port_.device.c_str(), raw(port_.number))) {
    if (descriptor_ < 0) {
      throw Error(
          fmt::format("cannot open {}: {}. Load the ib_umad module, and run as root or with access to /dev/infiniband",
                      name(), std::strerror(-descriptor_)));
    }
    reader_ = std::thread([this] { read(); });
  }

  ~UmadDevice() {
    closing_ = true;
    reader_.join();
    umad_close_port(descriptor_);
  }

  const LocalPort& port() const { return port_; }
  std::string name() const { return fmt::format("{}:{}", port_.device, raw(port_.number)); }

  /// Has the kernel deliver the class's unsolicited MADs of these methods.
  bool listen(Class management_class, std::initializer_list<Method> methods) {
    Agents& agents = agents_[management_class];
    if (agents.server < 0) {
      constexpr int kBits = sizeof(long) * CHAR_BIT;
      std::array<long, 16 / sizeof(long)> mask{};
      for (const Method method : methods) mask[raw(method) / kBits] |= 1L << (raw(method) % kBits);
      agents.server = register_agent(management_class, mask.data());
    }
    return agents.server >= 0;
  }

  void send(const Address& to, std::span<const uint8_t> mad, Duration timeout) {
    const Class management_class{mad[1]};
    Agents& agents = agents_[management_class];
    if (agents.server < 0 && agents.client < 0) agents.client = register_agent(management_class, nullptr);
    const int agent = agents.server >= 0 ? agents.server : agents.client;
    if (agent < 0) return;

    outgoing_.assign(umad_size() + std::max(mad.size(), kMadSize), 0);
    write_address(to, *umad_get_mad_addr(outgoing_.data()));
    std::ranges::copy(mad, static_cast<uint8_t*>(umad_get_mad(outgoing_.data())));
    // The kernel resends the segments of an RMPP message itself, but only if it is given retries.
    constexpr size_t kRmppFlags = 26;
    const bool segmented =
        management_class == Class::Administration && mad.size() > kRmppFlags && (mad[kRmppFlags] & 1) != 0;
    const auto milliseconds = static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(timeout).count());
    umad_send(descriptor_, agent, outgoing_.data(), static_cast<int>(segmented ? mad.size() : kMadSize), milliseconds,
              segmented ? 3 : 0);
    if (outgoing_.capacity() > kLargestKeptBuffer) outgoing_ = std::vector<uint8_t>();
  }

 private:
  static constexpr size_t kLargestKeptBuffer = 1 << 16;

  struct Agents {
    int client = -1;
    int server = -1;
  };

  int register_agent(Class management_class, long* methods) const {
    const bool administration = management_class == Class::Administration;
    return umad_register(descriptor_, raw(management_class), administration ? 2 : 1, administration ? 1 : 0, methods);
  }

  void read() {
    constexpr int kWaitMilliseconds = 100;
    std::vector<uint8_t> buffer(umad_size() + kMadSize);
    while (!closing_) {
      int length = static_cast<int>(buffer.size() - umad_size());
      const int result = umad_recv(descriptor_, buffer.data(), &length, kWaitMilliseconds);
      if (result == -ENOSPC) {
        buffer.resize(umad_size() + length);
      } else if (result >= 0) {
        const size_t size = std::clamp<size_t>(length, sizeof(Header), buffer.size() - umad_size());
        inbox_->put(address_of(*umad_get_mad_addr(buffer.data())),
                    {static_cast<const uint8_t*>(umad_get_mad(buffer.data())), size}, umad_status(buffer.data()) != 0);
      } else if (result != -ETIMEDOUT && result != -EINTR && result != -EAGAIN) {
        // A device that has been removed fails at once, every time.
        std::this_thread::sleep_for(std::chrono::milliseconds(kWaitMilliseconds));
      }
    }
  }

  LocalPort port_;
  std::shared_ptr<Inbox> inbox_;
  int descriptor_;
  std::map<Class, Agents> agents_;
  std::vector<uint8_t> outgoing_;
  std::atomic<bool> closing_ = false;
  std::thread reader_;
};

class UmadTransport final : public Transport {
 public:
  UmadTransport(EventLoop& loop, const std::string& port, const std::string& gsi_port)
      : inbox_(std::make_shared<Inbox>(loop)), smi_(find_umad_port(port), inbox_) {
    if (!gsi_port.empty()) separate_gsi_.emplace(find_umad_port(gsi_port), inbox_);
  }

  ~UmadTransport() override {
    inbox_->receiver = {};
    release_issm();
  }

  LocalPort local_port() const override { return smi_.port(); }
  void receive_with(Receiver receiver) override { inbox_->receiver = std::move(receiver); }

  void send(const Address& to, std::span<const uint8_t> mad, Duration timeout) override {
    if (mad.size() >= sizeof(Header)) (to.queue_pair == 0 ? smi_ : gsi()).send(to, mad, timeout);
  }

  void claim_manager(bool claimed) override {
    if (!claimed) return release_issm();
    if (issm_ >= 0) return;
    using enum Method;
    if (!smi_.listen(Class::Directed, {Get, Set, Trap, TrapRepress}) ||
        !smi_.listen(Class::LidRouted, {Get, Set, Trap, TrapRepress}) ||
        !gsi().listen(Class::Administration, {Get, Set, GetTable, GetTraceTable, GetMulti, Delete})) {
      throw Error(fmt::format(
          "{} refuses the subnet manager's agents. Stop any other manager on this port. A virtual function cannot "
          "run one: choose the physical port with --port",
          smi_.name()));
    }
    std::array<char, 256> path{};
    umad_get_issm_path(smi_.port().device.c_str(), raw(smi_.port().number), path.data(), path.size());
    issm_ = open(path.data(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (issm_ < 0) {
      throw Error(
          errno == EAGAIN
              ? fmt::format("another subnet manager holds {}. Stop it, or choose another port with --port", smi_.name())
              : fmt::format("cannot open {}: {}. Run as root, or with access to /dev/infiniband", path.data(),
                            std::strerror(errno)));
    }
  }

 private:
  UmadDevice& gsi() { return separate_gsi_ ? *separate_gsi_ : smi_; }

  void release_issm() {
    if (issm_ >= 0) close(issm_);
    issm_ = -1;
  }

  std::shared_ptr<Inbox> inbox_;
  UmadDevice smi_;
  std::optional<UmadDevice> separate_gsi_;
  int issm_ = -1;
};

}  // namespace

std::unique_ptr<Transport> open_umad_transport(EventLoop& loop, const std::string& port, const std::string& gsi_port) {
  return std::make_unique<UmadTransport>(loop, port, gsi_port);
}

}  // namespace weft::mad
