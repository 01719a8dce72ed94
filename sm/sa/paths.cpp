#include "sm/sa/paths.h"

#include <fmt/format.h>

#include <set>

#include "sm/sa/components.h"
#include "sm/sa/path_index.h"

namespace weft::sm::sa {
namespace {

/// One end of a path. A zero `named_lid` leaves the choice among the port's LIDs open.
struct PathEnd : EndFacts {
  Gid gid;
  Lid named_lid = kNoLid;
  bool beyond_router = false;

  int lid_count() const { return lid == kNoLid ? 0 : named_lid != kNoLid ? 1 : 1 << lmc; }
  Lid first_lid() const { return named_lid != kNoLid ? named_lid : lid; }
};

/// A packet on its way. Unlike trace(), it allocates nothing, and two can take turns so that their cache misses
/// overlap.
struct PathWalk {
  PortRef at;  ///< The port that it starts from or came in by.
  PortRef goal;
  Lid to;
  bool done = false;
  bool arrived = false;

  void leave(const Fabric& fabric, const Port& exit, Narrows& narrows) {
    at = exit.peer;
    if (at) narrows.pass(Narrows::of(exit));
    arrived = at == goal;
    done = !fabric.is_switch(at.node);
  }

  void start(const Fabric& fabric, Narrows& narrows) {
    done = arrived = at == goal;
    if (!done && !fabric.is_switch(at.node)) leave(fabric, fabric.port(at), narrows);
  }

  void step(const Subnet& subnet, Narrows& narrows) {
    const uint8_t exit = subnet.snapshot.tables.port(at.node, to);
    const Node& node = subnet.fabric.node(at.node);
    if (exit != 0 && exit <= node.port_count()) return leave(subnet.fabric, node.ports[exit], narrows);
    done = true;
    arrived = exit == 0 && at.node == goal.node;
  }
};

enum class PathMiss : uint8_t { None, Hidden, NoKey, NoRoute, Level, Mtu, Rate, Lifetime };

class PathFinder {
 public:
  PathFinder(const Subnet& subnet, const Query& query, uint64_t components, const PathTerms& terms, uint64_t service_id)
      : subnet_(subnet),
        query_(query),
        components_(components),
        terms_(terms),
        service_id_(service_id),
        mtu_(Demand::Scale::Mtu, components, PathRecord::kMtuSelector, terms.mtu),
        rate_(Demand::Scale::Rate, components, PathRecord::kRateSelector, terms.rate),
        lifetime_(Demand::Scale::Lifetime, components, PathRecord::kLifetimeSelector, terms.lifetime) {}

  bool valid() const { return mtu_.valid() && rate_.valid(); }
  bool has(uint64_t component) const { return (components_ & component) != 0; }
  size_t wanted_count() const {
    const size_t count = terms_.reversible_and_count & 0x7F;
    return has(PathRecord::kCount) && count != 0 ? count : SIZE_MAX;
  }

  /// Adds up to `most` paths. With an LMC, those that pair the n-th LIDs of both ends come first.
  void add_paths(const PathEnd& from, const PathEnd& to, size_t most, Answer& answer) {
    const std::optional<PKey> pkey = choose_key(from.port, to.port);
    if (!pkey) return;
    const int sources = from.lid_count();
    const int destinations = to.lid_count();
    const int turns = std::max(sources, destinations);
    for (int index = 0; index < sources * destinations && most > 0; ++index) {
      const int shift = index / turns;
      const int source = (index + (sources < turns ? shift : 0)) % sources;
      const int destination = (index + (sources < turns ? 0 : shift)) % destinations;
      PathRecord path{.dgid = to.gid,
                      .sgid = from.gid,
                      .dlid = raw(to.first_lid() + destination),
                      .slid = raw(from.first_lid() + source),
                      .preference = static_cast<uint8_t>(shift)};
      miss_ = fill(from, to, *pkey, path, answer.provisional);
      if (miss_ != PathMiss::None) continue;
      answer.add(bytes_of(path));
      --most;
    }
  }

