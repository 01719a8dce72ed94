#pragma once

// NVMe/TCP's protocol data units: their layouts, and how a stream of bytes is cut into them. No I/O.

#include <functional>
#include <string>
#include <variant>

#include "discovery/wire.h"

namespace weft::discovery {

namespace wire {

enum class PduType : uint8_t {
  InitRequest = 0,
  InitResponse = 1,
  HostTermination = 2,
  ControllerTermination = 3,
  Command = 4,
  Response = 5,
  HostData = 6,
  ControllerData = 7,
  ReadyToTransfer = 9,
};

struct PduHeader {
  static constexpr uint8_t kHeaderDigest = 1, kDataDigest = 2, kLast = 4, kSuccess = 8;

  PduType type;
  uint8_t flags, hlen, pdo;
  Le32 plen;
};

// What follows the PduHeader, where it is not a Command or a Completion.

struct PduInit {
  Le16 format;
  uint8_t alignment, digests;
  Le32 limit;  ///< MAXR2T in a request, MAXH2CDATA in a response.
  Reserved<112> reserved;
};

struct PduTransfer {
  Le16 command_id, tag;
  Le32 offset, length;
  Reserved<4> reserved;
};

enum class FatalError : uint8_t { HeaderField = 1, Sequence, HeaderDigest, DataRange, DataLimit, Unsupported };

struct PduTermination {
  Le16 error;
  Le32 where;
  Reserved<10> reserved;
};
static_assert(sizeof(PduInit) == 120 && sizeof(PduTransfer) == 16 && sizeof(PduTermination) == 16);

}  // namespace wire

/// What the two ends have agreed on.
struct Framing {
  bool header_digest = false;
  bool data_digest = false;
  uint32_t alignment = 4;  ///< Of the data that this end sends.
};

/// It points into the reader's buffer.
struct Pdu {
  wire::PduHeader common;
  ByteView header;  ///< All of it, without its digest.
  ByteView data;
  bool data_intact = true;

  template <class Layout>
  Layout specific() const {
    return wire::load<Layout>(header.subspan(sizeof common));
  }
};

/// A breach that ends the connection.
struct PduFault {
  wire::FatalError error;
  uint32_t where = 0;  ///< The offset of the field at fault.
  std::string what;
  ByteView header;
};

/// A PDU's data, which is made where it is to lie.
struct PduData {
  size_t size = 0;
  std::function<void(std::span<uint8_t> zeros)> fill;

  /// `bytes` must outlive the result.
  static PduData of(ByteView bytes);
};

uint32_t crc32c(ByteView bytes);
void append_pdu(Bytes& out, const Framing& framing, wire::PduType type, ByteView specific, const PduData& data = {},
                uint8_t flags = 0);

/// A length is checked before room is made for it, so the buffer never outgrows one PDU of `most_data`.
class PduReader {
 public:
  explicit PduReader(uint32_t most_data) : most_data_(most_data) {}

  /// Gives nothing until a whole PDU has arrived.
  std::variant<std::monostate, Pdu, PduFault> next(const Framing& framing);
  /// Where to put more bytes, once next() has given nothing. It ends the life of earlier PDUs.
  std::span<uint8_t> space();
  void filled(size_t count) { end_ += count; }
  bool empty() const { return begin_ == end_; }

 private:
  uint32_t most_data_;
  Bytes buffer_;
  size_t begin_ = 0, end_ = 0, wanted_ = 0;
};

}  // namespace weft::discovery
