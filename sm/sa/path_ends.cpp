#include "sm/sa/path_ends.h"

#include <fmt/format.h>

namespace weft::sm::sa {
namespace {

PortRef way_out(const Subnet& subnet) {
  return subnet.paths != nullptr ? subnet.paths->router() : first_router(subnet.fabric);
}

size_t lids_covered(std::span<const PathEnd> ends) {
  size_t lids = 0;
  for (const PathEnd& end : ends) lids += end.lid_count();
  return lids;
}

}  // namespace

PathEnd end_with_guid(const Subnet& subnet, Guid guid, Lid named_lid) {
  const EndFacts* indexed = subnet.paths != nullptr ? subnet.paths->find(guid) : nullptr;
  return {indexed != nullptr ? *indexed : EndFacts::of(subnet.fabric, subnet.find(guid)),
          {subnet.snapshot.subnet_prefix, raw(guid)},
          named_lid};
}

PathEnd named_end(const Subnet& subnet, const Gid* gid, const Be16* lid) {
  const Lid named_lid = lid != nullptr ? Lid{lid->value()} : kNoLid;
  const PortRef owner = lid != nullptr ? subnet.fabric.find_lid(named_lid) : PortRef{};
  if (gid == nullptr) return owner ? end_with_guid(subnet, subnet.fabric.port(owner).guid, named_lid) : PathEnd{};
  const PathEnd end = subnet.is_local(*gid)
                          ? end_with_guid(subnet, gid->guid(), named_lid)
                          : PathEnd{EndFacts::of(subnet.fabric, way_out(subnet)), *gid, named_lid, true};
  return lid == nullptr || owner == end.port ? end : PathEnd{};
}

Answer no_such_end(const Gid* gid, const Be16* lid) {
  std::string name = gid != nullptr ? "GID " + to_string(*gid) : "";
  if (lid != nullptr) name += fmt::format("{}LID {}", name.empty() ? "" : " and ", lid->value());
  return Answer::refused(Reason::UnknownPort, "no port has " + name);
}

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

std::optional<Answer> refuse_if_too_many(std::span<const PathEnd> sources, std::span<const PathEnd> destinations,
                                         size_t most) {
  const size_t pairs = lids_covered(sources) * lids_covered(destinations);
  if (pairs <= most) return std::nullopt;
  return Answer::refused(Reason::TableTooLarge,
                         fmt::format("it covers {} pairs of LIDs, and the limit is {}; name fewer ends", pairs, most));
}

}  // namespace weft::sm::sa
