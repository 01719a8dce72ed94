#pragma once

#include "config/config.h"
#include "sm/intent/policy.h"
#include "sm/policy/protection.h"

namespace weft::config {

/// Reads `partitions`, `partitions_file`, `enforce_partitions` and `qos` from the top of the configuration.
sm::Policy parse_policy(const ConfigNode& root);

bool partitions_file_defines_some(const Config& config);

/// These throw Error if `next`, or the partitions file that it names, has lost all its settings, which is how a file
/// looks while it is being written. Taking it would put every tenant into one partition.
void check_policy_start(const sm::Protection& last, const Config& next);
void check_policy_reload(const Config& running, const Config& next);

/// Of two rules that pick a port, the one that names it more narrowly decides: a GUID, then SELF, a name pattern, a
/// role, a kind of node, and last ALL. At equal rank, full membership does.
std::vector<sm::MemberRule> rules_by_rank(const sm::PortSet& full, const sm::PortSet& limited);

/// rdma_cm's service ID is this plus the TCP port.
constexpr uint64_t kRdmaCmServices = 0x01060000;

}  // namespace weft::config
