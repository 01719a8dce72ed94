#include <algorithm>
#include <array>

#include "routing/engines/all.h"

namespace weft::routing {

std::span<const Engine> engines() {
  static constexpr std::array kEngines{
      Engine{"tree", "Fat trees and other tiered fabrics, whole or damaged", engine::route_tree},
      Engine{"acyclic", "Any fabric, balanced and free of credit loops on one lane", engine::route_acyclic},
      Engine{"dor", "Meshes, tori and HyperX, one dimension after another", engine::route_dor},
      Engine{"updn", "Any fabric, by routes that go up and then down", engine::route_updn},
      Engine{"lanes", "Shortest balanced paths, kept from deadlock by virtual lanes", engine::route_lanes},
      Engine{"minhop", "Shortest paths, balanced port by port; may form credit loops", engine::route_minhop},
      Engine{"sssp", "Shortest paths, balanced end to end; may form credit loops", engine::route_sssp},
      Engine{"file", "The tables of a dump", engine::route_file},
      Engine{"plugin", "An engine in a shared object", engine::route_plugin},
  };
  return kEngines;
}

const Engine* find_engine(std::string_view name) {
  const auto found = std::ranges::find(engines(), name, &Engine::name);
  return found == engines().end() ? nullptr : &*found;
}

}  // namespace weft::routing
