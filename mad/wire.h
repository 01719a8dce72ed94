#pragma once

// The common header of every MAD, the layout of SMPs, and the numbers that name classes, methods and attributes.

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstdint>
#include <span>
#include <string>

#include "fabric/types.h"

namespace weft::mad {

using Be16 = boost::endian::big_uint16_t;
using Be32 = boost::endian::big_uint32_t;
using Be64 = boost::endian::big_uint64_t;

constexpr size_t kMadSize = 256;
constexpr uint32_t kGsiQKey = 0x80010000;

enum class Class : uint8_t { LidRouted = 0x01, Administration = 0x03, Performance = 0x04, Directed = 0x81 };

enum class Method : uint8_t {
  Get = 0x01,
  Set = 0x02,
  Trap = 0x05,
  Report = 0x06,
  TrapRepress = 0x07,
  GetTable = 0x12,
  GetTraceTable = 0x13,
  GetMulti = 0x14,
  Delete = 0x15,
  GetResponse = 0x81,
};

constexpr bool is_response(Method method) { return (raw(method) & 0x80) != 0; }

/// Attribute IDs of subnet management. Other classes number their own.
namespace attribute {
constexpr uint16_t kNotice = 0x02;
constexpr uint16_t kNodeDescription = 0x10;
constexpr uint16_t kNodeInfo = 0x11;
constexpr uint16_t kSwitchInfo = 0x12;
constexpr uint16_t kGuidInfo = 0x14;
constexpr uint16_t kPortInfo = 0x15;
constexpr uint16_t kPKeyTable = 0x16;
constexpr uint16_t kSlToVlTable = 0x17;
constexpr uint16_t kVlArbitrationTable = 0x18;
constexpr uint16_t kLinearForwardingTable = 0x19;
constexpr uint16_t kMulticastForwardingTable = 0x1B;
constexpr uint16_t kSmInfo = 0x20;
}  // namespace attribute

namespace status {
constexpr uint16_t kBusy = 0x01;
constexpr uint16_t kUnsupportedMethod = 0x08;
constexpr uint16_t kUnsupportedAttribute = 0x0C;
constexpr uint16_t kBadField = 0x1C;
constexpr uint16_t kReturning = 0x8000;  ///< A directed SMP's direction; not an error.
}  // namespace status

/// An SMP's payload.
using Attribute = std::array<uint8_t, 64>;

struct Header {
  uint8_t base_version = 1;
  Class management_class{};
  uint8_t class_version = 1;
  Method method{};
  Be16 status = 0;
  uint8_t hop_pointer = 0;  ///< These two are used by directed SMPs only.
  uint8_t hop_count = 0;
  Be64 transaction = 0;
  Be16 attribute = 0;
  Be16 reserved = 0;
  Be32 modifier = 0;
};
static_assert(sizeof(Header) == 24);

/// Directed or LID-routed. A performance MAD has its payload at the same offset.
struct Smp {
  Header header;
  Be64 m_key = 0;
  Be16 directed_source = 0;
  Be16 directed_destination = 0;
  std::array<uint8_t, 28> reserved{};
  Attribute data{};
  std::array<uint8_t, 64> initial_path{};
  std::array<uint8_t, 64> return_path{};

  std::span<const uint8_t> bytes() const { return {reinterpret_cast<const uint8_t*>(this), kMadSize}; }
  /// What is missing from a short packet reads as zero.
  static Smp from(std::span<const uint8_t> bytes);
};
static_assert(sizeof(Smp) == kMadSize);

/// The exit ports that lead from the local node to another. No hops is the local node itself.
class DirectedPath {
 public:
  static constexpr int kMostHops = 63;

  int hops() const { return bytes_[0]; }
  PortNumber exit(int hop) const { return PortNumber{bytes_[hop]}; }  ///< From 1 to hops().
  /// The caller keeps within kMostHops.
  DirectedPath then(PortNumber port) const;
  /// Makes `smp` a directed SMP along this path.
  void address(Smp& smp) const;
  std::string to_string() const;  ///< "0,1,7", as the diagnostic tools take it.
  bool operator==(const DirectedPath&) const = default;

 private:
  std::array<uint8_t, 64> bytes_{};  // Entry 0, which the wire leaves unused, holds the count.
};

}  // namespace weft::mad
