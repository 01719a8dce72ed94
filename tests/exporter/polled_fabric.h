#pragma once

#include <gtest/gtest.h>
#include <algorithm>

#include "exporter/poller.h"
#include "fabric/generate.h"
#include "sim/network.h"
#include "sim/virtual_loop.h"

namespace weft::exporter {

/// A simulated fabric that is up, and a poller on its first host.
struct PolledFabric {
  explicit PolledFabric(const Fabric& cabled, PollSettings settings = {}, const sim::Options& options = {})
      : network(loop, cabled, options),
        client(network.attach(network.default_port())),
        transactor(loop, *client),
        poller(transactor, settings, {.manager_busy = [this] { return manager_busy; }}) {
    network.bring_up(network.default_port());
    fabric = network.fabric();
    poller.follow(fabric);
  }

  /// Runs until the next poll has ended.
  const Sample& poll() {
    const uint64_t before = poller.stats().polls;
    EXPECT_TRUE(loop.run_until([&] { return poller.stats().polls > before; }, std::chrono::hours(1)));
    return *poller.sample();
  }

  PortKey port(std::string_view node, int number) const {
    const auto found = std::ranges::find(fabric->nodes(), node, &Node::description);
    if (found == fabric->nodes().end()) throw Error("no node " + std::string(node));
    return {found->guid, static_cast<PortNumber>(number)};
  }

  uint64_t polled(PortKey key, Counter counter) { return poll().find(key)->totals[counter]; }

  sim::VirtualLoop loop;
  sim::Network network;
  std::unique_ptr<sim::Client> client;
  mad::Transactor transactor;
  bool manager_busy = false;
  Poller poller;
  std::shared_ptr<const Fabric> fabric;
};

inline sim::Options with_narrow_counters() {
  return {
      .traits = {.extended_counters = false, .unicast_multicast_counters = false, .extended_error_counters = false}};
}

}  // namespace weft::exporter
