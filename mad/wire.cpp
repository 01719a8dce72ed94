#include "mad/wire.h"

#include <algorithm>
#include <cstring>

namespace weft::mad {

Smp Smp::from(std::span<const uint8_t> bytes) {
  Smp smp;
  std::copy_n(bytes.begin(), std::min(bytes.size(), kMadSize), reinterpret_cast<uint8_t*>(&smp));
  return smp;
}

DirectedPath DirectedPath::then(PortNumber port) const {
  DirectedPath longer = *this;
  longer.bytes_.at(++longer.bytes_[0]) = raw(port);
  return longer;
}

void DirectedPath::address(Smp& smp) const {
  smp.header.management_class = Class::Directed;
  smp.header.hop_count = bytes_[0];
  smp.directed_source = raw(kPermissiveLid);
  smp.directed_destination = raw(kPermissiveLid);
  smp.initial_path = bytes_;
  smp.initial_path[0] = 0;
}

std::string DirectedPath::to_string() const {
  std::string text = "0";
  for (int hop = 1; hop <= hops(); ++hop) text.append(",").append(std::to_string(bytes_[hop]));
  return text;
}

}  // namespace weft::mad