  /// Why the last pair had no path.
  Answer explain(PortRef from, PortRef to) const {
    if (miss_ == PathMiss::NoKey) return Answer::refused(Reason::NoSharedPartition, why_no_key(from, to));
    const auto ends = fmt::format("{} to {}", subnet_.fabric.name(from), subnet_.fabric.name(to));
    if (miss_ == PathMiss::Hidden) {
      return Answer::refused(Reason::NoSharedPartition, "it shares no partition with an end of the path from " + ends);
    }
    if (miss_ == PathMiss::NoRoute) return Answer::refused(Reason::NoPath, "there is no route from " + ends);
    const char* what = miss_ == PathMiss::Level  ? "service level"
                       : miss_ == PathMiss::Mtu  ? "MTU"
                       : miss_ == PathMiss::Rate ? "rate"
                                                 : "packet lifetime";
    return Answer::refused(Reason::NoPath, fmt::format("the path from {} lacks the {} that was asked for", ends, what));
  }

 private:
  std::optional<PKey> wanted_key() const {
    const bool named = has(PathRecord::kPKey) && partition_of(terms_.pkey) != 0;
    return named ? std::optional<PKey>(terms_.pkey) : std::nullopt;
  }
  std::string why_no_key(PortRef from, PortRef to) const { return subnet_.policy.why_not(from, to, wanted_key()); }

  std::optional<PKey> choose_key(PortRef from, PortRef to) {
    miss_ = PathMiss::Hidden;
    if (!subnet_.may_see(query_.requester, from)) return std::nullopt;
    miss_ = PathMiss::NoKey;
    const std::optional<PKey> wanted = wanted_key();
    const auto key = wanted ? subnet_.policy.shared_key(from, to, *wanted) : subnet_.policy.shared_key(from, to);
    if (!key) return std::nullopt;
    miss_ = PathMiss::Hidden;
    if (query_.requester != from && !subnet_.may_see(query_.requester, to)) return std::nullopt;
    miss_ = PathMiss::NoRoute;
    return wanted ? wanted : key;
  }

  /// Follows the route both ways, since replies must fit too. False if there is no path.
  bool follow(PortRef from, PortRef to, PathRecord& path, Narrows& narrows, bool& provisional) const {
    constexpr int kMostHops = 256;
    const Fabric& fabric = subnet_.fabric;
    PathWalk out{from, to, Lid{path.dlid.value()}};
    PathWalk back{to, from, Lid{path.slid.value()}};
    narrows.pass(Narrows::of(fabric.port(from)));
    narrows.pass(Narrows::of(fabric.port(to)));
    out.start(fabric, narrows);
    back.start(fabric, narrows);
    for (int hop = 0; hop < kMostHops && !(out.done && back.done); ++hop) {
      if (!out.done) out.step(subnet_, narrows);
      if (!back.done) back.step(subnet_, narrows);
    }
    const bool whole = out.arrived && back.arrived;
    // Only hosts are promised a route to each other.
    if (whole || (subnet_.mending && !fabric.is_switch(from.node) && !fabric.is_switch(to.node))) {
      // What is left of a broken route is the best guide to the one that will replace it.
      provisional |= !whole;
      path.terms.reversible_and_count = PathTerms::kReversible;
      return true;
    }
    return out.arrived &&
           !(has(PathRecord::kReversible) && (terms_.reversible_and_count & PathTerms::kReversible) != 0);
  }

