#pragma once

#include <cstdint>

namespace weft::sm::sa {

struct Settings {
  uint64_t key = 1;  ///< Requests that carry it are trusted.
};

}  // namespace weft::sm::sa
