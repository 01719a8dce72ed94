#include "discovery/tcp/pdu.h"

#include <boost/crc.hpp>
#include <optional>

namespace weft::discovery {
namespace {

using wire::PduHeader;
using wire::PduType;

constexpr size_t kDigestSize = 4;

/// 0 for a type that does not exist.
size_t header_length_of(PduType type) {
  constexpr std::array<uint8_t, 10> kLengths{128, 128, 24, 24, 72, 24, 24, 24, 0, 24};
  return static_cast<size_t>(type) < kLengths.size() ? kLengths[static_cast<size_t>(type)] : 0;
}

bool may_have_digests(PduType type) { return type >= PduType::Command; }

bool is_termination(PduType type) { return type == PduType::HostTermination || type == PduType::ControllerTermination; }

bool may_have_data(PduType type) {
  return is_termination(type) || type == PduType::Command || type == PduType::HostData ||
         type == PduType::ControllerData;
}

struct PduShape {
  size_t header_end = 0;  ///< With its digest.
  size_t data_begin = 0;
  size_t data_end = 0;
};

/// Works out where a PDU's parts lie from its first eight bytes, or what is wrong with those.
std::optional<PduFault> measure_pdu(const PduHeader& header, const Framing& framing, size_t most_data,
                                    PduShape& shape) {
  const auto bad_field = [](size_t where, const char* what) {
    return PduFault{wire::FatalError::HeaderField, static_cast<uint32_t>(where), what};
  };
  if (header_length_of(header.type) == 0) return bad_field(offsetof(PduHeader, type), "an unknown kind of PDU");
  if (header.hlen != header_length_of(header.type))
    return bad_field(offsetof(PduHeader, hlen), "a wrong header length");
  const bool header_digest = framing.header_digest && may_have_digests(header.type);
  shape.header_end = shape.data_begin = shape.data_end = header.hlen + (header_digest ? kDigestSize : 0);
  const bool has_data = header.plen > shape.header_end;
  const bool data_digest = framing.data_digest && may_have_digests(header.type) && has_data;
  if (((header.flags & PduHeader::kHeaderDigest) != 0) != header_digest ||
      (has_data && ((header.flags & PduHeader::kDataDigest) != 0) != data_digest)) {
    return bad_field(offsetof(PduHeader, flags), "digests other than those agreed");
  }
  if (header.plen < shape.header_end || (has_data && !may_have_data(header.type))) {
    return bad_field(offsetof(PduHeader, plen), "a wrong PDU length");
  }
  if (!has_data) return {};
  shape.data_begin = is_termination(header.type) ? shape.header_end : header.pdo;
  shape.data_end = header.plen - (data_digest ? kDigestSize : 0);
  if (shape.data_begin < shape.header_end || shape.data_begin > shape.data_end) {
    return bad_field(offsetof(PduHeader, pdo), "a wrong data offset");
  }
  if (shape.data_end - shape.data_begin > most_data)
    return PduFault{wire::FatalError::DataLimit, 0, "too much data in a PDU"};
  return {};
}

bool digest_matches(ByteView pdu, size_t begin, size_t end) {
  return crc32c(pdu.subspan(begin, end - begin)) == wire::load<wire::Le32>(pdu.subspan(end));
}

}  // namespace

PduData PduData::of(ByteView bytes) {
  return {bytes.size(), [bytes](std::span<uint8_t> out) { std::ranges::copy(bytes, out.begin()); }};
}

uint32_t crc32c(ByteView bytes) {
  boost::crc_optimal<32, 0x1EDC6F41, 0xFFFFFFFF, 0xFFFFFFFF, true, true> crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return crc.checksum();
}

void append_pdu(Bytes& out, const Framing& framing, PduType type, ByteView specific, const PduData& data,
                uint8_t flags) {
  const bool header_digest = framing.header_digest && may_have_digests(type);
  const bool data_digest = framing.data_digest && may_have_digests(type) && data.size > 0;
  const bool aligned = data.size > 0 && !is_termination(type);
  const size_t start = out.size(), header_length = sizeof(PduHeader) + specific.size();
  size_t data_begin = header_length + (header_digest ? kDigestSize : 0);
  if (aligned) data_begin = (data_begin + framing.alignment - 1) / framing.alignment * framing.alignment;
  flags |= (header_digest ? PduHeader::kHeaderDigest : 0) | (data_digest ? PduHeader::kDataDigest : 0);
  const PduHeader header{type, flags, static_cast<uint8_t>(header_length),
                         static_cast<uint8_t>(aligned ? data_begin : 0),
                         static_cast<uint32_t>(data_begin + data.size + (data_digest ? kDigestSize : 0))};
  wire::append(out, wire::bytes_of(header));
  wire::append(out, specific);
  if (header_digest) wire::append(out, wire::bytes_of(wire::Le32(crc32c(ByteView(out).subspan(start)))));
  out.reserve(start + header.plen);
  out.resize(start + data_begin + data.size);
  const auto place = std::span(out).last(data.size);
  if (data.size > 0) data.fill(place);
  if (data_digest) wire::append(out, wire::bytes_of(wire::Le32(crc32c(place))));
}

std::variant<std::monostate, Pdu, PduFault> PduReader::next(const Framing& framing) {
  const ByteView held = ByteView(buffer_).subspan(begin_, end_ - begin_);
  wanted_ = 0;
  if (held.size() < sizeof(PduHeader)) return {};
  const auto header = wire::load<PduHeader>(held);
  PduShape shape;
  if (auto fault = measure_pdu(header, framing, most_data_, shape)) {
    fault->header = held.first(sizeof header);
    return *fault;
  }
  wanted_ = header.plen;
  if (held.size() < shape.header_end) return {};
  if (shape.header_end > header.hlen && !digest_matches(held, 0, header.hlen)) {
    return PduFault{wire::FatalError::HeaderDigest, wire::load<wire::Le32>(held.subspan(header.hlen)),
                    "a wrong header digest", held.first(header.hlen)};
  }
  if (held.size() < header.plen) return {};
  begin_ += header.plen;
  return Pdu{header, held.first(header.hlen), held.subspan(shape.data_begin, shape.data_end - shape.data_begin),
             shape.data_end == header.plen || digest_matches(held, shape.data_begin, shape.data_end)};
}

std::span<uint8_t> PduReader::space() {
  constexpr size_t kUsualSize = 1280;  // Holds a Connect; idle connections keep no more.
  const size_t size = std::max(wanted_, kUsualSize);
  if (begin_ > 0) std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
  end_ -= begin_;
  begin_ = 0;
  if (buffer_.size() != size) {
    buffer_.resize(size);
    buffer_.shrink_to_fit();
  }
  return std::span(buffer_).subspan(end_);
}

}  // namespace weft::discovery
