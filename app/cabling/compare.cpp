#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <unordered_map>

#include "app/cabling/cabling.h"
#include "app/query/names.h"
#include "app/words.h"
#include "fabric/topology_file.h"

namespace weft::app {
namespace {

/// Finds nodes by whole name or host name. Unlike at the prompt, the start of a name is not enough.
class NameIndex {
 public:
  explicit NameIndex(const Fabric& fabric) {
    for (NodeIndex index = 0; index < fabric.node_count(); ++index) {
      const std::string description = lower_case(fabric.node(index).description), name = lower_case(fabric.name(index));
      whole_[name].push_back(index);
      if (description != name) whole_[description].push_back(index);
      short_[std::string(short_name(description))].push_back(index);
    }
  }

  std::vector<NodeIndex> find(const std::string& name, bool whole_only) const {
    if (name.empty()) return {};
    if (const auto found = whole_.find(lower_case(name)); found != whole_.end()) return found->second;
    const auto found = short_.find(lower_case(name));
    return whole_only || found == short_.end() ? std::vector<NodeIndex>() : found->second;
  }

 private:
  std::unordered_map<std::string, std::vector<NodeIndex>> whole_, short_;
};

/// For each node of `saved`, its counterpart in `actual`, by GUID or by a name that no other node has.
std::vector<NodeIndex> match_nodes(const Fabric& saved, const Fabric& actual, bool names_first) {
  const NameIndex names(actual);
  std::vector<NodeIndex> match(saved.node_count(), kNoNode);
  std::vector<bool> taken(actual.node_count());
  for (const bool by_name : {names_first, !names_first}) {
    for (NodeIndex index = 0; index < saved.node_count(); ++index) {
      if (match[index] != kNoNode) continue;
      const auto found =
          by_name ? names.find(saved.name(index), true) : std::vector{actual.find_node(saved.node(index).guid)};
      if (found.size() != 1 || found[0] == kNoNode || taken[found[0]]) continue;
      match[index] = found[0];
      taken[found[0]] = true;
    }
  }
  return match;
}

std::vector<PlannedCable> cables_of(const Fabric& saved, const std::vector<NodeIndex>& match) {
  const auto end = [&](PortRef port) {
    return PlannedEnd{saved.name(port.node), saved.node(port.node).guid, port.port, match[port.node]};
  };
  std::vector<PlannedCable> cables;
  for (const Link& link : saved.links()) {
    if (!saved.node(link.b.node).is_aggregation_node()) cables.push_back({end(link.a), end(link.b)});
  }
  return cables;
}

/// The name comes first, so that a plan outlives a replaced switch.
void match_planned_end(PlannedEnd& end, const Fabric& actual, const NameIndex& names) {
  const std::vector<NodeIndex> named = names.find(end.name, false);
  const PortRef by_port_guid = end.guid == Guid{} ? PortRef{} : actual.find_port(end.guid);
  end.node = named.size() == 1 ? named[0] : by_port_guid ? by_port_guid.node : actual.find_node(end.guid);
  if (named.size() > 1 && end.guid == Guid{}) {
    throw Error(fmt::format("'{}' fits {} nodes, such as '{}'. Give the whole name, or a GUID.", end.name, named.size(),
                            actual.name(named[0])));
  }
  if (raw(end.port) != 0 || end.node == kNoNode) return;
  end.port = by_port_guid.node == end.node ? by_port_guid.port : PortNumber{0};
  if (raw(end.port) == 0 && actual.node(end.node).port_count() == 1) end.port = PortNumber{1};
  if (raw(end.port) == 0) throw Error(fmt::format("'{}' has several ports. Say which one.", actual.name(end.node)));
}

/// Matches a table's nodes, and drops the cables that it lists from both ends.
void match_cable_table(std::vector<PlannedCable>& cables, const Fabric& actual, const std::string& file) {
  const NameIndex names(actual);
  const auto identity = [](const PlannedEnd& end) {
    const std::string node =
        end.node != kNoNode ? std::to_string(end.node) : lower_case(end.name) + to_string(end.guid);
    return fmt::format("{}:{}", node, raw(end.port));
  };
  std::unordered_map<std::string, std::pair<std::string, size_t>> peers;
  std::vector<PlannedCable> kept;
  for (PlannedCable& cable : cables) {
    bool repeated = false;
    try {
      match_planned_end(cable.a, actual, names);
      match_planned_end(cable.b, actual, names);
      for (const auto& [near, far] : {std::pair(&cable.a, &cable.b), std::pair(&cable.b, &cable.a)}) {
        const auto [earlier, fresh] = peers.try_emplace(identity(*near), identity(*far), cable.line);
        repeated = !fresh && earlier->second.first == identity(*far);
        if (fresh || repeated || raw(near->port) == 0) continue;
        throw Error(fmt::format("{}:{} already has another cable on line {}. Correct one of them.", near->name,
                                raw(near->port), earlier->second.second));
      }
      if (identity(cable.a) == identity(cable.b)) throw Error("both ends are the same port. Correct one of them.");
    } catch (const Error& error) {
      throw Error(fmt::format("{}:{}: {}", file, cable.line, error.what()));
    }
    if (!repeated) kept.push_back(std::move(cable));
  }
  cables = std::move(kept);
}

class CablingComparison {
 public:
  CablingComparison(const std::vector<PlannedCable>& plan, const Fabric& actual) : actual_(actual) {
    std::vector<const PlannedCable*> wrong;
    for (const PlannedCable& cable : plan) {
      if (inside_a_switch(ref(cable.a)) || inside_a_switch(ref(cable.b))) continue;
      planned_peer_[ref(cable.a)] = ref(cable.b);
      planned_peer_[ref(cable.b)] = ref(cable.a);
      ref(cable.b) && peer(ref(cable.a)) == ref(cable.b) ? account_for(ref(cable.a)) : wrong.push_back(&cable);
    }
    result_["correct"] = accounted_.size() / 2;
    for (const PlannedCable* cable : wrong) {
      if (!report_swap(cable->a, cable->b) && !report_swap(cable->b, cable->a)) report_missing(*cable);
    }
    for (const Link& link : actual.links()) {
      if (accounted_.contains(link.a) || inside_a_switch(link.b)) continue;
      result_["extra"].push_back({{"a", port_json(actual, link.a)}, {"b", port_json(actual, link.b)}});
    }
  }

