#include "routing/proof/entry_set.h"

#include <array>
#include <cstring>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace weft::routing::proof {
namespace {

/// A repair compares millions of blocks, so sixteen entries are taken at once.
using Sixteen = uint8_t __attribute__((vector_size(16)));

Sixteen sixteen_at(const uint8_t* entries) {
  Sixteen run;
  std::memcpy(&run, entries, sizeof run);
  return run;
}

/// A bit for each entry of a block that equals its counterpart in `other(first)`.
template <class Other>
uint64_t equal_entries(const uint8_t* block, Other other) {
  uint64_t bits = 0;
  for (int first = 0; first < kLidsPerBlock; first += 16) {
    const auto equal = sixteen_at(block + first) == other(first);
#ifdef __SSE2__
    bits |= static_cast<uint64_t>(_mm_movemask_epi8(std::bit_cast<__m128i>(equal))) << first;
#else
    for (int i = 0; i < 16; ++i) bits |= static_cast<uint64_t>(equal[i] & 1) << (first + i);
#endif
  }
  return bits;
}

}  // namespace

uint64_t differing_entries(const uint8_t* a, const uint8_t* b) {
  return a == b ? 0 : ~equal_entries(a, [b](int first) { return sixteen_at(b + first); });
}

uint64_t entries_naming(const uint8_t* block, uint8_t port) {
  return equal_entries(block, [ports = Sixteen{} + port](int) { return ports; });
}

EntrySet EntrySet::differing(const TableView& a, const TableView& b) {
  EntrySet set(a.blocks());
  for (NodeIndex at = 0; at < a.count(); ++at) {
    if (a.rows()[at] == b.rows()[at]) continue;
    const auto compare = [&](size_t block) {
      if (block >= set.blocks() || (!set.parts_[block].empty() && set.parts_[block].back().at == at)) return;
      set.add(at, block, differing_entries(a.block(at, block), b.block(at, block)));
    };
    if (a.rows()[at]->base() != b.rows()[at]->base()) {
      for (size_t block = 0; block < set.blocks(); ++block) compare(block);
      continue;
    }
    for (const TableView* tables : {&a, &b}) {
      for (const Lft::Patch& patch : tables->rows()[at]->patches()) compare(patch.block);
    }
  }
  return set;
}

void EntrySet::add_row(NodeIndex at) {
  for (size_t block = 0; block < blocks(); ++block) add(at, block, UINT64_MAX);
}

void EntrySet::add_using(const TableView& tables, NodeIndex at, const PortSet& ports) {
  if (ports.count() == 1) {
    // One lost cable is the usual case, and comparing whole blocks with its port is several times as fast.
    uint8_t port = 0;
    while (!ports[port]) ++port;
    for (size_t block = 0; block < blocks(); ++block) add(at, block, entries_naming(tables.block(at, block), port));
    return;
  }
  std::array<uint8_t, 256> wanted{};
  for (size_t port = 0; port < wanted.size(); ++port) wanted[port] = ports[port] ? 1 : 0;
  for (size_t block = 0; block < blocks(); ++block) {
    const uint8_t* entries = tables.block(at, block);
    uint64_t lids = 0;
    for (int i = kLidsPerBlock - 1; i >= 0; --i) lids = 2 * lids + wanted[entries[i]];
    add(at, block, lids);
  }
}

bool EntrySet::empty() const {
  for (size_t block = 0; block < blocks(); ++block) {
    if (lids_in(block) != 0) return false;
  }
  return true;
}

size_t EntrySet::size() const {
  size_t count = 0;
  for (const std::vector<Part>& parts : parts_) {
    for (const Part& part : parts) count += std::popcount(part.lids);
  }
  return count;
}

uint64_t EntrySet::lids_in(size_t block) const {
  uint64_t any = 0;
  for (const Part& part : parts_[block]) any |= part.lids;
  return any;
}

std::vector<Lid> EntrySet::lids() const {
  std::vector<Lid> found;
  for (size_t block = 0; block < blocks(); ++block) {
    for_each_lid(block, lids_in(block), [&](size_t lid) { found.push_back(static_cast<Lid>(lid)); });
  }
  return found;
}

void EntrySet::find_switches(size_t lid, std::vector<NodeIndex>& found) const {
  const std::vector<Part>& parts = parts_[lid / kLidsPerBlock];
  found.resize(parts.size());
  size_t count = 0;
  for (const Part& part : parts) {
    found[count] = part.at;
    count += part.lids >> lid % kLidsPerBlock & 1;
  }
  found.resize(count);
}

}  // namespace weft::routing::proof
