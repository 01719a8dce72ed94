// The output of iblinkinfo, a heading for each node and a line for each port:
//
//   Switch: 0x0002c90300b00010 leaf01:
//              7    1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>       4    1[  ] "gpu01 mlx5_0" ( )
//   CA: gpu01 mlx5_0:
//         0x0002c90300a00011      4    1[  ] ==( 4X 25.78125 Gbps Active/  LinkUp)==>       7    1[  ] "leaf01" ( )
//
// A far end has no GUID there, so a cable is made of the two lines that describe each other. With -l there are no
// headings, and each line has both GUIDs and both descriptions. Neither form has an adapter's node GUID.

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_map>

#include "base/lines.h"
#include "fabric/topology_parts.h"

namespace weft::topology {
namespace {

struct LinkInfoEnd {
  std::optional<Guid> guid;
  uint64_t lid = 0;
  uint64_t port = 0;
  std::string_view description;

  /// Without blanks, which a copy may have changed in headings and not in quotes.
  auto identity() const {
    std::string letters;
    for (Scanner scanner(description); !scanner.rest().empty(); scanner = Scanner(scanner.rest().substr(1)))
      letters += scanner.rest()[0];
    return std::tuple(lid, port, letters);
  }
};

struct LinkInfoNode {
  size_t line = 0;
  std::optional<NodeKind> kind;  ///< Only headings tell it.
  std::optional<Guid> guid;
  std::string_view description;
  uint64_t lowest_port = UINT64_MAX, highest_port = 0;
  NodeIndex index = kNoNode;

  NodeKind likely_kind() const {
    constexpr uint64_t kMostAdapterPorts = 4;
    const bool is_switch =
        lowest_port != highest_port || highest_port > kMostAdapterPorts || description.starts_with("MF0;");
    return kind.value_or(is_switch ? NodeKind::Switch : NodeKind::Adapter);
  }
};

struct LinkInfoLine {
  size_t line = 0;
  LinkInfoNode* node = nullptr;
  LinkInfoEnd near;
  std::optional<LinkInfoEnd> far;
  LinkRate rate;
};

/// `[GUID] LID PORT[EXT]`, with a description in quotes before or after the numbers.
std::optional<LinkInfoEnd> scan_link_info_end(std::string_view text) {
  LinkInfoEnd end;
  const size_t open = text.find('"'), close = text.rfind('"');
  if (open != close) end.description = trimmed(text.substr(open + 1, close - open - 1));
  const bool named_first = open != close && open < text.find('[');
  Scanner scanner(text), third(text.substr(0, text.find('[')));
  third.word();
  third.word();
  if (named_first || third.number()) {
    end.guid = parse_guid(scanner.word());
    if (!end.guid) return std::nullopt;
  }
  if (named_first) scanner = Scanner(text.substr(close + 1));
  const auto lid = scanner.number();
  const auto port = lid ? scanner.number() : std::nullopt;
  if (!port || !scanner.take("[")) return std::nullopt;
  end.lid = *lid;
  end.port = *port;
  return end;
}

/// "4X 25.78125 Gbps Active/ LinkUp"
LinkRate scan_link_info_rate(std::string_view text) {
  Scanner scanner(text);
  const auto width = scanner.number();
  if (!width || !scanner.take("x")) return {};
  const LinkSpeed speed = speed_of_lane(scanner.word());
  return rate_of(*width, scanner.take("Gbps") && scanner.take("(FDR10)") ? LinkSpeed::Fdr10 : speed);
}

class LinkInfoReader {
 public:
  explicit LinkInfoReader(std::string_view file) : assembly_(file) {}

  void read(size_t line, std::string_view text) {
    if (read_heading(line, text)) return;
    const size_t open = text.find("==(");
    if (open == std::string_view::npos && heading_ != nullptr && scan_link_info_end(text)) fail_incomplete(line);
    if (open == std::string_view::npos || Scanner(text).take("#")) return;
    // A host chooses its name, so the mark may also be in a file of another form. No line of those begins with a digit.
    if (nodes_.empty() && !Scanner(text).number()) return;
    const size_t arrow = text.find("==>", open);
    const auto near = scan_link_info_end(text.substr(0, open));
    if (!near || arrow == std::string_view::npos) fail_incomplete(line);
    const std::string_view beyond = text.substr(arrow + 3);
    const auto far = scan_link_info_end(beyond);
    if (std::ranges::count(beyond, '"') < 2) fail_incomplete(line);
    LinkInfoLine& port = lines_.emplace_back(
        LinkInfoLine{line, nullptr, *near, far, scan_link_info_rate(text.substr(open + 3, arrow - open - 3))});
    assembly_.check_port_count(line, lines_.size());
    const bool by_itself = near->guid && text.find('"') < open;
    if (!by_itself && heading_ == nullptr)
      assembly_.fail(line, "this port follows no Switch or CA line; is the file's start lost?");
    port.node = by_itself ? &node_of(line, *near) : heading_;
    port.near.description = port.node->description;
    if (!port.node->guid) port.node->guid = near->guid;
    if (!port.node->guid) fail_incomplete(line);
    count(*port.node, *near);
    if (far && far->guid) count(node_of(line, *far), *far);
  }

