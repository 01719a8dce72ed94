#pragma once

// Finds where congestion starts. A port waits when the switch at the far end of its cable has no room, so waiting
// spreads backwards along the routes from a root: a link that is full, or an adapter that does not take what it is
// sent.

#include <vector>

#include "exporter/sample.h"
#include "fabric/tables.h"

namespace weft::exporter {

enum class Cause : uint8_t {
  OverloadedLink,  ///< Traffic for several hosts fills a link between switches.
  Incast,          ///< Several senders fill one host's link.
  SlowAdapter,     ///< An adapter takes less than it is sent.
  Unexplained,     ///< Ports wait and nothing ahead of them is full: bursts shorter than a poll, or a credit loop.
};

std::string_view to_string(Cause cause);

struct CongestionRoot {
  Cause cause{};
  PortRef port;  ///< The sending end of the link where it starts.
  Activity activity;
  std::vector<PortRef> victims;  ///< The other ports that wait because of it, nearest first.
  int senders = 0;               ///< How many of those are hosts'.
  double total_wait = 0;         ///< The sum of the shares of time that it and they wait.
};

constexpr double kWaitingShare = 0.02;
constexpr double kFullShare = 0.85;

/// Worst first. `tables` is aligned to the sample's fabric; where a row is null, any turn is taken to be possible.
std::vector<CongestionRoot> find_congestion(const Sample& sample, const Tables& tables);

}  // namespace weft::exporter
