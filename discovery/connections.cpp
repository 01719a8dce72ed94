#include "discovery/connections.h"

#include <fmt/format.h>

#include <random>

namespace weft::discovery {

// Linux takes a master and a standby that share an NQN for one subsystem, and refuses an ID that both give it.
Connections::Connections(Surroundings& surroundings) : surroundings_(surroundings), last_id_(std::random_device()()) {}

void Connections::accept(std::shared_ptr<Link> link) {
  const std::string peer = link->peer.host;
  if (controllers_.size() >= limit_) {
    ++surroundings_.stats.connections_refused;
    surroundings_.loop.warn("limit", fmt::format("all {} connections are in use as {} arrives; see max_connections "
                                                 "and the limit on open files",
                                                 limit_, peer));
    if (!make_room_for(peer)) return link->shut();
  }
  // IDs go round, so that a host which reconnects does not get one that it still believes to be in use.
  do {
    last_id_ = last_id_ % kMostConnections + 1;
  } while (controllers_.contains(last_id_));
  const uint16_t id = last_id_;
  const auto controller = std::make_shared<Controller>(surroundings_, id, link, [this, id, peer] { forget(id, peer); });
  controllers_[id] = controller;
  by_peer_[peer].insert(id);
  ++surroundings_.stats.connections_accepted;
  link->start(*controller);
}

bool Connections::make_room_for(const std::string& peer) {
  const auto held = [](const auto& of_peer) { return of_peer.second.size(); };
  const auto greediest = std::ranges::max_element(by_peer_, {}, held), own = by_peer_.find(peer);
  if (greediest == by_peer_.end() || held(*greediest) <= (own == by_peer_.end() ? 0 : held(*own)) + 1) return false;
  const std::set<uint16_t>& ids = greediest->second;
  const auto idle = std::ranges::find_if(ids, [this](uint16_t id) { return !controllers_.at(id)->persistent(); });
  controllers_.at(idle == ids.end() ? *ids.rbegin() : *idle)->close();
  return true;
}

void Connections::forget(uint16_t id, const std::string& peer) {
  // The controller is among our callers, so it must live until they have returned.
  surroundings_.loop.post([closed = std::move(controllers_.at(id))] {});
  controllers_.erase(id);
  by_peer_[peer].erase(id);
  if (by_peer_[peer].empty()) by_peer_.erase(peer);
}

void Connections::for_each(const std::function<void(Controller&)>& visit) const {
  std::vector<Controller*> all;
  all.reserve(controllers_.size());
  for (const auto& [id, controller] : controllers_) all.push_back(controller.get());
  for (Controller* controller : all) visit(*controller);
}

void Connections::count(Stats& stats) const {
  stats.connection_limit = limit_;
  stats.tcp_connections = stats.rdma_connections = stats.persistent_connections = 0;
  for (const auto& [id, controller] : controllers_) {
    ++(controller->link().local.transport == Transport::Tcp ? stats.tcp_connections : stats.rdma_connections);
    if (controller->persistent()) ++stats.persistent_connections;
  }
}

}  // namespace weft::discovery
