#include "mad/umad_device.h"

#include <fmt/format.h>
#include <infiniband/umad.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>

namespace weft::mad {
namespace {

constexpr size_t kLargestKeptBuffer = 1 << 16;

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

int open_umad_descriptor(const LocalPort& port) {
  errno = 0;
  const int descriptor = umad_open_port(port.device.c_str(), raw(port.number));
  if (descriptor >= 0) return descriptor;
  // The library answers EIO whatever made open() fail.
  const int cause = descriptor == -EIO && errno != 0 ? errno : -descriptor;
  throw Error(
      fmt::format("cannot open {}: {}. Load the ib_umad module, and run as root or with access to /dev/infiniband",
                  umad_port_name(port), std::strerror(cause)));
}

}  // namespace

UmadDevice::UmadDevice(UmadPort port, Transport::Receiver receiver)
    : port_(std::move(port)),
      receiver_(std::move(receiver)),
      descriptor_(open_umad_descriptor(port_)),
      reader_([this] { read(); }) {}

UmadDevice::~UmadDevice() {
  closing_ = true;
  reader_.join();
  umad_close_port(descriptor_);
}

bool UmadDevice::listen(Class management_class, std::initializer_list<Method> methods) {
  Agents& agents = agents_[management_class];
  if (agents.server < 0) {
    constexpr int kBits = sizeof(long) * CHAR_BIT;
    std::array<long, 16 / sizeof(long)> mask{};
    for (const Method method : methods) mask[raw(method) / kBits] |= 1L << (raw(method) % kBits);
    agents.server = register_agent(management_class, mask.data());
  }
  return agents.server >= 0;
}

void UmadDevice::send(const Address& to, std::span<const uint8_t> mad, Duration timeout) {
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

int UmadDevice::register_agent(Class management_class, long* methods) const {
  const bool administration = management_class == Class::Administration;
  return umad_register(descriptor_, raw(management_class), administration ? 2 : 1, administration ? 1 : 0, methods);
}

void UmadDevice::read() {
  constexpr int kWaitMilliseconds = 100;
  std::vector<uint8_t> buffer(umad_size() + kMadSize);
  while (!closing_ && !lost_) {
    int length = static_cast<int>(buffer.size() - umad_size());
    const int result = umad_recv(descriptor_, buffer.data(), &length, kWaitMilliseconds);
    if (result == -ENOSPC) {
      buffer.resize(umad_size() + length);
    } else if (result >= 0) {
      const size_t size = std::clamp<size_t>(length, sizeof(Header), buffer.size() - umad_size());
      receiver_({address_of(*umad_get_mad_addr(buffer.data())),
                 {static_cast<const uint8_t*>(umad_get_mad(buffer.data())), size},
                 umad_status(buffer.data()) != 0});
      if (buffer.size() > kLargestKeptBuffer) buffer = std::vector<uint8_t>(umad_size() + kMadSize);
    } else {
      // A wait that a signal cut short is reported as EIO too, and only errno tells it from a removed device.
      lost_ = result != -ETIMEDOUT && result != -EAGAIN && errno != EINTR;
    }
  }
}

}  // namespace weft::mad
