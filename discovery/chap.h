#pragma once

// DH-HMAC-CHAP, the controller's side:
//
//     host: Negotiate -> controller: Challenge -> host: Reply -> controller: Success1 [-> host: Success2]
//
// The last step follows only where the host has challenged the controller in turn.

#include <optional>
#include <string>
#include <utility>

#include "discovery/crypto.h"
#include "discovery/settings.h"

namespace weft::discovery {

namespace wire {

/// In the first command word of Authentication Send and Receive.
constexpr uint32_t kChapProtocol = 0xE9010100;

/// The message's type in the low byte, and its identifier in the high one.
enum ChapMessage : uint16_t {
  kNegotiate = 0x0000,
  kChallenge = 0x0101,
  kReply = 0x0201,
  kSuccess1 = 0x0301,
  kSuccess2 = 0x0401,
  kFailure2 = 0xF000,
  kFailure1 = 0xF100,
};

struct ChapHeader {
  Le16 message, reserved, transaction;
};

struct ChapNegotiate {
  ChapHeader header;
  uint8_t secure_channel, protocol_count;
};

struct ChapOffer {
  static constexpr uint8_t kDhHmacChap = 1;
  uint8_t protocol, reserved, hash_count, group_count;
  std::array<uint8_t, 30> hashes, groups;
};
static_assert(sizeof(ChapOffer) == 64);

/// Followed by the challenge and the Diffie-Hellman value.
struct ChapChallenge {
  ChapHeader header;
  uint8_t hash_size, reserved;
  Hash hash;
  Group group;
  Le16 value_size;
  Le32 sequence;
};

/// A Reply is followed by the response, the host's challenge and its Diffie-Hellman value; Success1 by the response.
struct ChapAnswer {
  ChapHeader header;
  uint8_t hash_size, reserved7, mutual, reserved9;
  Le16 value_size;
  Le32 sequence;
};
static_assert(sizeof(ChapChallenge) == 16 && sizeof(ChapAnswer) == 16);

enum class ChapFault : uint8_t { Failed = 1, Protocol, SecureChannel, Hash, Group, Payload, Message };

struct ChapFailure {
  ChapHeader header;
  uint8_t reason;
  ChapFault explanation;
};

}  // namespace wire

/// One exchange. It does no I/O, and may be moved between threads: receive() can take tens of milliseconds.
class ChapExchange {
 public:
  enum class Outcome : uint8_t { Open, Accepted, Refused };

  struct Parties {
    std::string host_nqn;
    std::string controller_nqn;  ///< As the host named it in Connect.
    Secret host_key;
    std::optional<Secret> controller_key;
  };

  ChapExchange(Parties parties, Authentication choices) : parties_(std::move(parties)), choices_(std::move(choices)) {}

  void receive(ByteView message);
  bool has_answer() const { return !answer_.empty(); }
  /// The message that the host may now fetch, once.
  Bytes take_answer() { return std::exchange(answer_, {}); }

  Outcome outcome() const { return outcome_; }
  const std::string& why_refused() const { return why_refused_; }

 private:
  void negotiate(ByteView message);
  void check_reply(ByteView message);
  Bytes response(bool of_host, ByteView challenge, uint32_t sequence, ByteView shared_secret) const;
  void refuse(wire::ChapFault fault, std::string why);
  wire::ChapHeader header(wire::ChapMessage message) const { return {message, 0, transaction_}; }

  Parties parties_;
  Authentication choices_;
  wire::ChapMessage expected_ = wire::kNegotiate;
  Outcome outcome_ = Outcome::Open;
  uint16_t transaction_ = 0;
  uint32_t sequence_ = 0;
  Hash hash_ = Hash::None;
  std::optional<KeyPair> key_pair_;
  Bytes challenge_;
  Bytes answer_;
  std::string why_refused_;
};

}  // namespace weft::discovery
