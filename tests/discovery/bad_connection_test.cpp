#include <random>

#include "discovery/rig.h"

namespace weft::discovery {
namespace {

using Fatal = wire::FatalError;

/// Each test ends with a host that was there all along, and a new one, reading the log.
class BadConnection : public ::testing::Test {
 protected:
  void TearDown() override {
    EXPECT_THAT(bystander.paths(), ElementsAre("a@192.0.2.1"));
    EXPECT_THAT(rig.host().paths(), ElementsAre("a@192.0.2.1"));
  }

  static void expect_termination(TestHost host, const Bytes& bytes, Fatal error) {
    host.send_bytes(bytes);
    const auto pdu = host.receive();
    ASSERT_TRUE(pdu && pdu->type == wire::PduType::ControllerTermination);
    EXPECT_EQ(wire::load<wire::PduTermination>(pdu->specific).error, static_cast<int>(error));
    EXPECT_FALSE(host.receive());
  }

  static Bytes capsule(const TestHost& host, const wire::Command& command, ByteView data = {}) {
    return host.encode(wire::PduType::Command, wire::bytes_of(command), data);
  }

  static Status status_of(TestHost& host, const Bytes& bytes) {
    host.send_bytes(bytes);
    return wire::load<wire::Completion>(host.receive().value().specific).status();
  }

  void expect_timeout_after(seconds limit, TestHost& host) {
    bystander.keep_alive();
    bystander.keep_alive();  // By now the controller has read what `host` sent.
    rig.pass(limit);
    EXPECT_EQ(rig.stats().timeouts, 0U);
    EXPECT_TRUE(eventually([&] { return rig.pass(seconds(1)), rig.stats().timeouts == 1; }));
    host.await_close();
  }

