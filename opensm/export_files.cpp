#include <fmt/format.h>

#include <algorithm>

#include "base/asio_loop.h"
#include "base/quantities.h"
#include "config/config.h"
#include "opensm/export_policy.h"
#include "opensm/migration.h"
#include "routing/engines/engine.h"
#include "sm/intent/intent_store.h"
#include "sm/intent/tenant_book.h"
#include "sm/store/lid_record.h"
#include "sm/sweep/keyring.h"

namespace weft::opensm {
namespace {

/// OpenSM tries them in turn. These all avoid credit loops, which its last resort, minhop, does not.
constexpr std::string_view kSoundOpensmEngines = "ftree,updn,nue";

class OpensmExporter {
 public:
  OpensmExporter(const config::Config& config, const sm::LedgerContents& contents, const Fabric& fabric,
                 std::filesystem::path folder)
      : config_(config),
        fabric_(fabric),
        folder_(std::move(folder)),
        settings_(load(contents)),
        ports_(contents, fabric, settings_) {}

  ExportedFiles run() {
    export_manager();
    export_lids();
    export_keys();
    export_routing();
    export_policy();
    if (ports_.froze_a_rule()) {
      result_.notes.emplace_back(
          "OpenSM knows no name patterns or roles, so the files list the ports that Weft has seen. Add later hosts by "
          "GUID.");
    }
    if (sm::has_drains_or_quarantines(ledger_))
      result_.notes.emplace_back("OpenSM will route over drained and quarantined links. Disable their ports first.");
    if (config_.source["nvme"])
      result_.notes.emplace_back("OpenSM has no NVMe discovery. To keep it, run weftd --no-sm.");
    return std::move(result_);
  }

 private:
  /// Fills the ledger, and gives the settings that are in force.
  sm::Settings load(const sm::LedgerContents& contents) {
    for (const auto& [section, entries] : contents) {
      for (const auto& [key, value] : entries) ledger_.put(section, key, value);
    }
    if (!sm::is_outdated_by_peer(ledger_, config_.manager)) return config_.manager;
    result_.notes.emplace_back(
        "The subnet's settings are those that a peer has set since this manager's file was edited.");
    return sm::last_settings(ledger_, config_.manager).value_or(config_.manager);
  }

  void option(std::string_view name, const std::string& value) {
    result_.files["opensm.conf"] += fmt::format("{} {}\n", name, value);
  }

  void file(std::string_view named_by, const std::string& name, std::string text) {
    if (text.empty()) return;
    result_.files[name] = std::move(text);
    option(named_by, folder_ / name);
  }

  void export_manager() {
    if (const auto guid = parse_evident_guid(config_.port)) {
      option("guid", to_string(*guid));
    } else if (!config_.port.empty() && fabric_.origin()) {
      option("guid", to_string(fabric_.port(fabric_.origin()).guid));
    } else if (!config_.port.empty()) {
      result_.notes.push_back(fmt::format("Start OpenSM with --guid and the GUID of the port {}.", config_.port));
    }
    option("sm_priority", std::to_string(settings_.priority));
    option("subnet_prefix", to_string(Guid{settings_.subnet_prefix}));
    option("lmc", std::to_string(settings_.lmc));
    option("sweep_interval", std::to_string(std::chrono::ceil<std::chrono::seconds>(settings_.sweep_interval).count()));
    std::string names;
    for (const auto& [guid, given] : settings_.node_names) {
      std::string name = given;
      std::ranges::replace_if(name, [](char letter) { return letter == '"' || letter == '#'; }, '_');
      names += fmt::format("{} \"{}\"\n", to_string(guid), name);
    }
    file("node_name_map_name", "node-name-map", names);
  }

  // In OpenSM's cache files a blank line ends each entry.
  void export_lids() {
    option("honor_guid2lid_file", "TRUE");
    std::string& text = result_.files["guid2lid"];
    for (const auto& [port, value] : ledger_.section(sm::kLidSection)) {
      const auto record = sm::LidRecord::decode(value);
      if (record)
        text +=
            fmt::format("{} {:#06x} {:#06x}\n\n", port, raw(record->lid), raw(record->lid) + (1 << record->lmc) - 1);
    }
  }

