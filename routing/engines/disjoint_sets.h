#pragma once

#include <boost/pending/disjoint_sets.hpp>
#include <cstdint>

namespace weft::routing::engine {

/// Sets of the numbers below `size`, each alone at first.
class DisjointSets {
 public:
  explicit DisjointSets(size_t size) : sets_(size) {}

  uint32_t find(uint32_t member) { return static_cast<uint32_t>(sets_.find_set(size_t{member})); }
  /// False if they were in one set already.
  bool join(uint32_t a, uint32_t b) {
    if (find(a) == find(b)) return false;
    sets_.union_set(size_t{a}, size_t{b});
    return true;
  }

 private:
  boost::disjoint_sets_with_storage<> sets_;
};

}  // namespace weft::routing::engine