  Json take() { return std::move(result_); }

 private:
  static PortRef ref(const PlannedEnd& end) { return end.node == kNoNode ? PortRef{} : PortRef{end.node, end.port}; }
  bool inside_a_switch(PortRef port) const { return port && actual_.node(port.node).is_aggregation_node(); }

  PortRef peer(PortRef port) const {
    return port && raw(port.port) <= actual_.node(port.node).port_count() ? actual_.port(port).peer : PortRef{};
  }

  void account_for(PortRef port) { accounted_.insert({port, peer(port)}); }

  Json end_json(const PlannedEnd& end) const {
    if (end.node != kNoNode) return port_json(actual_, ref(end));
    return {{"node", end.name.empty() ? to_string(end.guid) : end.name},
            {"guid", end.guid == Guid{} ? Json() : Json(to_string(end.guid))},
            {"port", raw(end.port)}};
  }

  static std::string absence(const PlannedEnd& end) {
    return fmt::format("{} is not in the fabric", end.name.empty() ? to_string(end.guid) : end.name);
  }

  /// Reports the cable in `near`, if it has one, as the one that should lead to `far`.
  bool report_swap(const PlannedEnd& near, const PlannedEnd& far) {
    const PortRef here = ref(near), found = peer(here);
    if (!found || accounted_.contains(here)) return false;
    account_for(here);
    std::string remedy = far.node == kNoNode
                             ? absence(far)
                             : fmt::format("move it from {} to {}", actual_.name(found), actual_.name(ref(far)));
    if (const auto other = planned_peer_.find(found);
        other != planned_peer_.end() && ref(far) && peer(other->second) == ref(far)) {
      // Either pair of ends will do. Two ports of one node are the likelier mistake, and both cables name the same
      // pair.
      const auto effort = [](PortRef a, PortRef b) {
        return std::tuple(a.node != b.node, std::min(a, b), std::max(a, b));
      };
      const auto [apart, first, second] = std::min(effort(found, ref(far)), effort(here, other->second));
      remedy = fmt::format("exchange {} and {}", actual_.name(first), actual_.name(second));
    }
    result_["swapped"].push_back({{"at", end_json(near)},
                                  {"expected", end_json(far)},
                                  {"found", port_json(actual_, found)},
                                  {"remedy", remedy}});
    return true;
  }

