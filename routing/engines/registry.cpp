#include <algorithm>
#include <array>

#include "routing/engines/all.h"

namespace weft::routing {

std::span<const Engine> engines() {
  static constexpr std::array kEngines{
      Engine{"tree", "Fat trees and other tiered fabrics, whole or damaged", engine::route_tree},
      Engine{"updn", "Any fabric, by routes that go up and then down", engine::route_updn},
  };
  return kEngines;
}

const Engine* find_engine(std::string_view name) {
  const auto found = std::ranges::find(engines(), name, &Engine::name);
  return found == engines().end() ? nullptr : &*found;
}

}  // namespace weft::routing
