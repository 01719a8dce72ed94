// A whole manager on the simulator: bring-up projected to slow links and switches, and memory over 100,000 events.

#include <benchmark/benchmark.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include "fabric/generate.h"
#include "fabric/seeded_draws.h"
#include "sim/network.h"
#include "sim/virtual_loop.h"
#include "sm/manager.h"

namespace weft {
namespace {

struct Subnet {
  Subnet(const Fabric& fabric, const sim::Options& options) : network(loop, fabric, options) {
    spdlog::set_level(spdlog::level::off);
    manager.start();
    loop.run_until([this] { return events > 0 && manager.status().ready; }, std::chrono::hours(1));
  }

  uint64_t events = 0;
  sim::VirtualLoop loop;
  sim::Network network;
  std::unique_ptr<sim::Client> port = network.attach(network.default_port());
  mad::Transactor transactor{loop, *port};
  sm::Ledger ledger{loop, nullptr};
  sm::Manager manager{transactor, ledger, {}, [this](const sm::Event&) { ++events; }};
};

/// Only time on the wire is counted, none of the manager's own.
void projected_bring_up(benchmark::State& state) {
  const Fabric fabric = generate("tree3 36");
  const sim::Options options{.hop_latency = std::chrono::microseconds(state.range(0)),
                             .service_time = std::chrono::microseconds(state.range(1))};
  const mad::TimePoint began = sim::VirtualLoop().now();
  while (state.KeepRunning()) {
    Subnet subnet(fabric, options);
    if (!subnet.manager.status().ready) state.SkipWithError("the subnet did not come up");
    state.counters["projected_s"] = std::chrono::duration<double>(subnet.loop.now() - began).count();
  }
}
BENCHMARK(projected_bring_up)
    ->ArgNames({"hop_us", "agent_us"})
    ->Args({10, 50})
    ->Args({50, 200})
    ->Args({200, 1000})
    ->Iterations(1)
    ->Unit(benchmark::kSecond);

/// Cables of every kind are pulled and put back, up to three at a time.
void memory_over_many_events(benchmark::State& state) {
  constexpr int kEvents = 100000;
  const Fabric fabric = generate("tree3 4");
  const std::vector<Link> cables = fabric.links();
  while (state.KeepRunning()) {
    Subnet subnet(fabric, {});
    SeededDraws draws(1);
    std::array<PortKey, 3> pulled{};
    for (int event = 1; event <= kEvents; ++event) {
      PortKey& cable = pulled[draws.below(pulled.size())];
      if (cable == PortKey{}) {
        cable = fabric.key(cables[draws.below(static_cast<uint32_t>(cables.size()))].a);
        subnet.network.unplug(cable);
      } else {
        subnet.network.plug(std::exchange(cable, {}));
      }
      subnet.loop.run_for(std::chrono::seconds(1));
      if (event == kEvents / 10 || event == kEvents / 2 || event == kEvents) {
        state.counters["heap_kb_at_" + std::to_string(event)] = static_cast<double>(mallinfo2().uordblks) / 1024;
      }
    }
    state.counters["events_told"] = static_cast<double>(subnet.events);
  }
}
BENCHMARK(memory_over_many_events)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace weft
