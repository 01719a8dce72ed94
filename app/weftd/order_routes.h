#pragma once

#include "api/core/server.h"
#include "sm/manager.h"

namespace weft::app {

/// For an order that only the ledger holds. Without peers, the next master would not know of it.
sm::CommandDone warning_of_standby(const sm::Snapshot& snapshot, sm::CommandDone done);

/// Passes an operator's orders to the manager. With a null manager, the routes say that there is none.
void serve_orders(api::Server& server, sm::Manager* manager);

}  // namespace weft::app
