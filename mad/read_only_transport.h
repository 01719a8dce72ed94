#pragma once

#include "mad/transport.h"
#include "mad/wire.h"

namespace weft::mad {

/// Lets nothing out but Gets, so that an observer cannot change the fabric whatever the code above it does.
class ReadOnlyTransport final : public Transport {
 public:
  explicit ReadOnlyTransport(Transport& inner) : inner_(inner) {}

  LocalPort local_port() const override { return inner_.local_port(); }
  void receive_with(Receiver receiver) override { inner_.receive_with(std::move(receiver)); }

  void send(const Address& to, std::span<const uint8_t> mad, Duration timeout) override {
    if (Smp::from(mad).header.method == Method::Get) inner_.send(to, mad, timeout);
  }

  void claim_manager(bool claimed) override {
    if (claimed) throw Error("an observer cannot be a subnet manager; start weftd without --observe");
  }

 private:
  Transport& inner_;
};

}  // namespace weft::mad
