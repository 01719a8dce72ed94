#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <stdexcept>

namespace weft::testing {

/// A TCP socket that listens on a free port of 127.0.0.1. An accept() on it gives up after a minute.
struct LoopbackListener {
  LoopbackListener() {
    sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    const timeval patience{.tv_sec = 60};
    setsockopt(descriptor, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (bind(descriptor, generic, size) != 0 || listen(descriptor, 1) != 0 ||
        getsockname(descriptor, generic, &size) != 0) {
      throw std::runtime_error("cannot listen on loopback");
    }
    port = ntohs(address.sin_port);
  }
  LoopbackListener(const LoopbackListener&) = delete;
  ~LoopbackListener() { close(descriptor); }

  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  uint16_t port = 0;
};

}  // namespace weft::testing
