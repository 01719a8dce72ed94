#pragma once

// A blocking NVMe/TCP host for tests. What it does not expect, it throws.

#include <deque>
#include <optional>
#include <string>

#include "discovery/entry.h"
#include "discovery/tcp/pdu.h"

namespace weft::discovery {

struct Answer {
  wire::Status status{};
  uint64_t result = 0;
  Bytes data;
};

struct ReadLog {
  uint64_t generation = 0;
  std::vector<wire::Record> records;

  /// The subsystems and referrals in order, as "nqn@address", with " down" where flagged.
  std::vector<std::string> paths() const;
};

class TestHost {
 public:
  struct Received {
    wire::PduType type{};
    Bytes specific;
    Bytes data;
  };

  /// Only opens the socket. `from` is a loopback address.
  explicit TestHost(uint16_t port, const char* from = "127.0.0.1");
  /// Waits for a connection, and is then the controller's end of it, for a test that plays a target by hand.
  static TestHost accepted_by(int listener);
  TestHost(TestHost&& other) noexcept;
  ~TestHost();

  void initialize(uint8_t digests = 0, uint8_t alignment = 0);
  Answer connect(const std::string& nqn, uint32_t keep_alive_ms = 0, std::string_view name = kWellKnownNqn);
  Answer enable();
  void subscribe();
  void request_event();

  /// Data that does not fit in the capsule is sent when asked for.
  Answer call(wire::Command command, ByteView data_out = {}, uint32_t length_in = 0);
  Answer keep_alive() { return call({.opcode = wire::Opcode::KeepAlive}); }
  Answer read_piece(uint64_t offset, uint32_t length, uint8_t id = wire::kDiscoveryLog);
  /// As nvme-cli 2.3 does: the header, then all from the start in pieces, never clearing RAE.
  ReadLog read_log();
  std::vector<std::string> paths() { return read_log().paths(); }

  /// Waits for a change event, and asks for the next.
  void await_event();
  /// Whether one was sent before the answer to a command that is sent now.
  bool has_event();

  void send_bytes(ByteView bytes);
  Bytes encode(wire::PduType type, ByteView specific, ByteView data = {}) const;
  /// Nothing once the connection is closed.
  std::optional<Received> receive();
  /// Reads on to the end of the connection.
  void await_close();

 private:
  TestHost() = default;

  void set_options() const;
  bool take_event(const Received& pdu);

  int socket_ = -1;
  Framing framing_;
  PduReader reader_{1 << 20};
  uint16_t next_id_ = 0;
  int events_ = 0;
};

wire::Command log_command(uint64_t offset, uint32_t length, uint8_t id = wire::kDiscoveryLog);

}  // namespace weft::discovery
