// Subnet administration on 11,664 hosts: path lookups on one core, and every host joining the broadcast group.

#include <benchmark/benchmark.h>

#include <random>

#include "../../tests/sm/sa/sa_rig.h"
#include "sm/sa/paths.h"

namespace weft::sm::sa {
namespace {

constexpr const char* kShape = "tree3 36";

/// IPoIB's query between random hosts, from the request's bytes to the reply's.
void path_lookups(benchmark::State& state) {
  static const auto snapshot = SaRig(kShape).snapshot;
  const AliasMap no_aliases;
  const Subnet subnet(*snapshot, no_aliases);
  const auto hosts = std::span(subnet.fabric.endpoints()).subspan(subnet.fabric.switch_count());
  std::vector<std::pair<Gid, Lid>> ends;
  for (const PortRef host : hosts) ends.emplace_back(subnet.gid(host), subnet.lid(host));
  std::minstd_rand random;
  Query query{.header = {.common = {.method = mad::Method::Get, .attribute = raw(Kind::Path)}, .components = 0x340C},
              .payload = std::vector<uint8_t>(200)};
  for ([[maybe_unused]] auto iteration : state) {
    const auto& from = ends[random() % ends.size()];
    const auto& to = ends[random() % ends.size()];
    const PathRecord wanted{.dgid = to.first, .sgid = from.first, .terms = {.reversible_and_count = 1, .pkey = 0xFFFF}};
    std::ranges::copy(bytes_of(wanted), query.payload.begin());
    query.requester = subnet.fabric.find_lid(from.second);
    Answer answer = find_paths(subnet, query);
    const auto path = record_from<PathRecord>(answer.reply_to(query).subspan(sizeof(SaHeader)));
    if (answer.provisional || path.dlid != raw(to.second)) state.SkipWithError("a wrong answer");
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(path_lookups);

/// From the first join to the last acknowledged table block. The time includes the simulator's.
void broadcast_joins(benchmark::State& state) {
  SaRig rig(kShape);
  const size_t hosts = rig.host_ports.size();
  for (size_t index = 0; index < hosts; ++index) rig.host(index);
  for ([[maybe_unused]] auto iteration : state) {
    for (size_t index = 0; index < hosts; ++index) rig.host(index).send_broadcast_join();
    rig.loop.run_for(std::chrono::milliseconds(1));
    rig.loop.run_until([&] { return !rig.administrator->busy(); });
  }
  rig.loop.run_for(std::chrono::seconds(1));
  size_t joined = 0;
  for (size_t index = 0; index < hosts; ++index) joined += rig.host(index).await(1).status() == 0 ? 1 : 0;
  const size_t reached = rig.network.deliver({.from = rig.host_ports[1], .to = kFirstMulticastLid}).receivers.size();
  if (joined != hosts || reached != hosts - 1) state.SkipWithError("not every host is in the tree");
  state.counters["hosts"] = hosts;
  state.counters["gets"] = rig.transactor.stats().gets;
  state.counters["sets"] = rig.transactor.stats().sets;
}
BENCHMARK(broadcast_joins)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace weft::sm::sa
