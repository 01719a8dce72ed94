#include "sm/sa/paths.h"

#include "sm/sa/path_finder.h"

namespace weft::sm::sa {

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
  if (!finder.valid()) return Answer::refused(Reason::Invalid, kUnknownCode);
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
