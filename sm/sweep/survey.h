#pragma once

// The observed state of the subnet: what each node last said, how it is cabled, and the directed path to it.
// Only a Sweep changes the cabling. Everything else reads a frozen Fabric made from it.

#include <boost/unordered/unordered_flat_map.hpp>
#include <map>
#include <memory>
#include <set>
#include <unordered_map>
#include <vector>

#include "fabric/tables.h"
#include "mad/port_info.h"
#include "mad/transactor.h"
#include "sm/model/snapshot.h"

namespace weft::sm {

struct SurveyedNode;

struct SurveyedPort {
  SurveyedNode* peer = nullptr;
  PortNumber peer_port{};
  uint8_t doubt = 0;           ///< Directed paths avoid a cable that requests have been lost on.
  bool refuses_state = false;  ///< It will not change state, so the Writer has it planned around.
  bool owes_reregistration = false;
  mad::Fdr10 fdr10;  ///< As the vendor's attribute last said.
  Lid assigned_lid = kNoLid;
  uint8_t assigned_lmc = 0;
  uint32_t probed_in = 0;  ///< The sweep that last saw who is at the far end.
  uint64_t m_key = 0;      ///< What an endpoint is believed to hold.
  uint64_t settled = 0;    ///< See PortWriter.
};

struct SurveyedNode {
  Node model;  ///< Its ports' `peer`s are not kept up.
  std::vector<SurveyedPort> ports;
  bool described = false;
  bool plain_port_info = false;  ///< It refuses mad::kExtendedSpeedsModifier.
  bool no_vendor_port_info = false;
  bool ignores_sets = false;  ///< It answers Gets but not Sets, so the Writer has it planned around.

  // Switches only.
  mad::DirectedPath path;
  PortNumber entry{};    ///< Where `path` comes in.
  bool stalled = false;  ///< It has left a sweep's last requests unanswered, and may be about to count as silent.
  bool switch_info_known = false;
  bool table_known = false;
  bool too_small = false;  ///< Its table cannot hold the LIDs in use, so it is kept out.
  /// Until it had a table, another manager's discovery may have cleared its PortStateChange. So this many light
  /// sweeps read its Down ports as well.
  uint8_t unwatched_sweeps = 0;
  uint16_t table_top = 0;
  TableRow table;  ///< Null while it forwards nothing. Entries above table_top are held as kNoRoute.
  /// Blocks that were sent and neither acknowledged nor read back since. The switch holds either these or `table`'s.
  std::vector<Lft::Patch> blocks_in_doubt;
  /// Rises each time that no plan is safe beside a silent switch's table. Each step includes the ones before it.
  enum class Precaution : uint8_t {
    None,
    Bypass,       ///< No traffic passes through the switch that has another way.
    ShunEntries,  ///< No route may need an entry that is in doubt.
    HoldCables,   ///< No cable between switches becomes Active.
  } precaution{};
  /// A precaution holds only while the switch is silent.
  bool needs(Precaution step) const { return precaution >= step && !writable(); }
  /// Takes the next step. False if `utmost` has been reached already.
  bool raise_precaution(Precaution utmost) {
    if (precaution >= utmost) return false;
    precaution = static_cast<Precaution>(raw(precaution) + 1);
    return true;
  }

  NodeIndex index = kNoNode;  ///< In the Fabric frozen last.
  bool edited = true;         ///< Its attributes have changed since Survey::take_edited() last gave it.
  uint64_t at_rest = 0;       ///< See PortWriter. Whatever changes a port's PortInfo or LID makes it 0.

  Guid guid() const { return model.guid; }
  bool is_switch() const { return model.is_switch(); }
  bool writable() const { return model.answering && !ignores_sets; }
  /// Whether a table's entry names a port that has a cable.
  bool leads_on(uint8_t entry) const { return entry < ports.size() && ports[entry].peer != nullptr; }
  SurveyedPort& port(PortNumber number) { return ports[raw(number)]; }
  const SurveyedPort& port(PortNumber number) const { return ports[raw(number)]; }
  /// The port whose LID, M_Key and capabilities stand for this one.
  PortNumber endpoint_of(PortNumber number) const { return is_switch() ? PortNumber{0} : number; }
  bool info_known(PortNumber number) const { return attributes().ports[raw(number)].info_known; }
  const mad::Attribute& info(PortNumber number) const { return attributes().ports[raw(number)].info; }
  uint32_t port_info_modifier(PortNumber number) const;