  std::optional<Fabric> finish() {
    if (lines_.empty()) return std::nullopt;
    for (LinkInfoNode& node : nodes_) {
      if (node.highest_port == 0) assembly_.fail(node.line, "no port follows this line; is the file cut short?");
      node.index = assembly_.add(node.line, node.likely_kind(), node.guid.value_or(Guid{}), node.highest_port);
      assembly_.node(node.index).description = printable(node.description);
    }
    for (const LinkInfoLine& port : lines_) {
      if (!port.far || port.far->guid) continue;
      const auto [entry, fresh] = by_ends_.try_emplace({port.near.identity(), port.far->identity()}, &port);
      if (fresh) continue;
      assembly_.fail(port.line, fmt::format("this cable looks like that on line {}; a file holds one topology, and a "
                                            "fabric without LIDs or names needs iblinkinfo -l",
                                            entry->second->line));
    }
    for (const LinkInfoLine& port : lines_) lay(port);
    return assembly_.finish({});
  }

 private:
  using Identity = decltype(LinkInfoEnd().identity());

  [[noreturn]] void fail_incomplete(size_t line) const {
    assembly_.fail(line, "this port's line is incomplete; save the output of iblinkinfo again");
  }

  /// "Switch: GUID NAME:", "CA: NAME:" or "Router: NAME:". Old versions have no colon after the first word. False if
  /// it is none of these.
  bool read_heading(size_t line, std::string_view text) {
    Scanner scanner(text);
    const auto kind = scanner.take("Switch")   ? std::optional(NodeKind::Switch)
                      : scanner.take("CA")     ? std::optional(NodeKind::Adapter)
                      : scanner.take("Router") ? std::optional(NodeKind::Router)
                                               : std::nullopt;
    if (!kind || (!scanner.take(":") && kind != NodeKind::Switch)) return false;
    LinkInfoNode node{.line = line, .kind = kind};
    if (kind == NodeKind::Switch) {
      node.guid = parse_guid(scanner.word());
      if (!node.guid) return false;
    }
    const std::string_view name = trimmed(scanner.rest());
    if (!name.ends_with(':')) return false;
    node.description = trimmed(name.substr(0, name.size() - 1));
    heading_ = &nodes_.emplace_back(node);
    assembly_.check_port_count(line, nodes_.size());
    return true;
  }

  LinkInfoNode& node_of(size_t line, const LinkInfoEnd& end) {
    LinkInfoNode*& node = by_guid_[end.guid.value_or(Guid{})];
    if (node == nullptr) node = &nodes_.emplace_back(LinkInfoNode{line, std::nullopt, end.guid, end.description});
    return *node;
  }

  static void count(LinkInfoNode& node, const LinkInfoEnd& end) {
    node.lowest_port = std::min(node.lowest_port, end.port);
    node.highest_port = std::max(node.highest_port, end.port);
  }

  PortRef place(size_t line, const LinkInfoNode& node, const LinkInfoEnd& end) {
    const PortRef ref = assembly_.port(line, node.index, end.port);
    assembly_.address(line, ref, end.guid.value_or(node.guid.value_or(Guid{})), end.lid);
    return ref;
  }

  void lay(const LinkInfoLine& port) {
    const PortRef near = place(port.line, *port.node, port.near);
    if (!port.far) return;
    const LinkInfoEnd& far = *port.far;
    if (far.guid) return assembly_.cable(port.line, near, place(port.line, node_of(port.line, far), far), port.rate);
    const auto other = by_ends_.find({far.identity(), port.near.identity()});
    if (other == by_ends_.end()) {
      assembly_.fail(port.line, fmt::format("this cable leads to port {} of \"{}\", which has no line that leads back; "
                                            "save all the output of iblinkinfo, with no option or with -l",
                                            far.port, printable(far.description)));
    }
    const NodeIndex index = other->second->node->index;
    assembly_.node(index).description = printable(far.description);
    assembly_.cable(port.line, near, assembly_.port(port.line, index, far.port), port.rate);
  }

  Assembly assembly_;
  std::deque<LinkInfoNode> nodes_;
  std::deque<LinkInfoLine> lines_;
  LinkInfoNode* heading_ = nullptr;
  std::unordered_map<Guid, LinkInfoNode*> by_guid_;
  std::map<std::pair<Identity, Identity>, const LinkInfoLine*> by_ends_;
};

}  // namespace

std::optional<Fabric> parse_link_info(std::string_view text, std::string_view file) {
  if (text.find(")==>") == std::string_view::npos) return std::nullopt;
  LinkInfoReader reader(file);
  for_each_line(text, [&](size_t number, std::string_view line) { reader.read(number, line); });
  return reader.finish();
}

}  // namespace weft::topology
