#include <set>

#include "sm/sa/path_finder.h"
#include "sm/sa/paths.h"

namespace weft::sm::sa {
namespace {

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
  if (!finder.valid()) return Answer::refused(Reason::Invalid, kUnknownCode);
  Answer all;
  for (const PathEnd& source : sources) {
    for (const PathEnd& destination : destinations) finder.add_paths(source, destination, SIZE_MAX, all);
  }
  if (all.count() <= finder.wanted_count()) return all;
  std::vector<PathRecord> candidates(all.count());
  for (size_t index = 0; index < all.count(); ++index) candidates[index] = record_from<PathRecord>(all.record(index));
  return most_independent(subnet, std::move(candidates), finder.wanted_count());
}

}  // namespace weft::sm::sa