  const NodeAttributes& attributes() const { return *attributes_; }
  NodeAttributes& edit();
  void assign_lid(PortNumber number, Lid lid, uint8_t lmc);
  void end_doubt(uint16_t block);

 private:
  friend class Survey;
  bool is_frozen_as_it_is() const { return frozen_for_good_ && frozen_writable_ == writable(); }

  std::shared_ptr<NodeAttributes> attributes_;
  bool published_ = false;  // A snapshot shares attributes_, so a change must copy it first.
  // The Fabric frozen last has it as any view would show it now: in service, with its planned LIDs, and not edited.
  bool frozen_for_good_ = false;
  bool frozen_writable_ = false;
  uint32_t path_cost_ = 0;  // Within retrace().
};

struct Change {
  enum class Kind : uint8_t {
    LinkDown,
    LinkUp,
    LinkBounced,
    SwitchLost,
    SwitchFound,
    Rebooted,
    Silent,
    Answering,
    Drift
  };
  Kind kind{};
  PortKey near, far;  ///< `far` is for links; `near` is then the switch's end, if only one is.
  bool between_switches = false;
  std::string where;
};

/// Which LIDs a frozen Fabric shows.
enum class LidView : uint8_t {
  Found,    ///< Whatever the ports hold.
  Planned,  ///< What they are to hold.
  Applied,  ///< Those of the plan that they do hold.
  Running,  ///< As Planned, but only the switches and the cables between them that are in service already.
};

class Survey {
 public:
  /// By node GUID; shown in place of the nodes' own descriptions.
  void use_names(const std::map<Guid, std::string>& node_names);
  /// These switch ports' cables are left out of a frozen Fabric unless they are Active. True if that is news.
  bool keep_down(std::set<PortKey> ports);

  SurveyedNode* find(Guid guid) const;
  SurveyedNode* root() const { return root_; }
  PortKey own_port() const { return {root_ != nullptr ? root_->guid() : Guid{}, own_port_}; }
  /// Whether the local port leads anywhere. A switch's own port always does.
  bool connected() const;
  /// Switches first, each kind in GUID order.
  const std::vector<SurveyedNode*>& nodes();
  /// The endpoint that has this port GUID, or a zero key.
  PortKey find_port(Guid port_guid) const;
  /// The LIDs that switches hold as their manager's.
  std::set<Lid> named_managers();
  /// Whether every switch that is in service names this manager, and has a table that is known.
  bool routes_are_known(Lid manager);
  /// Rises with every change.
  uint64_t version() const { return version_; }
  void touch() { ++version_; }
  /// Rises with every change that may have broken a route: a lost cable between switches, or a changed table.
  uint64_t damage() const { return damage_; }
  void note_damage() { ++damage_; }
  /// Rises with every change that may bear on who has which LID. A cable between switches does not.
  uint64_t endpoints_version() const { return endpoints_version_; }
  void touch_endpoints() { ++endpoints_version_, touch(); }

  SurveyedNode& add(const mad::NodeIdentity& identity, const mad::Attribute& node_info);
  void set_root(SurveyedNode& node, PortNumber port);
  void set_port_guid(SurveyedNode& node, PortNumber port, Guid guid);
  void link(SurveyedNode& near, PortNumber near_port, SurveyedNode& far, PortNumber far_port);
  void unlink(SurveyedNode& node, PortNumber port);
  void record_port(SurveyedNode& node, PortNumber port, const mad::Attribute& info);
  void record_fdr10(SurveyedNode& node, PortNumber port, mad::Fdr10 fdr10);
  void record_description(SurveyedNode& node, const mad::Attribute& description);
  /// Forgets what a port loses when its link goes down.
  void forget_port_tables(SurveyedNode& node, PortNumber port);
  /// Forgets all that has been written to the node, or read from its tables.
  void forget_tables(SurveyedNode& node);
  void note(Change::Kind kind, const SurveyedNode& node, PortNumber port = {});

  /// Chooses every directed path anew, and drops the nodes that none leads to. Pointers to those become invalid.
  void retrace();
  /// The ports by which requests for a switch leave each node on their way, as far as the cables are still there.
  std::vector<std::pair<SurveyedNode*, PortNumber>> exits_to(const SurveyedNode& goal) const;
  /// Makes the next retrace() look for a way to the node other than the present one.
  void doubt_path_to(const SurveyedNode& node);
  std::optional<mad::DirectedPath> path_to(const SurveyedNode& node, PortNumber port) const;
  /// Addresses a port even if its node is silent. An adapter's port 0 means any that is cabled.
  bool reach(const SurveyedNode& node, PortNumber port, mad::Request& request) const;

