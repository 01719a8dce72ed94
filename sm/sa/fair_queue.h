#pragma once

#include <deque>
#include <list>
#include <map>
#include <optional>
#include <set>

#include "sm/sa/exchange.h"

namespace weft::sm::sa {

/// Requests waiting, by port. Ports take turns. One port may fill the whole queue, and is the one that loses its
/// oldest request when another needs the room.
class FairQueue {
 public:
  explicit FairQueue(size_t capacity) : capacity_(capacity) {}

  /// Returns the request that had to go, if the queue was full.
  std::optional<Query> push(Lid port, Query query) {
    std::list<Query>& own = by_port_[port];
    if (own.empty()) turns_.push_back(port);
    by_length_.erase({own.size(), port});
    own.push_back(std::move(query));
    by_length_.emplace(own.size(), port);
    if (++size_ <= capacity_) return std::nullopt;
    const auto [length, longest] = *by_length_.rbegin();
    if (length == 1) std::erase(turns_, longest);
    return take(longest);
  }

  std::optional<Query> pop() {
    if (turns_.empty()) return std::nullopt;
    const Lid port = turns_.front();
    turns_.pop_front();
    Query query = take(port);
    if (by_port_.contains(port)) turns_.push_back(port);
    return query;
  }

  size_t size() const { return size_; }

 private:
  Query take(Lid port) {
    std::list<Query>& own = by_port_.at(port);
    Query query = std::move(own.front());
    by_length_.erase({own.size(), port});
    own.pop_front();
    --size_;
    if (own.empty()) {
      by_port_.erase(port);
    } else {
      by_length_.emplace(own.size(), port);
    }
    return query;
  }

  size_t capacity_;
  size_t size_ = 0;
  std::map<Lid, std::list<Query>> by_port_;
  std::set<std::pair<size_t, Lid>> by_length_;
  std::deque<Lid> turns_;
};

}  // namespace weft::sm::sa
