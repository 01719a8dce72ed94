// Judges the routes that a fabric really holds, whichever manager wrote them.
//   routejudge MANAGER_LID TOPOLOGY TABLES [EARLIER_TABLES]
// TOPOLOGY is the output of `ibnetdiscover`, TABLES that of `dump_fts -n`. Prints one JSON object.
// Only base LIDs are followed, all on one lane. `credit_loop` is about host-to-host traffic; `management_loop` adds
// the routes from hosts to switches and aggregation nodes, and from every switch to the manager.
#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace {
constexpr int kPorts = 256, kNoRoute = 255, kLids = 0xC000;
using Tables = std::vector<std::vector<uint8_t>>;

struct Switch {
  uint64_t guid;
  int lid;
  std::vector<int> peer = std::vector<int>(kPorts, -1);
  int hosts = 0;
};
struct Endpoint {
  std::string name;
  int lid, sw, port;
};
std::vector<Switch> switches;
std::vector<Endpoint> hosts, services;  // services: switches' own ports, and SHARP aggregation nodes
std::unordered_map<uint64_t, int> by_guid;

int lid_after_name(const std::string& line) { return std::stoi(line.substr(line.find("lid ", line.rfind('"')) + 4)); }
uint64_t guid_at(const std::string& line, size_t quote) { return std::stoull(line.substr(quote + 3, 16), nullptr, 16); }

void read_topology(const char* path) {
  std::ifstream in(path);
  std::vector<std::tuple<int, int, uint64_t>> links;
  bool in_switch = false;
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("Switch")) {
      switches.push_back({guid_at(line, line.find('"')), lid_after_name(line)});
      by_guid[switches.back().guid] = int(switches.size()) - 1;
      services.push_back({"", switches.back().lid, int(switches.size()) - 1, 0});
      in_switch = true;
    } else if (line.starts_with("Ca") || line.starts_with("Rt")) {
      in_switch = false;
    } else if (in_switch && line.starts_with("[")) {
      const int port = std::stoi(line.substr(1)), sw = int(switches.size()) - 1;
      const size_t quote = line.find('"'), name = line.find("# \"") + 3;
      if (line[quote + 1] == 'S') {
        links.emplace_back(sw, port, guid_at(line, quote));
        continue;
      }
      const bool service = line.find("Aggregation Node") != std::string::npos;
      (service ? services : hosts)
          .push_back({line.substr(name, line.rfind('"') - name), lid_after_name(line), sw, port});
      switches[sw].hosts += !service;
    }
  }
  for (auto [sw, port, guid] : links) switches[sw].peer[port] = by_guid.at(guid);
  std::stable_sort(hosts.begin(), hosts.end(), [](auto& a, auto& b) { return a.name < b.name; });
}

Tables read_tables(const char* path) {  // indexed [lid][switch]
  Tables tables(0x10000);
  std::ifstream in(path);
  int sw = -1;
  for (std::string line; std::getline(in, line);) {
    if (line.starts_with("Unicast")) {
      const auto found = by_guid.find(std::stoull(line.substr(line.find("guid ") + 5), nullptr, 16));
      sw = found == by_guid.end() ? -1 : found->second;
    } else if (sw >= 0 && line.starts_with("0x")) {
      char* rest = nullptr;
      auto& column = tables.at(std::strtoul(line.c_str(), &rest, 16));
      column.resize(switches.size(), kNoRoute);
      column[sw] = uint8_t(std::strtoul(rest, nullptr, 10));
    }
  }
  for (auto& host : hosts) tables.at(host.lid).resize(switches.size(), kNoRoute);
  for (auto& s : services) tables.at(s.lid).resize(switches.size(), kNoRoute);
  return tables;
}

// Fills `path` with the switch-to-switch channels from `sw` to `to`; false where the route is broken.
bool trace(const Tables& tables, int sw, const Endpoint& to, std::vector<int>& path) {
  path.clear();
  while (path.size() < 64) {
    const int port = tables[to.lid][sw];
    if (sw == to.sw && port == to.port) return true;
    if (switches[sw].peer[port] < 0) return false;
    path.push_back(sw * kPorts + port);
    sw = switches[sw].peer[port];
  }
  return false;
}

struct Dependencies {
  std::vector<bool> turn = std::vector<bool>(switches.size() * kPorts * kPorts);
  void add(const std::vector<int>& path) {
    for (size_t i = 1; i < path.size(); ++i) turn[size_t(path[i - 1]) * kPorts + path[i] % kPorts] = true;
  }
  template <class Visit>
  void after(int channel, Visit visit) const {
    const int next = switches[channel / kPorts].peer[channel % kPorts];
    for (int port = 0; next >= 0 && port < kPorts; ++port)
      if (turn[size_t(channel) * kPorts + port]) visit(next * kPorts + port);
  }
  bool cyclic() const {
    std::vector<int> waiting(switches.size() * kPorts), ready;
    for (int c = 0; c < int(waiting.size()); ++c) after(c, [&](int n) { ++waiting[n]; });
    for (int c = 0; c < int(waiting.size()); ++c)
      if (!waiting[c]) ready.push_back(c);
    for (size_t i = 0; i < ready.size(); ++i)
      after(ready[i], [&](int n) {
        if (!--waiting[n]) ready.push_back(n);
      });
    return ready.size() != waiting.size();
  }
};

