#pragma once

// The parts that many replies share.

#include <chrono>
#include <optional>
#include <string>

#include "api/core/shape.h"
#include "fabric/fabric.h"

namespace weft::api {

/// What an order did, for people.
struct Message {
  std::string message;
};
BOOST_DESCRIBE_STRUCT(Message, (), (message))

/// What an order to the subnet manager did.
struct OrderOutcome : Message {
  std::optional<bool> replicated;  ///< Whether a standby has stored it. Null without peers, or with nothing to store.
};
BOOST_DESCRIBE_STRUCT(OrderOutcome, (Message), (replicated))

/// The body of every reply whose status is not 200.
struct Failure {
  std::string error;
};
BOOST_DESCRIBE_STRUCT(Failure, (), (error))

/// How every reply names a port. Port 0 stands for a whole switch.
struct PortName {
  std::string node;
  Guid guid{};  ///< The node's.
  int port = 0;
};
BOOST_DESCRIBE_STRUCT(PortName, (), (node, guid, port))

PortName port_name(const Fabric& fabric, PortRef port);
/// For a port whose node may be gone; its name is then its GUID.
PortName port_name(const Fabric& fabric, PortKey port);
/// "leaf01:7", or the node's name alone for port 0.
std::string port_text(const PortName& port);

/// Follows an answer that would otherwise pass for the fabric as it is now.
constexpr std::string_view kStandbyViewCaveat =
    "This is a standby's view, which may be minutes old. Ask the master, or run `weft sweep` first.\n";

/// Replies give times in seconds.
inline double as_seconds(std::chrono::nanoseconds duration) { return std::chrono::duration<double>(duration).count(); }

/// An engine that was tried and not used.
struct RejectedEngine {
  std::string engine;
  std::string reason;
};
BOOST_DESCRIBE_STRUCT(RejectedEngine, (), (engine, reason))

/// One direction of a cable.
struct Hop {
  PortName from;
  PortName to;
};
BOOST_DESCRIBE_STRUCT(Hop, (), (from, to))

Hop hop_from(const Fabric& fabric, PortRef exit);

}  // namespace weft::api