  PathMiss fill(const PathEnd& from, const PathEnd& to, PKey pkey, PathRecord& path, bool& provisional) const {
    Narrows narrows;
    const Lid to_lid{path.dlid.value()};
    if (const auto known = subnet_.paths != nullptr ? subnet_.paths->between(from, Lid{path.slid.value()}, to, to_lid)
                                                    : std::nullopt) {
      narrows = *known;
      path.terms.reversible_and_count = PathTerms::kReversible;
    } else if (!follow(from.port, to.port, path, narrows, provisional)) {
      return PathMiss::NoRoute;
    }

    Flow flow{.from = from.port, .to = to.port, .to_lid = to_lid, .pkey = pkey};
    if (has(PathRecord::kServiceId)) flow.service_id = path.service_id = service_id_;
    if (has(PathRecord::kQosClass)) flow.qos_class = terms_.qos_class_and_level >> 4;
    const uint8_t level =
        has(PathRecord::kLevel) ? terms_.qos_class_and_level & 15 : subnet_.policy.service_level(flow);
    if (has(PathRecord::kLevel) && !subnet_.policy.allows_level(flow, level)) return PathMiss::Level;

    const uint8_t known = std::min(from.newest_rate_code, to.newest_rate_code);
    const uint8_t best_mtu = mtu_code(narrows.mtu);
    const uint8_t best_rate = rate_code(narrows.megabits == INT_MAX ? 0 : narrows.megabits, known);
    const uint8_t usual_lifetime = from.port == to.port ? 0 : subnet_.snapshot.subnet_timeout;
    const auto mtu = mtu_.choose(best_mtu, best_mtu);
    if (!mtu) return PathMiss::Mtu;
    const auto rate = rate_.choose(best_rate, best_rate);
    if (!rate) return PathMiss::Rate;
    const auto lifetime = lifetime_.choose(usual_lifetime, usual_lifetime);
    if (!lifetime) return PathMiss::Lifetime;

    // Linux adds a GRH to a path with a hop limit, so only those through a router have one.
    const uint32_t flow_label = has(PathRecord::kFlowLabel) ? terms_.raw_flow_hops & 0x0FFFFF00 : 0;
    path.terms.raw_flow_hops = flow_label | (to.beyond_router ? 0xFF : 0);
    path.terms.traffic_class = has(PathRecord::kTrafficClass) ? terms_.traffic_class : 0;
    path.terms.pkey = pkey;
    path.terms.qos_class_and_level = flow.qos_class.value_or(0) << 4 | level;
    path.terms.mtu = exactly(*mtu);
    path.terms.rate = exactly(*rate);
    path.terms.lifetime = exactly(*lifetime);
    return PathMiss::None;
  }

