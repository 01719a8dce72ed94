#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <string_view>

namespace weft::fuzz {

/// Sends `bytes` to a server of this process, and reads until it closes or has been silent for `patience_ms`.
/// False if nothing listens.
template <class SocketAddress>
bool talk_to(const SocketAddress& address, std::string_view bytes, int patience_ms) {
  const auto* generic = reinterpret_cast<const sockaddr*>(&address);
  pollfd connection{socket(generic->sa_family, SOCK_STREAM, 0), POLLIN};
  const linger leave_no_trace{1, 0};  // Otherwise closed connections would use up the ports.
  setsockopt(connection.fd, SOL_SOCKET, SO_LINGER, &leave_no_trace, sizeof leave_no_trace);
  const bool connected = connect(connection.fd, generic, sizeof address) == 0;
  const bool listens = connected || errno == EINTR;  // The fuzzer watches for hangs with a signal.
  if (connected) {
    send(connection.fd, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    std::array<char, 16384> ignored{};
    for (int piece = 0; piece < 64 && poll(&connection, 1, patience_ms) > 0; ++piece) {
      if (recv(connection.fd, ignored.data(), ignored.size(), 0) <= 0) break;
    }
  }
  close(connection.fd);
  return listens;
}

}  // namespace weft::fuzz
