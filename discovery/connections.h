#pragma once

#include <boost/container/flat_map.hpp>
#include <memory>
#include <set>
#include <unordered_map>

#include "discovery/controller.h"

namespace weft::discovery {

/// The open connections, each with its controller. When they reach the limit, the address that holds the most gives
/// one up to a newcomer, so one machine that hoards connections cannot keep the others out.
class Connections {
 public:
  explicit Connections(Surroundings& surroundings);

  void set_limit(size_t limit) { limit_ = limit; }
  void accept(std::shared_ptr<Link> link);

  /// `visit` may close controllers.
  void for_each(const std::function<void(Controller&)>& visit) const;
  void count(Stats& stats) const;

 private:
  bool make_room_for(const std::string& peer);
  void forget(uint16_t id, const std::string& peer);

  Surroundings& surroundings_;
  size_t limit_ = 0;
  uint16_t last_id_;
  boost::container::flat_map<uint16_t, std::shared_ptr<Controller>> controllers_;
  std::unordered_map<std::string, std::set<uint16_t>> by_peer_;
};

}  // namespace weft::discovery