  Rig rig{{.entries = {path_to("a")}}};
  TestHost bystander = rig.host("bystander");
  const wire::Command keep_alive{.opcode = wire::Opcode::KeepAlive};
};

TEST_F(BadConnection, MalformedHeadersGetATerminationRequest) {
  const ByteView http = wire::bytes_in("GET / HTTP/1.1\r\n\r\n");
  expect_termination(TestHost(rig.address.port), {http.begin(), http.end()}, Fatal::HeaderField);
  expect_termination(rig.host(), {4, 0, 71, 0, 72, 0, 0, 0}, Fatal::HeaderField);
  expect_termination(rig.host(), {4, 0, 72, 0, 8, 0, 0, 0}, Fatal::HeaderField);
  expect_termination(rig.host(), {4, 0, 72, 8, 80, 0, 0, 0}, Fatal::HeaderField);
  expect_termination(rig.host(), {4, 1, 72, 0, 76, 0, 0, 0}, Fatal::HeaderField);
  EXPECT_EQ(rig.stats().protocol_errors, 5U);
}

TEST_F(BadConnection, PdusOutOfTurnGetATerminationRequest) {
  const Bytes init = bystander.encode(wire::PduType::InitRequest, wire::bytes_of(wire::PduInit{}));
  expect_termination(TestHost(rig.address.port), capsule(bystander, keep_alive), Fatal::Sequence);
  expect_termination(rig.host(), init, Fatal::Sequence);
  expect_termination(rig.host(), bystander.encode(wire::PduType::HostData, Bytes(16), Bytes(4)), Fatal::Sequence);
  expect_termination(TestHost(rig.address.port),
                     bystander.encode(wire::PduType::InitRequest, wire::bytes_of(wire::PduInit{.format = 1})),
                     Fatal::Unsupported);
}

TEST_F(BadConnection, AnOversizedPduIsRefusedFromItsFirstEightBytes) {
  expect_termination(rig.host(), {4, 0, 72, 72, 0xFF, 0xFF, 0xFF, 0xFF}, Fatal::DataLimit);
}

TEST_F(BadConnection, OversizedTransfersAreRefusedWithoutEndingTheConnection) {
  TestHost host = rig.host();
  EXPECT_EQ(host.call({.opcode = wire::Opcode::ManageInformation}, Bytes(1 << 20)).status, Status::InvalidDataLength);
  wire::Command huge = log_command(0, 4096);
  huge.cdw11 = 0xFFFF;
  EXPECT_EQ(status_of(host, capsule(host, huge)), Status::InvalidField);
  EXPECT_EQ(host.read_piece(~uint64_t{3}, 4096).status, Status::InvalidField);
  EXPECT_EQ(host.read_piece(2, 4096).status, Status::InvalidField);
  EXPECT_EQ(host.call(log_command(0, 4096), {}, 1024).status, Status::InvalidDataLength);
  EXPECT_EQ(host.paths().size(), 1U);
}

TEST_F(BadConnection, AWrongHeaderDigestEndsItAndAWrongDataDigestFailsTheCommand) {
  TestHost host = rig.host("host", 0, 3);
  Bytes damaged = capsule(host, {.opcode = wire::Opcode::ManageInformation}, Bytes(64));
  damaged[100] ^= 1;
  EXPECT_EQ(status_of(host, damaged), Status::TransientTransportError);
  damaged[20] ^= 1;
  expect_termination(std::move(host), damaged, Fatal::HeaderDigest);
}

TEST_F(BadConnection, UnknownCommandsGetTheirStatus) {
  EXPECT_EQ(rig.initialized().keep_alive().status, Status::SequenceError);
  EXPECT_EQ(rig.initialized().connect("two words").status, Status::InvalidConnectParameter);
  TestHost host = rig.host();
  EXPECT_EQ(host.connect("again").status, Status::SequenceError);
  EXPECT_EQ(host.call({.opcode = wire::Opcode{0x80}}).status, Status::InvalidOpcode);
  EXPECT_EQ(host.read_piece(0, 512, 0x02).status, Status::InvalidLogPage);
  for (int i = 0; i < 4; ++i) host.request_event();
  EXPECT_EQ(host.call({.opcode = wire::Opcode::EventRequest}).status, Status::EventLimitExceeded);
}

TEST_F(BadConnection, OneThatSaysNothingTimesOut) {
  TestHost host(rig.address.port);
  ASSERT_TRUE(eventually([&] { return rig.stats().tcp_connections == 2; }));
  expect_timeout_after(seconds(10), host);
}

TEST_F(BadConnection, OneThatTricklesAMessageTimesOut) {
  TestHost host = rig.host();
  const Bytes bytes = capsule(host, keep_alive);
  host.send_bytes(ByteView(bytes).first(1));
  bystander.keep_alive();
  bystander.keep_alive();
  rig.pass(seconds(20));
  host.send_bytes(ByteView(bytes).subspan(1, 20));
  expect_timeout_after(seconds(10), host);
}

TEST_F(BadConnection, OneThatNeverSendsTheDataAskedForTimesOut) {
  TestHost host = rig.host();
  host.send_bytes(capsule(host, {.opcode = wire::Opcode::ManageInformation, .data = {.length = 2048, .type = 0x5A}}));
  EXPECT_EQ(host.receive().value().type, wire::PduType::ReadyToTransfer);
  expect_timeout_after(seconds(30), host);
}

TEST_F(BadConnection, OneThatNeverReadsTimesOut) {
  TestHost host = rig.host();
  for (int i = 0; i < 30; ++i) host.send_bytes(capsule(host, log_command(0, 1 << 23)));
  expect_timeout_after(seconds(30), host);
}

TEST_F(BadConnection, OneThatLeavesHalfwayIsForgotten) {
  for (const size_t sent : {0, 4, 40}) {
    TestHost host = rig.host();
    host.send_bytes(capsule(host, log_command(0, 1 << 20)));
    host.send_bytes(ByteView(capsule(host, keep_alive)).first(sent));
  }
  EXPECT_TRUE(eventually([&] { return rig.stats().tcp_connections == 1; }));
}

TEST_F(BadConnection, RandomCommandsAreEachAnswered) {
  constexpr std::array<uint8_t, 8> kOpcodes{0x02, 0x06, 0x08, 0x09, 0x0A, 0x18, 0x21, 0x7F};
  std::mt19937 random(21);
  TestHost host = rig.host();
  for (int round = 0; round < 2000; ++round) {
    Bytes noise(64 + random() % 3000);
    for (uint8_t& byte : noise) byte = random() % 3 == 0 ? random() % 16 : random() % 8 == 0 ? random() : 0;
    auto command = wire::load<wire::Command>(noise);
    command.opcode = wire::Opcode{kOpcodes[random() % kOpcodes.size()]};
    ASSERT_NO_THROW(host.call(command, command.direction() == 1 ? ByteView(noise).subspan(64) : ByteView(), 1024))
        << round;
    host.enable();
  }
}

TEST(ConnectionLimit, AnAddressThatHoardsConnectionsGivesWayToOthers) {
  Rig rig({.max_connections = 4});
  std::vector<TestHost> hoard;
  hoard.reserve(4);
  for (int i = 0; i < 4; ++i) hoard.push_back(rig.host());
  EXPECT_FALSE(TestHost(rig.address.port).receive());
  TestHost other(rig.address.port, "127.0.0.2");
  other.initialize();
  EXPECT_EQ(other.connect("other").status, Status::Success);
  EXPECT_EQ(rig.stats().tcp_connections, 4U);
  EXPECT_EQ(rig.stats().connections_refused, 2U);
}

TEST(Digest, IsCrc32c) { EXPECT_EQ(crc32c(wire::bytes_in("123456789")), 0xE3069283); }

}  // namespace
}  // namespace weft::discovery
