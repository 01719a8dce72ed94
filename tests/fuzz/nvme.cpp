// NVMe/TCP PDUs and capsules into a discovery controller on loopback, and the data of registrations.

#include <netinet/in.h>
#include <openssl/crypto.h>

#include "discovery/chap.h"
#include "discovery/records.h"
#include "discovery/service.h"
#include "discovery/tcp/pdu.h"
#include "fuzz/peer.h"
#include "fuzz/target.h"

namespace weft::fuzz {
namespace {

namespace wire = discovery::wire;

constexpr std::string_view kOpenHost = "nqn.2026-01.org.example:open", kKeyedHost = "nqn.2026-01.org.example:keyed";

discovery::Entry example_entry() {
  return {.nqn = "nqn.2026-01.org.example:flash", .address = {discovery::Transport::Tcp, "192.0.2.1", 4420}};
}

void talk_to_controller(std::string_view bytes) {
  // First, so that OpenSSL cleans up only after the service's threads have ended.
  OPENSSL_init_crypto(OPENSSL_INIT_LOAD_CONFIG, nullptr);
  static discovery::Service service(
      std::make_shared<discovery::Settings>(discovery::Settings{
          .listen = {{discovery::Transport::Tcp, "127.0.0.1", 0}},
          .entries = {example_entry()},
          .hosts = {{std::string(kOpenHost), {.may_register = {"*"}}},
                    {std::string(kKeyedHost),
                     {.key =
                          discovery::Secret::parse("DHHC-1:00:AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAACtVQoZ:")}}}}),
      {});
  static const sockaddr_in kAddress{
      AF_INET, htons(service.status().listeners.at(0).address.port), {htonl(INADDR_LOOPBACK)}};
  if (!talk_to(kAddress, bytes, 2)) throw std::logic_error("the controller has stopped listening");
}

std::string pdu_of(wire::PduType type, discovery::ByteView specific, std::string_view data = {}) {
  discovery::Bytes out;
  discovery::append_pdu(out, {}, type, specific, as_octets(data));
  return {out.begin(), out.end()};
}

std::string capsule_of(wire::Command command, std::string_view data = {}) {
  command.flags = wire::Command::kUsesSgl;
  if (!data.empty()) command.data = {.length = data.size(), .type = wire::DataPointer::kInCapsule};
  return pdu_of(wire::PduType::Command, wire::bytes_of(command), data);
}

/// All that a host says before its first admin command.
std::string greeting_from(std::string_view host) {
  wire::ConnectData names{.cntlid = discovery::kAnyController};
  wire::set_text(names.subnqn, discovery::kWellKnownNqn);
  wire::set_text(names.hostnqn, host);
  return pdu_of(wire::PduType::InitRequest, wire::bytes_of(wire::PduInit{})) +
         capsule_of({.opcode = wire::Opcode::Fabrics, .fctype = wire::FabricsType::Connect, .cdw11 = 31},
                    bytes_of_all(names)) +
         capsule_of({.opcode = wire::Opcode::Fabrics, .cdw11 = wire::kConfiguration, .cdw12 = wire::kEnable});
}

/// Which host, then commands, each followed by the length of its data and the data. The PDUs are always well framed.
void capsules_to_controller(Input input) {
  std::string bytes = greeting_from(input.take() % 2 == 0 ? kOpenHost : kKeyedHost);
  while (!input.empty()) {
    const auto command = input.take<wire::Command>();
    bytes += capsule_of(command, input.take(input.take<uint16_t>()));
  }
  talk_to_controller(bytes);
}

std::string registration_of(const std::string& record, uint16_t format, uint16_t sender) {
  wire::RegistrationHeader header{
      .tdl = sizeof header + record.size(), .nument = 1, .entfmt = format, .etype = sender, .ektype = 0x5F};
  wire::set_text(header.eid, kOpenHost);
  return bytes_of_all(header) + record;
}

std::vector<std::string> registration_seeds() {
  using Header = wire::RegistrationHeader;
  const discovery::Bytes host =
      discovery::to_extended_record({.nqn = std::string(kOpenHost), .address = example_entry().address});
  return {registration_of(bytes_of_all(discovery::to_record(example_entry(), 0)), Header::kBasic,
                          Header::kDirectController),
          registration_of({host.begin(), host.end()}, Header::kExtended, Header::kHost)};
}

std::vector<std::string> capsule_seeds() {
  using enum wire::Opcode;
  const wire::DataPointer page{.length = 4096, .type = wire::DataPointer::kByTransport};
  const auto step = [](const wire::Command& command, const std::string& data = "") {
    return bytes_of_all(command, static_cast<uint16_t>(data.size())) + data;
  };
  const std::string open(1, 0), keyed(1, 1);
  std::string negotiate = std::string("\0\0\0\0\1\0\0\1\1\0\1\1\1", 13) + std::string(59, 0);
  std::vector<std::string> seeds{
      open + step({.opcode = Identify, .data = page, .cdw10 = wire::kIdentifyController}),
      open + step({.opcode = GetLogPage, .data = page, .cdw10 = 1023 << 16 | wire::kDiscoveryLog}),
      open + step({.opcode = SetFeatures, .cdw10 = wire::kEventFeature, .cdw11 = wire::kLogChangeNotices}) +
          step({.opcode = EventRequest}),
      keyed +
          step({.opcode = Fabrics, .fctype = wire::FabricsType::AuthSend, .cdw10 = wire::kChapProtocol, .cdw11 = 72},
               negotiate)};
  for (const std::string& data : registration_seeds())
    seeds.push_back(open + step({.opcode = ManageInformation}, data));
  return seeds;
}

void registration_to_parser(Input input) {
  const std::string_view data = input.rest();
  for (uint32_t task = 0; task < 3; ++task) {
    try {
      discovery::parse_registration(task, as_octets(data), "192.0.2.2");
    } catch (const discovery::Error&) {
      continue;
    }
  }
}

}  // namespace

void add_nvme_targets(Targets& targets) {
  const wire::Command fetched{.opcode = wire::Opcode::ManageInformation,
                              .data = {.length = 4, .type = wire::DataPointer::kByTransport}};
  const std::string transfer =
      capsule_of(fetched) + pdu_of(wire::PduType::HostData, wire::bytes_of(wire::PduTransfer{.length = 4}), "data");
  targets.push_back(
      {"nvme-pdus", [](Input input) { talk_to_controller(input.rest()); }, {greeting_from(kOpenHost) + transfer}});
  targets.push_back({"nvme-capsules", capsules_to_controller, capsule_seeds()});
  targets.push_back({"nvme-registration", registration_to_parser, registration_seeds()});
}

}  // namespace weft::fuzz
