#pragma once

#include "mad/transactor.h"

namespace weft::mad {

/// Whether an answer to `request` keeps to the ranges of its attribute, which random bytes all but never do. Some real
/// devices do not either, so this is a reason to ask again, and never to refuse.
bool is_plausible(const Request& request, std::span<const uint8_t> answer);

}  // namespace weft::mad
