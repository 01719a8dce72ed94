#pragma once

// Fields of an attribute, by libibmad's tables: get(port_info, IB_PORT_LID_F). `bytes` starts at the attribute.

#include <infiniband/mad.h>

#include <cstdint>
#include <span>

namespace weft::mad {

inline uint32_t get(std::span<const uint8_t> bytes, MAD_FIELDS field) {
  return mad_get_field(const_cast<uint8_t*>(bytes.data()), 0, field);
}

inline uint64_t get64(std::span<const uint8_t> bytes, MAD_FIELDS field) {
  return mad_get_field64(const_cast<uint8_t*>(bytes.data()), 0, field);
}

inline void set(std::span<uint8_t> bytes, MAD_FIELDS field, uint32_t value) {
  mad_set_field(bytes.data(), 0, field, value);
}

inline void set64(std::span<uint8_t> bytes, MAD_FIELDS field, uint64_t value) {
  mad_set_field64(bytes.data(), 0, field, value);
}

}  // namespace weft::mad
