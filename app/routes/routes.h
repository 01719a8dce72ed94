#pragma once

// `weft route`, `weft verify`, `weft score` and `weft what-if`. None of them changes the fabric.

#include "app/cli/command.h"

namespace weft::app {

Json answer_route(const sm::Snapshot& snapshot, const Arguments& arguments);
Json answer_verify(const sm::Snapshot& snapshot, const Arguments& arguments);
Json answer_score(const sm::Snapshot& snapshot, const Arguments& arguments);
Json answer_what_if(const sm::Snapshot& snapshot, const Arguments& arguments);

constexpr Query kRouteQuery{"/v1/route", answer_route};
constexpr Query kVerifyQuery{"/v1/verify", answer_verify, true};
constexpr Query kScoreQuery{"/v1/score", answer_score, true};
constexpr Query kWhatIfQuery{"/v1/what-if", answer_what_if, true};

Command route_command();
Command verify_command();
Command score_command();
Command what_if_command();

}  // namespace weft::app