  void export_keys() {
    const sm::KeySettings& keys = settings_.keys;
    option("sm_key", to_string(Guid{settings_.sm_key}));
    option("sa_key", to_string(Guid{settings_.administration.key}));
    // OpenSM has one key for all ports. A secret gives that of GUID 0, which is no port's and the same in every export.
    const sm::Keyring keyring(ledger_, keys);
    if (const uint64_t key = keyring.wanted(Guid{}); key != 0) {
      option("m_key", to_string(Guid{key}));
      option("m_key_lease_period", std::to_string(keys.lease_seconds));
      option("m_key_protection_level", std::to_string(keys.protection_level));
    }
    std::string& text = result_.files["guid2mkey"];
    for (const Guid port : ports_.all())
      text += fmt::format("{} {}\n\n", to_string(port), to_string(Guid{keyring.candidates(port).front()}));
    export_neighbours();
    if (keys.current.secret.empty()) return;
    result_.notes.emplace_back(
        "OpenSM gets in with each port's key from guid2mkey, and then gives all ports the m_key in opensm.conf. Before "
        "Weft takes the subnet back, list that key under keys.previous.");
    if (fabric_.node_count() == 0) {
      result_.notes.emplace_back(
          "OpenSM also needs the cabling to choose each port's key. Export while weftd runs, or add --fabric FILE.");
    }
  }

  void export_neighbours() {
    const auto end = [&](PortRef port) {
      const PortRef named = fabric_.is_switch(port.node) ? PortRef{port.node, PortNumber{0}} : port;
      return to_string(PortKey{fabric_.port(named).guid, port.port});
    };
    for (const Link& link : fabric_.links()) {
      result_.files["neighbors"] += fmt::format("{0} {1}\n\n{1} {0}\n\n", end(link.a), end(link.b));
    }
  }

  std::string guid_list(const Selector& selector) {
    std::string text;
    for (const Guid guid : ports_.resolve({selector})) text += to_string(guid) + "\n";
    return text;
  }

  void export_routing() {
    const routing::Options& routing = settings_.routing;
    const std::string& engine = routing.engine;
    const routing::EngineTraits traits = routing::traits_of(engine);
    option("routing_engine", std::string(traits.opensm_engine.empty() ? kSoundOpensmEngines : traits.opensm_engine));
    if (!traits.required_key.empty()) {
      result_.notes.push_back(
          fmt::format("The engine '{}' is not carried over. OpenSM will try {}.", engine, kSoundOpensmEngines));
    }
    file("root_guid_file", "root-guids", guid_list(routing.roots));
    file("cn_guid_file", "compute-guids", guid_list(routing.roles.compute));
    file("io_guid_file", "io-guids", guid_list(routing.roles.storage));
  }

  void export_policy() {
    const auto tenants = sm::stored_tenants(loop_, ledger_);
    const auto plan = sm::plan_policy(tenants->with_members(settings_.policy), {}, std::make_shared<const Fabric>(), {},
                                      nullptr, nullptr);
    file("partition_config_file", "partitions.conf", partitions_conf(*plan, *tenants, ports_));
    if (!settings_.policy.enforce) option("part_enforce", "off");
    const bool needs_lanes = routing::traits_of(settings_.routing.engine).uses_virtual_lanes;
    // dfsssp needs QoS for its lanes.
    if (!settings_.policy.classes.empty() || needs_lanes) option("qos", "TRUE");
    if (settings_.policy.classes.empty()) return;
    if (needs_lanes)
      return void(result_.notes.emplace_back("Traffic classes are not carried over: dfsssp needs the lanes."));
    file("qos_policy_file", "qos-policy.conf", qos_policy_conf(*plan, ports_));
    result_.files["opensm.conf"] += qos_options(*plan);
  }

  const config::Config& config_;
  const Fabric& fabric_;
  const std::filesystem::path folder_;
  AsioLoop loop_;  // Never runs: a ledger with no store starts no timer.
  sm::Ledger ledger_{loop_, nullptr};
  ExportedFiles result_;
  const sm::Settings settings_;
  KnownPorts ports_;
};

}  // namespace

ExportedFiles export_opensm_files(const config::Config& config, const sm::LedgerContents& ledger, const Fabric& fabric,
                                  const std::filesystem::path& folder) {
  return OpensmExporter(config, ledger, fabric, folder).run();
}

}  // namespace weft::opensm
