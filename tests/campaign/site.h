#pragma once

// What one seed's trial plays on: a fabric, its hosts and managers, and the seed's random draws.

#include <list>

#include "api/core/common.h"
#include "api/core/json.h"
#include "campaign/ipoib_host.h"
#include "campaign/seat.h"
#include "fabric/seeded_draws.h"
#include "sm/rig.h"

namespace weft::testing {

/// The parts of Weft that a seed uses, beside what every seed does.
struct Features {
  bool tenants = false, jobs = false, quarantine = false, maintenance = false, inventory = false, storage = false,
       history = false;
};

struct Site {
  Site(uint32_t seed, bool tells_all)
      : verbose(tells_all),
        calm(seed % 4 == 0),
        garbled(seed % 10 == 5),
        draws(seed),
        shape(pick(kShapes)),
        cabling(generate(shape, 0, seed)),
        rig(cabling, {.seed = seed}) {
    for (const PortRef host : std::span(cabling.endpoints()).subspan(cabling.switch_count())) {
      hosts.emplace_back(rig, cabling.key(host));
    }
    for (const Link& link : cabling.links()) {
      (cabling.is_switch(link.b.node) ? trunks : host_cables).push_back(cabling.key(link.a));
    }
  }

  bool chance(uint32_t percent) { return draws.below(100) < percent; }

  template <class Items>
  auto pick(Items& items) -> decltype(*items.begin()) {
    return *std::next(items.begin(), draws.below(static_cast<uint32_t>(items.size())));
  }

  Guid any_switch() { return cabling.node(draws.below(cabling.switch_count())).guid; }
  std::string name(PortKey port) const { return cabling.name(cabling.find(port)); }
  PortKey far_end(PortKey port) const { return cabling.key(cabling.port(cabling.find(port)).peer); }
  bool has_seat(PortKey port) const { return std::ranges::find(seats, port, &Seat::port) != seats.end(); }

  /// The end by which `trunks` or `host_cables` has the port's cable.
  PortKey cable_at(PortKey end) const {
    return std::ranges::count(trunks, end) + std::ranges::count(host_cables, end) != 0 ? end : far_end(end);
  }
  PortKey cable_at(const api::PortName& end) const {
    return cable_at(PortKey{end.guid, static_cast<PortNumber>(end.port)});
  }

  bool all_in_service(const Seat& master) const {
    return unplugged.empty() && powerless.empty() &&
           rig.piece_with(master.port)->links().size() == cabling.links().size();
  }

  bool may_be_under_work(PortKey place) const {
    return under_work.contains(place.node) || (place.port != PortNumber{0} && under_work.contains(far_end(place).node));
  }

  /// An answer that comes now may have been frozen on its way, and the hardware may have rebooted since.
  bool just_thawed() const { return rig.loop.now() == last_thaw; }

  /// The master may not have noticed yet, or an answer that it gave before may only now have left its disk and peers.
  bool just_rebooted(Guid node) const {
    return powered_on.contains(node) && rig.loop.now() - powered_on.at(node) < std::chrono::seconds(1);
  }

  /// One that an operator can talk to.
  Seat* master() {
    const auto found = std::ranges::find_if(seats, [](const Seat& seat) { return seat.is_master() && !seat.frozen(); });
    return found == seats.end() ? nullptr : &*found;
  }

  void say(const std::string& text) const {
    if (verbose) fmt::print("{:10.4f} {}\n", std::chrono::duration<double>(rig.loop.now() - began).count(), text);
  }

  void accuse(const std::string& what) {
    if (breach.empty()) say(breach = what);
  }

  void post(Seat& seat, const std::string& path, const Seat::Arguments& arguments, Seat::Answer answer,
            const std::string& body = "") {
    const std::string words = verbose ? fmt::format("{} POST {} {}", name(seat.port), path, arguments.to_query()) : "";
    say(verbose ? words + body.substr(0, 60) : "");
    const auto count = [this, path, words, answer = std::move(answer)](int status, const std::string& reply) {
      if (verbose) say(fmt::format("  {}: {} {}", words, status, reply));
      if (status == 200) ++orders_acknowledged[path];
      answer(status, reply);
    };
    seat.post(path, arguments, count, body);
  }

  /// For the answer to an order that moves routes at a time of its own.
  Seat::Answer moving_routes(Seat::Answer answer) {
    ++route_moves;
    return [this, answer = std::move(answer)](int status, const std::string& body) {
      ++route_moves;
      answer(status, body);
    };
  }

  /// Waits for the answer to a question. None if it fails, or if the manager is no longer master by then.
  template <class Reply>
  std::optional<Reply> ask(const Seat& master, const std::string& path) {
    const auto answer = std::make_shared<std::pair<int, std::string>>();
    master.get(path, {}, [answer](int status, const std::string& body) { *answer = {status, body}; });
    pass_until([&] { return answer->first != 0; }, std::chrono::seconds(30));
    if (answer->first != 200 || !master.is_master()) return std::nullopt;
    return api::from_json_text<Reply>(answer->second);
  }

  /// Lets time pass, unless a promise is broken first.
  void pass(Duration span) {
    pass_until([] { return false; }, span);
  }

  template <class Done>
  void pass_until(Done done, Duration limit) {
    rig.loop.run_until([&] { return !breach.empty() || done(); }, limit);
  }

  static constexpr std::array kShapes{"tree2 4",     "tree2 6",     "tree3 4",   "tree3 4",
                                      "torus 4 1 1", "torus 3 2 1", "hyperx 2 2"};

  const bool verbose;
  const bool calm;     ///< One fault at a time.
  const bool garbled;  ///< Some replies have a sound header and random contents.
  SeededDraws draws;
  const char* const shape;
  const Fabric cabling;
  Rig rig;
  const TimePoint began = rig.loop.now();
  VirtualLan lan{rig.loop};
  std::list<IpoibHost> hosts;
  std::vector<PortKey> trunks, host_cables;  ///< Each by a switch's port.
  std::list<Seat> seats;
  bool replicated = false;  ///< Whether the managers are peers.
  Features features;
  Duration slowest_agent{};

  // What has been done to the site.
  std::set<PortKey> unplugged, ever_bad;
  std::set<Guid> powerless;
  std::map<Guid, TimePoint> powered_on;
  std::set<Guid> under_work;  ///< From an order for maintenance until its end is acknowledged.
  bool peers_parted = false;  ///< Running peers have been out of touch since all was last sound.
  bool ending = false;        ///< No more faults will come.
  std::optional<TimePoint> last_thaw;
  uint64_t route_moves = 0;  ///< Rises with each step of a quarantine or of maintenance.

  std::map<std::string, uint64_t> orders_acknowledged;  ///< By the route's path.
  std::string breach;                                   ///< The first promise that was broken.
};

}  // namespace weft::testing
