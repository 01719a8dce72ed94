#include "mad/umad_transport.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <vector>

#include "mad/umad_device.h"
#include "mad/umad_ports.h"

namespace weft::mad {
namespace {

/// Packets on their way from the reader threads to the loop, back to back in one buffer.
class Inbox : public std::enable_shared_from_this<Inbox> {
 public:
  explicit Inbox(EventLoop& loop) : loop_(loop) {}

  void put(const Packet& packet) {
    const auto& [from, bytes, timed_out] = packet;
    {
      const std::lock_guard lock(mutex_);
      // A flood of SA requests is shed here, where it costs least. Replies and traps have room above it.
      const bool request = Class{bytes[1]} == Class::Administration;
      if (filling_.bytes.size() + bytes.size() > (request ? kMostBytes / 2 : kMostBytes)) return;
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

class UmadTransport final : public Transport {
 public:
  UmadTransport(EventLoop& loop, const UmadChoice& ports)
      : loop_(loop),
        inbox_(std::make_shared<Inbox>(loop)),
        smi_(open_device(ports.smi)),
        separate_gsi_(ports.gsi ? open_device(*ports.gsi) : nullptr) {}

  ~UmadTransport() override {
    inbox_->receiver = {};
    release_issm();
  }

  LocalPort local_port() const override { return smi_->port(); }
  void receive_with(Receiver receiver) override { inbox_->receiver = std::move(receiver); }

  void send(const Address& to, std::span<const uint8_t> mad, Duration timeout) override {
    recover();
    if (mad.size() >= sizeof(Header)) (to.queue_pair == 0 ? *smi_ : gsi()).send(to, mad, timeout);
  }

  void claim_manager(bool claimed) override {
    recover();
    claimed ? hold_issm() : release_issm();
    claimed_ = claimed;
  }

 private:
  UmadDevice& gsi() { return separate_gsi_ ? *separate_gsi_ : *smi_; }

  std::unique_ptr<UmadDevice> open_device(const UmadPort& port) {
    return std::make_unique<UmadDevice>(port, [inbox = inbox_](const Packet& packet) { inbox->put(packet); });
  }

  /// A reload of the adapter's driver ends every descriptor. Opens the same port again once it is back.
  void recover() {
    const bool whole = !smi_->lost() && !gsi().lost() && (!claimed_ || issm_ >= 0);
    if (whole || loop_.now() < next_recovery_) return;
    next_recovery_ = loop_.now() + std::chrono::milliseconds(500);
    if (smi_->lost()) release_issm();
    try {
      for (auto* device : {&smi_, &separate_gsi_}) {
        if (!*device || !(*device)->lost()) continue;
        const std::vector<UmadPort> present = list_umad_ports();
        const UmadPort* port = find_again(present, (*device)->port());
        if (port == nullptr) return;
        *device = open_device(*port);
      }
      if (claimed_) hold_issm();
    } catch (const Error&) {
      return;  // Meanwhile the manager reports that its own port does not answer.
    }
  }

  void hold_issm() {
    using enum Method;
    const std::string name = umad_port_name(smi_->port());
    if (!smi_->listen(Class::Directed, {Get, Set, Trap, TrapRepress}) ||
        !smi_->listen(Class::LidRouted, {Get, Set, Trap, TrapRepress}) ||
        !gsi().listen(Class::Administration, {Get, Set, GetTable, GetTraceTable, GetMulti, Delete})) {
      throw Error(fmt::format(
          "{} refuses the subnet manager's agents. Stop any other manager on this port. A virtual function cannot "
          "run one: choose the physical port with --port",
          name));
    }
    if (issm_ >= 0) return;
    std::array<char, 256> path{};
    if (umad_get_issm_path(smi_->port().device.c_str(), raw(smi_->port().number), path.data(), path.size()) < 0) {
      throw Error(
          fmt::format("{} has no issm device. Load the ib_umad module, or choose another port with --port", name));
    }
    issm_ = open(path.data(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (issm_ >= 0) return;
    if (errno == EAGAIN)
      throw Error(fmt::format("another subnet manager holds {}. Stop it, or choose another port with --port", name));
    throw Error(fmt::format("cannot open {}: {}. Run as root, or with access to /dev/infiniband", path.data(),
                            std::strerror(errno)));
  }

  void release_issm() {
    if (issm_ >= 0) close(issm_);
    issm_ = -1;
  }

  EventLoop& loop_;
  std::shared_ptr<Inbox> inbox_;
  std::unique_ptr<UmadDevice> smi_, separate_gsi_;
  int issm_ = -1;
  bool claimed_ = false;
  TimePoint next_recovery_;
};

}  // namespace

std::unique_ptr<Transport> open_umad_transport(EventLoop& loop, const std::string& port, const std::string& gsi_port) {
  return std::make_unique<UmadTransport>(loop, choose_umad_ports(list_umad_ports(), port, gsi_port));
}

}  // namespace weft::mad