  std::string name(const SurveyedNode& node) const;
  std::string name(PortKey port) const;

  /// Leaves out what is too little known to be used, and sets each node's `index`. While no index changes, the
  /// result shares its unchanged nodes with the last. In the Running view a loss changes no index, since the lost
  /// nodes stay as vacancies. See routing/model/vacancies.h.
  std::shared_ptr<const Fabric> freeze(LidView view);
  /// These three describe the Fabric frozen last.
  Tables tables();
  /// In these, an entry in doubt leads nowhere if it may do so, or if it is shunned.
  Tables tables_to_plan_on();
  void fill(Snapshot& snapshot);
  /// Brings one node's attributes up to date in a copy of a snapshot.
  void refill(Snapshot& snapshot, NodeIndex index) const;
  /// The nodes of that Fabric whose attributes have changed since the last call, with their neighbours. Sorted.
  std::vector<NodeIndex> take_edited();

  std::vector<Change> changes;  ///< Since they were last told. Not kept while `quiet`.
  bool quiet = true;
  std::set<PortKey> managers;                   ///< Other endpoints whose IsSM bit is set.
  std::set<PortKey> silent_neighbours;          ///< Ports with a link whose far end does not answer.
  std::map<PortKey, DuplicateGuid> duplicates;  ///< By the port that the refused device is cabled to.
  /// Switch ports whose PortInfo is refused, which count as Down. Each has the port that is cabled to it, if known.
  std::map<PortKey, PortKey> refused_ports;
  /// Adapters' ports that have just become Active. Until then they could send no trap about a new description.
  std::set<PortKey> names_in_doubt;
  bool overwritten = false;  ///< A switch that was read again has come to name another manager.
  uint32_t sweeps = 0;
  uint64_t switches_read = 0;  ///< How often a switch has been asked who its manager is.

 private:
  /// A node of the Fabric frozen last that has been dropped since.
  struct Vacancy {
    Guid guid{};
    bool is_switch = false;
    TableRow table;
  };

  using Replacements = std::vector<std::pair<NodeIndex, Node>>;

  void drop(SurveyedNode& node);
  void decode_port(SurveyedNode& node, PortNumber number);
  const std::string& description(const SurveyedNode& node) const;
  bool usable(const SurveyedNode& node, LidView view) const;
  bool can_carry(const SurveyedNode& near, PortNumber number, LidView view) const;
  Node frozen(SurveyedNode& node, LidView view) const;
  bool renumber(LidView view, std::vector<NodeIndex>& were);
  std::vector<Node> freeze_all(LidView view);
  std::vector<Node> carry_nodes_over(std::span<const NodeIndex> were, LidView view);
  bool keeps_indices_in_service(std::vector<SurveyedNode*>& suspects);
  std::vector<SurveyedNode*> nodes_to_freeze_again() const;
  Replacements freeze_again(std::vector<SurveyedNode*> suspects, LidView view,
                            const std::function<const Node&(NodeIndex)>& last) const;
  bool replace_changed_nodes(std::vector<SurveyedNode*> suspects, LidView view);

  std::map<Guid, std::string> node_names_;
  std::set<PortKey> kept_down_;
  bool cables_wait_ = false;  // Within freeze(): some switch needs that precaution.
  boost::unordered_flat_map<Guid, std::unique_ptr<SurveyedNode>, std::hash<Guid>> nodes_;
  std::unordered_map<Guid, PortKey> port_guids_;
  std::vector<SurveyedNode*> sorted_;
  std::shared_ptr<const Fabric> last_frozen_;
  std::map<NodeIndex, Vacancy> vacancies_;
  size_t sorted_count_ = 0;  // The rest of sorted_ is newer, and not in order yet.
  SurveyedNode* root_ = nullptr;
  PortNumber own_port_{};
  uint64_t version_ = 0;
  uint64_t damage_ = 0;
  uint64_t endpoints_version_ = 0;
  bool adapters_in_doubt_ = false;  // Since the last retrace(), one has been found or has lost a cable.
  uint64_t incarnations_ = 0;
};

}  // namespace weft::sm
