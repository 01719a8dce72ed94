#pragma once

// The records that describe nodes, ports, cables and their tables. Any thread may make them.

#include <map>
#include <vector>

#include "sm/sa/exchange.h"
#include "sm/sa/subnet.h"

namespace weft::sm::sa {

/// The most blocks that one query may have read from the fabric.
constexpr size_t kMostReadings = 16384;

Answer class_port_info();

/// Whether such a query names one node, and so takes next to no time.
bool names_one_node(const Query& query);
/// Node, PortInfo, Link, SwitchInfo, SMInfo, linear table and GUIDInfo records.
Answer find_records(const Subnet& subnet, const Query& query);

/// The multicast tables as the switches hold them.
struct MulticastBlocks {
  int count = 0;                                                ///< Blocks in use, on any switch.
  std::map<std::pair<Guid, uint32_t>, mad::Attribute> content;  ///< By switch and modifier; none that is empty.
};
Answer find_multicast_blocks(const Subnet& subnet, const Query& query, const MulticastBlocks& blocks);

/// A block that the manager has had no need to read, so that its record is still blank.
struct Reading {
  size_t record;
  PortKey port;
  uint16_t attribute;
  uint32_t modifier;
};
/// P_Key, SL-to-VL and arbitration records.
Answer find_port_tables(const Subnet& subnet, const Query& query, std::vector<Reading>& readings);

/// A port's GUIDInfo block, as it should be.
BlockRecord guid_record(const Subnet& subnet, PortRef endpoint, int block);
int guid_capacity(const Subnet& subnet, PortRef endpoint);

}  // namespace weft::sm::sa