  void report_missing(const PlannedCable& cable) {
    Json note;
    for (const PlannedEnd* end : {&cable.a, &cable.b}) {
      if (end->node == kNoNode) {
        note = absence(*end);
      } else if (const int ports = actual_.node(end->node).port_count(); raw(end->port) > ports) {
        note = fmt::format("{} has only {}", actual_.name(end->node), counted(ports, "port"));
      }
    }
    result_["missing"].push_back({{"a", end_json(cable.a)}, {"b", end_json(cable.b)}, {"note", note}});
  }

  const Fabric& actual_;
  std::map<PortRef, PortRef> planned_peer_;
  std::set<PortRef> accounted_;
  Json result_{{"missing", Json::array()}, {"extra", Json::array()}, {"swapped", Json::array()}};
};

void diff_node(const Fabric& before, NodeIndex old_index, const Fabric& after, const std::vector<NodeIndex>& match,
               Json& changes) {
  const NodeIndex index = match[old_index];
  const Node &was = before.node(old_index), &now = after.node(index);
  const auto note = [&](const char* what, PortNumber port, const Json& from, const Json& to) {
    if (from != to)
      changes.push_back(
          {{"what", what}, {"at", port_json(after, PortRef{index, port})}, {"before", from}, {"after", to}});
  };
  note("name", {}, was.description, now.description);
  note("guid", {}, to_string(was.guid), to_string(now.guid));
  for (size_t number = 0; number < std::min(was.ports.size(), now.ports.size()); ++number) {
    const Port &old_port = was.ports[number], &port = now.ports[number];
    if (old_port.lid != kNoLid && port.lid != kNoLid) note("lid", port.number, raw(old_port.lid), raw(port.lid));
    const bool same_cable = old_port.peer && port.peer == PortRef{match[old_port.peer.node], old_port.peer.port};
    if (same_cable && PortRef{index, port.number} < port.peer && old_port.rate.known() && port.rate.known() &&
        old_port.rate != port.rate) {
      note("rate", port.number, to_string(old_port.rate), to_string(port.rate));
    }
  }
}

}  // namespace

std::vector<PlannedCable> read_cabling_plan(const std::filesystem::path& file, const Fabric& actual) {
  const std::string text = read_text_file(file, kMostTopologyBytes);
  if (auto cables = parse_cable_table(text, file)) {
    if (cables->empty())
      throw Error(fmt::format("{} has headings but no cables. Add a row for each cable.", file.string()));
    match_cable_table(*cables, actual, file);
    return std::move(*cables);
  }
  try {
    const Fabric saved = parse_topology(text, file.string());
    return cables_of(saved, match_nodes(saved, actual, true));
  } catch (const Error& error) {
    throw Error(fmt::format(
        "{}\nIf it is a table of cables, head its columns from_node, from_port, to_node and to_port.", error.what()));
  }
}

Json compare_cabling(const std::vector<PlannedCable>& plan, const Fabric& actual) {
  return CablingComparison(plan, actual).take();
}

Json diff_fabrics(const Fabric& before, const Fabric& after) {
  const std::vector<NodeIndex> match = match_nodes(before, after, false);
  Json cables = compare_cabling(cables_of(before, match), after);
  Json result{{"links_removed", cables["missing"]}, {"links_added", cables["extra"]}, {"links_moved", Json::array()},
              {"nodes_removed", Json::array()},     {"nodes_added", Json::array()},   {"changed", Json::array()}};
  for (Json& link : result["links_removed"]) link.erase("note");
  for (const Json& link : cables["swapped"]) {
    result["links_moved"].push_back(
        {{"at", link.at("at")}, {"before", link.at("expected")}, {"after", link.at("found")}});
  }
  const auto node_entry = [](const Fabric& fabric, NodeIndex index) {
    return Json{{"name", fabric.name(index)},
                {"guid", to_string(fabric.node(index).guid)},
                {"kind", to_string(fabric.node(index).kind)}};
  };
  for (NodeIndex index = 0; index < before.node_count(); ++index) {
    match[index] == kNoNode ? result["nodes_removed"].push_back(node_entry(before, index))
                            : diff_node(before, index, after, match, result["changed"]);
  }
  const std::set<NodeIndex> known(match.begin(), match.end());
  for (NodeIndex index = 0; index < after.node_count(); ++index) {
    if (!known.contains(index)) result["nodes_added"].push_back(node_entry(after, index));
  }
  return result;
}

}  // namespace weft::app
