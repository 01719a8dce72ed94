#pragma once

// PathRecords, from the forwarding tables that the switches have acknowledged.

#include "sm/sa/exchange.h"
#include "sm/sa/subnet.h"

namespace weft::sm::sa {

/// The most pairs of LIDs that one query may cover.
constexpr size_t kMostPathPairs = kMostTableBytes / sizeof(PathRecord);

/// Whether a PathRecord query names both ends, and so takes next to no time.
bool names_both_ends(const Query& query);
/// Whether its destination is a multicast group.
bool asks_for_group_path(const Query& query);

Answer find_paths(const Subnet& subnet, const Query& query);
Answer find_multipaths(const Subnet& subnet, const Query& query);
/// `group` is the one that the query names, or null.
Answer find_group_path(const Subnet& subnet, const Query& query, const MemberRecord* group);

}  // namespace weft::sm::sa
