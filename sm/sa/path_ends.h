#pragma once

// The ports that a path query names, or covers.

#include "sm/sa/exchange.h"
#include "sm/sa/path_index.h"
#include "sm/sa/subnet.h"

namespace weft::sm::sa {

/// One end of a path. A zero `named_lid` leaves the choice among the port's LIDs open.
struct PathEnd : EndFacts {
  Gid gid;
  Lid named_lid = kNoLid;
  bool beyond_router = false;

  int lid_count() const { return lid == kNoLid ? 0 : named_lid != kNoLid ? 1 : 1 << lmc; }
  Lid first_lid() const { return named_lid != kNoLid ? named_lid : lid; }
};

PathEnd end_with_guid(const Subnet& subnet, Guid guid, Lid named_lid = kNoLid);
/// The end that a query names by GID, by LID or by both. Its port is null if there is none such.
PathEnd named_end(const Subnet& subnet, const Gid* gid, const Be16* lid);
Answer no_such_end(const Gid* gid, const Be16* lid);

/// `named` alone if it is a port, or else every end that the requester may see.
std::vector<PathEnd> ends_covered(const Subnet& subnet, const Query& query, const PathEnd& named);
/// `most` counts pairs of LIDs.
std::optional<Answer> refuse_if_too_many(std::span<const PathEnd> sources, std::span<const PathEnd> destinations,
                                         size_t most);

}  // namespace weft::sm::sa