  const Subnet& subnet_;
  const Query& query_;
  uint64_t components_;
  PathTerms terms_;
  uint64_t service_id_;
  Demand mtu_, rate_, lifetime_;
  PathMiss miss_ = PathMiss::None;
};

PortRef first_router(const Subnet& subnet) {
  for (const PortRef port : subnet.fabric.endpoints()) {
    if (subnet.fabric.node(port.node).kind == NodeKind::Router) return port;
  }
  return {};
}

PathEnd end_with_guid(const Subnet& subnet, Guid guid, Lid named_lid = kNoLid) {
  const EndFacts* indexed = subnet.paths != nullptr ? subnet.paths->find(guid) : nullptr;
  return {indexed != nullptr ? *indexed : EndFacts::of(subnet.fabric, subnet.find(guid)),
          {subnet.snapshot.subnet_prefix, raw(guid)},
          named_lid};
}

/// The end that a query names by GID, by LID or by both. Its port is null if there is none such.
PathEnd named_end(const Subnet& subnet, const Gid* gid, const Be16* lid) {
  const Lid named_lid = lid != nullptr ? Lid{lid->value()} : kNoLid;
  const PortRef owner = lid != nullptr ? subnet.fabric.find_lid(named_lid) : PortRef{};
  if (gid == nullptr) return owner ? end_with_guid(subnet, subnet.fabric.port(owner).guid, named_lid) : PathEnd{};
  const PathEnd end = subnet.is_local(*gid)
                          ? end_with_guid(subnet, gid->guid(), named_lid)
                          : PathEnd{EndFacts::of(subnet.fabric, first_router(subnet)), *gid, named_lid, true};
  return lid == nullptr || owner == end.port ? end : PathEnd{};
}

Answer no_such_end(const Gid* gid, const Be16* lid) {
  std::string name = gid != nullptr ? "GID " + to_string(*gid) : "";
  if (lid != nullptr) name += fmt::format("{}LID {}", name.empty() ? "" : " and ", lid->value());
  return Answer::refused(Reason::UnknownPort, "no port has " + name);
}

/// `named` alone if it is a port, or else every end that the requester may see.
std::vector<PathEnd> ends_covered(const Subnet& subnet, const Query& query, const PathEnd& named) {
  if (named.port) return {named};
  std::vector<PathEnd> ends;
  for (const PortRef port : subnet.fabric.endpoints()) {
    if (subnet.may_see(query.requester, port)) ends.push_back(end_with_guid(subnet, subnet.fabric.port(port).guid));
  }
  for (const auto& [alias, owner] : subnet.aliases.port_of) {
    const PortRef port = subnet.fabric.find_port(owner);
    if (port && subnet.may_see(query.requester, port)) ends.push_back(end_with_guid(subnet, alias));
  }
  return ends;
}

size_t lids_covered(std::span<const PathEnd> ends) {
  size_t lids = 0;
  for (const PathEnd& end : ends) lids += end.lid_count();
  return lids;
}

std::optional<Answer> refuse_if_too_many(std::span<const PathEnd> sources, std::span<const PathEnd> destinations,
                                         size_t most) {
  const size_t pairs = lids_covered(sources) * lids_covered(destinations);
  if (pairs <= most) return std::nullopt;
  return Answer::refused(Reason::TableTooLarge,
                         fmt::format("it covers {} pairs of LIDs, and the limit is {}; name fewer ends", pairs, most));
}

Answer bad_selector() { return Answer::refused(Reason::Invalid, "its MTU or rate is no known code"); }

/// Takes `count` of the candidates, each time the one that shares the fewest cables with those taken before.
Answer most_independent(const Subnet& subnet, std::vector<PathRecord> candidates, size_t count) {
  std::vector<std::vector<PortRef>> exits;
  for (const PathRecord& path : candidates) {
    const PortRef from = subnet.fabric.find_lid(Lid{path.slid.value()});
    exits.push_back(trace(subnet.fabric, subnet.snapshot.tables, from, Lid{path.dlid.value()}).exits);
  }
  Answer answer;
  std::multiset<PortRef> used;
  const auto overlap = [&](const std::vector<PortRef>& route) {
    size_t shared = 0;
    for (const PortRef exit : route) shared += used.count(exit);
    return shared;
  };
  while (answer.count() < count && !candidates.empty()) {
    const auto best = std::ranges::min_element(exits, {}, overlap);
    const auto path = candidates.begin() + (best - exits.begin());
    answer.add(bytes_of(*path));
    used.insert(best->begin(), best->end());
    candidates.erase(path);
    exits.erase(best);
  }
  return answer;
}

}  // namespace

bool names_both_ends(const Query& query) {
  return (query.components() & (PathRecord::kSgid | PathRecord::kSlid)) != 0 &&
         (query.components() & (PathRecord::kDgid | PathRecord::kDlid)) != 0;
}

bool asks_for_group_path(const Query& query) {
  const auto wanted = query.record<PathRecord>();
  if (query.has(PathRecord::kDgid)) return wanted.dgid.multicast();
  return query.has(PathRecord::kDlid) && wanted.dlid >= raw(kFirstMulticastLid);
}

Answer find_paths(const Subnet& subnet, const Query& query) {
  const auto wanted = query.record<PathRecord>();
  PathFinder finder(subnet, query, query.components(), wanted.terms, wanted.service_id);
  if (!finder.valid()) return bad_selector();
  const Gid* sgid = query.has(PathRecord::kSgid) ? &wanted.sgid : nullptr;
  const Gid* dgid = query.has(PathRecord::kDgid) ? &wanted.dgid : nullptr;
  const Be16* slid = query.has(PathRecord::kSlid) ? &wanted.slid : nullptr;
  const Be16* dlid = query.has(PathRecord::kDlid) ? &wanted.dlid : nullptr;
  const PathEnd from = named_end(subnet, sgid, slid);
  const PathEnd to = named_end(subnet, dgid, dlid);
  if ((sgid != nullptr || slid != nullptr) && (!from.port || from.beyond_router)) return no_such_end(sgid, slid);
  if ((dgid != nullptr || dlid != nullptr) && !to.port) return no_such_end(dgid, dlid);

  Answer answer;
  const size_t each = query.wants_table() ? finder.wanted_count() : 1;
  if (from.port && to.port) {
    finder.add_paths(from, to, each, answer);
    if (answer.count() == 0) answer = finder.explain(from.port, to.port);
    return answer;
  }
  const auto sources = ends_covered(subnet, query, from);
  const auto destinations = ends_covered(subnet, query, to);
  if (auto refusal = refuse_if_too_many(sources, destinations, kMostPathPairs)) return std::move(*refusal);
  for (const PathEnd& source : sources) {
    for (const PathEnd& destination : destinations) {
      if (answer.open_for(query)) finder.add_paths(source, destination, each, answer);
    }
  }
  return answer;
}

Answer find_multipaths(const Subnet& subnet, const Query& query) {
  constexpr size_t kMostCandidates = 65536;
  const auto wanted = query.record<MultiPathRecord>();
  if (!query.has(MultiPathRecord::kSourceCount | MultiPathRecord::kDestinationCount)) {
    return Answer::refused(Reason::MissingComponents, "it gives no count of sources or of destinations");
  }
  const size_t gids = wanted.sources + wanted.destinations;
  if (wanted.sources == 0 || wanted.destinations == 0 || sizeof wanted + gids * sizeof(Gid) > query.payload.size()) {
    return Answer::refused(Reason::Invalid, "its counts of GIDs are zero, or more than it holds");
  }
  std::vector<PathEnd> ends;
  for (size_t index = 0; index < gids; ++index) {
    const auto gid = record_from<Gid>(std::span(query.payload).subspan(sizeof wanted + index * sizeof(Gid)));
    ends.push_back(named_end(subnet, &gid, nullptr));
    if (!ends.back().port || ends.back().beyond_router) {
      return Answer::refused(Reason::InvalidGid, "no port has GID " + to_string(gid));
    }
  }
  const auto sources = std::span(ends).first(wanted.sources);
  const auto destinations = std::span(ends).last(wanted.destinations);
  if (auto refusal = refuse_if_too_many(sources, destinations, kMostCandidates)) return std::move(*refusal);

  uint64_t components = (query.components() & MultiPathRecord::kTerms) << PathRecord::kTermsShift;
  if (query.has(MultiPathRecord::kServiceId)) components |= PathRecord::kServiceId;
  const uint64_t service_id = uint64_t{wanted.service_id_top} << 56 | wanted.service_id_rest;
  PathFinder finder(subnet, query, components, wanted.terms, service_id);
  if (!finder.valid()) return bad_selector();
  Answer all;
  for (const PathEnd& source : sources) {
    for (const PathEnd& destination : destinations) finder.add_paths(source, destination, SIZE_MAX, all);
  }
  if (all.count() <= finder.wanted_count()) return all;
  std::vector<PathRecord> candidates(all.count());
  for (size_t index = 0; index < all.count(); ++index) candidates[index] = record_from<PathRecord>(all.record(index));
  return most_independent(subnet, std::move(candidates), finder.wanted_count());
}

Answer find_group_path(const Subnet& subnet, const Query& query, const MemberRecord* group) {
  const auto wanted = query.record<PathRecord>();
  const PathTerms& terms = wanted.terms;
  const auto meets = [&](Demand::Scale scale, uint64_t selector, uint8_t asked, uint8_t actual) {
    return Demand(scale, query.components(), selector, asked).met_by(without_selector(actual));
  };
  if (group == nullptr || !subnet.holds(query.requester, group->pkey) ||
      (query.has(PathRecord::kDlid) && wanted.dlid != group->mlid) ||
      (query.has(PathRecord::kPKey) && partition_of(terms.pkey) != partition_of(group->pkey)) ||
      (query.has(PathRecord::kLevel) && (terms.qos_class_and_level & 15) != group->service_level()) ||
      !meets(Demand::Scale::Mtu, PathRecord::kMtuSelector, terms.mtu, group->mtu) ||
      !meets(Demand::Scale::Rate, PathRecord::kRateSelector, terms.rate, group->rate)) {
    return Answer::refused(Reason::NoPath, "no multicast group fits");
  }
  const Gid* sgid = query.has(PathRecord::kSgid) ? &wanted.sgid : nullptr;
  const Be16* slid = query.has(PathRecord::kSlid) ? &wanted.slid : nullptr;
  PathEnd from = named_end(subnet, sgid, slid);
  if (sgid == nullptr && slid == nullptr) from = end_with_guid(subnet, subnet.fabric.port(query.requester).guid);
  if (!from.port || from.beyond_router || !subnet.may_see(query.requester, from.port)) return no_such_end(sgid, slid);
  return Answer::with(PathRecord{.dgid = group->mgid,
                                 .sgid = from.gid,
                                 .dlid = group->mlid,
                                 .slid = raw(from.first_lid()),
                                 .terms = {.raw_flow_hops = group->level_flow_hops & 0x0FFFFFFF,
                                           .traffic_class = group->traffic_class,
                                           .pkey = group->pkey,
                                           .qos_class_and_level = group->service_level(),
                                           .mtu = group->mtu,
                                           .rate = group->rate,
                                           .lifetime = group->lifetime}});
}

}  // namespace weft::sm::sa
