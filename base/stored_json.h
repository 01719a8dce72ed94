#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace weft {

/// Parses JSON from a store or a peer, whose numbers are all whole. The library would take any other number for one
/// too, by a conversion that is undefined where it does not fit. Throws Error, or what the library throws.
inline nlohmann::json parse_stored_json(std::string_view text) {
  nlohmann::json whole = nlohmann::json::parse(text);
  for (std::vector<const nlohmann::json*> unseen{&whole}; !unseen.empty();) {
    const nlohmann::json& value = *unseen.back();
    unseen.pop_back();
    if (value.is_number_float()) throw Error("a number is not whole, or is too large");
    if (!value.is_structured()) continue;
    for (const nlohmann::json& part : value) unseen.push_back(&part);
  }
  return whole;
}

/// None if the text is damaged.
template <class Value>
std::optional<Value> stored_value(std::string_view text) {
  try {
    return parse_stored_json(text).get<Value>();
  } catch (const std::exception&) {
    return std::nullopt;
  }
}

}  // namespace weft
