#pragma once

#include <functional>

#include "sm/sa/components.h"
#include "sm/sa/exchange.h"
#include "sm/sa/subnet.h"

namespace weft::sm::sa {

/// Every record that is searched for starts with a LID, which fits any of a port's LIDs and so is not compared as bits.
constexpr uint64_t kLidComponent = 1;

/// Gathers the records that fit a query, from the endpoints that its requester may see.
class RecordSearch {
 public:
  RecordSearch(const Subnet& subnet, const Query& query, Layout layout)
      : pattern(layout, query.components(), query.payload), subnet_(subnet), query_(query) {
    if (query.has(kLidComponent)) narrow_to(subnet.fabric.find_lid(Lid{query.record<Be16>().value()}));
  }

  void narrow_to(PortRef endpoint) { only_ = only_ && *only_ != endpoint ? PortRef{} : endpoint; }

  bool covers(PortRef endpoint) const {
    return (!only_ || *only_ == endpoint) && subnet_.lid(endpoint) != kNoLid &&
           subnet_.may_see(query_.requester, endpoint);
  }

  /// Calls `visit` with each endpoint and its LID.
  void each_endpoint(const std::function<void(PortRef, Be16)>& visit) const {
    const auto all = std::span(subnet_.fabric.endpoints());
    for (const PortRef endpoint : only_ ? std::span(&*only_, *only_ ? 1 : 0) : all) {
      if (!answer.open_for(query_)) return;
      if (covers(endpoint)) visit(endpoint, raw(subnet_.lid(endpoint)));
    }
  }

  void each_switch(const std::function<void(NodeIndex, Be16)>& visit) const {
    each_endpoint([&](PortRef endpoint, Be16 lid) {
      if (subnet_.fabric.is_switch(endpoint.node)) visit(endpoint.node, lid);
    });
  }

  /// The same for each port that goes by an endpoint's LID: all those of a switch.
  void each_port(const std::function<void(PortRef, Be16)>& visit) const {
    each_endpoint([&](PortRef endpoint, Be16 lid) {
      if (!subnet_.fabric.is_switch(endpoint.node)) return visit(endpoint, lid);
      for (const Port& port : subnet_.fabric.node(endpoint.node).ports) visit({endpoint.node, port.number}, lid);
    });
  }

  bool offer(std::span<const uint8_t> record) {
    if (!pattern.fits(record)) return false;
    answer.add(record);
    return true;
  }

  Pattern pattern;
  Answer answer;

 private:
  const Subnet& subnet_;
  const Query& query_;
  std::optional<PortRef> only_;
};

}  // namespace weft::sm::sa
