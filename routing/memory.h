#pragma once

#include <memory>

#include "routing/problem.h"
#include "routing/routes.h"

namespace weft::routing {

namespace proof {
struct Proof;
}
namespace repair {
struct State;
}

struct PlanMemory {
  Options options;
  std::shared_ptr<const proof::Proof> proof;
  std::shared_ptr<const repair::State> repair;
};

}  // namespace weft::routing