// Every host i sends to host target[i]; a flow gets 1 / (flows on its busiest link). Returns the mean.
double bandwidth(const Tables& tables, const std::vector<int>& target) {
  std::vector<int> flows(switches.size() * kPorts), path;
  for (size_t i = 0; i < hosts.size(); ++i)
    if (trace(tables, hosts[i].sw, hosts[target[i]], path))
      for (int c : path) ++flows[c];
  double sum = 0;
  for (size_t i = 0; i < hosts.size(); ++i) {
    if (!trace(tables, hosts[i].sw, hosts[target[i]], path)) continue;
    int worst = 1;
    for (int c : path) worst = std::max(worst, flows[c]);
    sum += 1.0 / worst;
  }
  return sum / double(hosts.size());
}
}  // namespace

int main(int argc, char** argv) {
  if (argc < 4) return std::fputs("usage: routejudge MANAGER_LID TOPOLOGY TABLES [EARLIER_TABLES]\n", stderr), 2;
  read_topology(argv[2]);
  if (hosts.empty()) return std::fputs("routejudge: the topology has no host on a switch\n", stderr), 2;
  const Tables tables = read_tables(argv[3]);
  const int n = int(hosts.size()), count = int(switches.size());

  Dependencies dependencies;
  std::vector<int64_t> load(switches.size() * kPorts);
  std::vector<int> path;
  int64_t broken = 0, broken_to_switch = 0, hops = 0, routed = 0, bound = 0;
  for (auto& to : hosts)
    for (int sw = 0; sw < count; ++sw) {
      const int senders = switches[sw].hosts - (sw == to.sw);
      if (!senders) continue;
      if (!trace(tables, sw, to, path)) {
        broken += senders;
        continue;
      }
      dependencies.add(path);
      for (int c : path) load[c] += senders;
      hops += int64_t(path.size()) * senders;
      routed += senders;
    }
  const bool loop = dependencies.cyclic();
  for (auto& to : services)
    for (int sw = 0; sw < count; ++sw) {
      if (!switches[sw].hosts) continue;
      if (trace(tables, sw, to, path))
        dependencies.add(path);
      else
        broken_to_switch += switches[sw].hosts;
    }
  int broken_to_manager = count;  // traps and counter replies travel this way
  for (const auto* endpoints : {&hosts, &services})
    for (auto& to : *endpoints)
      for (int sw = 0; to.lid == std::atoi(argv[1]) && sw < count; ++sw)
        if (trace(tables, sw, to, path)) --broken_to_manager, dependencies.add(path);
  for (auto& s : switches) {  // no routing can beat an even spread over a switch's own links
    const int64_t links = std::count_if(s.peer.begin(), s.peer.end(), [](int p) { return p >= 0; });
    if (links) bound = std::max(bound, (int64_t(s.hosts) * (n - s.hosts) + links - 1) / links);
  }
  std::set<int> lids;
  for (auto& host : hosts) lids.insert(host.lid);
  for (auto& s : services) lids.insert(s.lid);
  std::erase_if(lids, [](int lid) { return lid == 0 || lid >= kLids; });

  constexpr int kTrials = 200;
  std::mt19937 rng(1);
  std::vector<int> target(n);
  double random = 0, shift = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::iota(target.begin(), target.end(), 0);
    std::rotate(target.begin(), target.begin() + (n > 1 ? 1 + rng() % (n - 1) : 0), target.end());
    shift += bandwidth(tables, target) / kTrials;
    std::shuffle(target.begin(), target.end(), rng);
    random += bandwidth(tables, target) / kTrials;
  }
  std::printf(
      "{\"hosts\": %d, \"switches\": %d, \"bad_lids\": %d, \"broken_pairs\": %" PRId64
      ", \"broken_to_switch\": %" PRId64 ", \"credit_loop\": %s, \"mean_hops\": %.3f, \"max_link_load\": %" PRId64
      ", \"load_bound\": %" PRId64 ", \"shift_bandwidth\": %.3f, \"random_bandwidth\": %.3f",
      n, count, n + int(services.size()) - int(lids.size()), broken, broken_to_switch, loop ? "true" : "false",
      routed ? double(hops) / double(routed) : 0.0, *std::max_element(load.begin(), load.end()), bound, shift, random);
  std::printf(", \"broken_to_manager\": %d, \"management_loop\": %s", broken_to_manager,
              dependencies.cyclic() ? "true" : "false");

  if (argc > 4) {  // of the host pairs, how many had to move, and how many moved though their route still worked
    const Tables earlier = read_tables(argv[4]);
    std::vector<int> old_path;
    int64_t forced = 0, needless = 0;
    for (auto& to : hosts)
      for (int sw = 0; sw < count; ++sw) {
        if (!switches[sw].hosts) continue;
        trace(tables, sw, to, path);
        if (!trace(earlier, sw, to, old_path))
          forced += switches[sw].hosts;
        else if (old_path != path)
          needless += switches[sw].hosts;
      }
    std::printf(", \"pairs_forced_to_move\": %" PRId64 ", \"pairs_moved_needlessly\": %" PRId64, forced, needless);
  }
  std::puts("}");
}
