// Subnet administration on 11,664 hosts: path lookups on one core, and every host joining the broadcast group.

#include <benchmark/benchmark.h>

#include <random>

#include "../../tests/sm/sa/served_rig.h"
#include "sm/sa/path_index.h"
#include "sm/sa/paths.h"

namespace weft::sm::sa {
namespace {

ServedRig& running_fabric() {
  static ServedRig rig("tree3 36", {.traits = {.gsi_buffers = 0}});  // The SA is measured, and not the kernel.
  if (rig.master() == nullptr) rig.bring_up();
  return rig;
}

/// The manager's snapshot, with this many cables between switches trained at a lower speed.
Snapshot with_slow_cables(size_t count) {
  Snapshot snapshot = *running_fabric().master()->manager.snapshot();
  std::vector<Link> cables = snapshot.fabric->links();
  std::erase_if(cables, [&](const Link& link) { return !snapshot.fabric->is_switch(link.b.node); });
  std::ranges::shuffle(cables, std::minstd_rand());
  std::vector<Node> nodes = snapshot.fabric->nodes();
  for (const Link& cable : std::span(cables).first(count)) connect(nodes, cable.a, cable.b, {4, LinkSpeed::Fdr});
  snapshot.fabric = std::make_shared<Fabric>(std::move(nodes));
  return snapshot;
}

/// IPoIB's query between random hosts, from the request's bytes to the reply's.
void path_lookups(benchmark::State& state) {
  const Snapshot snapshot = with_slow_cables(state.range(0));
  const AliasMap no_aliases;
  const PathIndex index(snapshot, true);
  Subnet subnet(snapshot, no_aliases);
  if (state.range(1) != 0) subnet.paths = &index;
  std::vector<std::pair<Gid, Lid>> ends;
  for (const PortRef host : std::span(subnet.fabric.endpoints()).subspan(subnet.fabric.switch_count())) {
    ends.emplace_back(subnet.gid(host), subnet.lid(host));
  }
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
    if (answer.refusal() || path.dlid != raw(to.second)) state.SkipWithError("a wrong answer");
  }
  state.SetItemsProcessed(state.iterations());
}
BENCHMARK(path_lookups)->ArgNames({"slow_cables", "indexed"})->ArgsProduct({{0, 1, 10, 1000}, {1}})->Args({0, 0});

/// Done once for a snapshot that gets many path queries.
void path_indexing(benchmark::State& state) {
  const Snapshot snapshot = with_slow_cables(state.range(0));
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(PathIndex(snapshot, true));
}
BENCHMARK(path_indexing)->ArgName("slow_cables")->Arg(0)->Arg(100)->Unit(benchmark::kMillisecond);

/// From the first join to the last reply and the last acknowledged table block. The time includes the simulator's.
void broadcast_joins(benchmark::State& state) {
  ServedRig& rig = running_fabric();
  const size_t hosts = rig.host_ports.size();
  for (size_t index = 0; index < hosts; ++index) rig.host(index);
  const mad::TransactorStats before = rig.master()->transactor.stats();
  size_t joined = 0;
  std::vector<uint32_t> transactions(hosts);
  for ([[maybe_unused]] auto iteration : state) {
    for (size_t index = 0; index < hosts; ++index) transactions[index] = rig.host(index).send_broadcast_join();
    for (size_t index = 0; index < hosts; ++index)
      joined += rig.host(index).await(transactions[index]).status() == 0 ? 1 : 0;
    rig.loop.run_until([&administrator = rig.administrator()] { return !administrator.busy(); });
  }
  const size_t reached = rig.network.deliver({.from = rig.host_ports[1], .to = kFirstMulticastLid}).receivers.size();
  if (joined != hosts || reached != hosts - 1) state.SkipWithError("not every host is in the tree");
  state.counters["hosts"] = hosts;
  state.counters["gets"] = rig.master()->transactor.stats().gets - before.gets;
  state.counters["sets"] = rig.master()->transactor.stats().sets - before.sets;
}
BENCHMARK(broadcast_joins)->Iterations(1)->UseRealTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace weft::sm::sa
