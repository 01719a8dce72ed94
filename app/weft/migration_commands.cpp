#include <fmt/format.h>

#include <ostream>

#include "api/cache_import.h"
#include "api/manager/status.h"
#include "api/migration/import.h"
#include "api/routes.h"
#include "api/state_folder.h"
#include "app/weft/commands.h"
#include "base/private_file.h"
#include "base/words.h"
#include "fabric/topology_file.h"
#include "opensm/export_state.h"
#include "opensm/opensm_cache.h"
#include "sm/store/lid_record.h"

namespace weft::app {
namespace {

void print_notes(const Invocation& call, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) call.err() << "warning: " << note << '\n';
}

std::optional<std::string> if_given(const Arguments& arguments, const char* name) {
  return arguments.has(name) ? std::optional(arguments.text(name)) : std::nullopt;
}

std::filesystem::path real_state_dir(const Invocation& call) {
  return call.globals().state_dir.empty() ? api::default_state_dir(api::FabricKind::Real) : call.globals().state_dir;
}

Exit run_import(const Invocation& call) {
  const Arguments& arguments = call.arguments();
  opensm::ImportedConfig imported = opensm::import_opensm_config(arguments.required("source"));
  const bool to_file = arguments.text("output", "-") != "-", dry_run = arguments.flag("dry_run");
  if (call.json() && imported.holds_keys && !to_file)
    throw Error("The configuration holds keys, which are never put in JSON. Add --output FILE.");
  if (to_file) check_place_for_file(arguments.text("output"), arguments.flag("force"));

  const std::filesystem::path folder =
      opensm::find_opensm_cache(arguments.required("source"), if_given(arguments, "cache"));
  const sm::LedgerContents cache =
      folder.empty() ? sm::LedgerContents{} : opensm::read_opensm_cache(folder, imported.notes);
  const auto entries = [&](const char* section) { return cache.contains(section) ? cache.at(section).size() : 0; };
  if (cache.empty())
    imported.text.insert(0, "# No guid2lid was found, so only the ports that are up keep their LIDs. See --cache.\n");
  const bool storing = !cache.empty() && !dry_run;
  const std::string warning = storing ? api::store_opensm_cache(real_state_dir(call), cache) : "";
  if (!warning.empty()) print_notes(call, {warning});
  if (to_file) write_private_file(arguments.text("output"), imported.text);

  print_notes(call, imported.notes);
  if (!cache.empty()) {
    call.err() << fmt::format("{} {} and {} from {} into the ledger in {}.\n", dry_run ? "Would put" : "Put",
                              counted(entries(sm::kLidSection), "LID"),
                              counted(entries(sm::kInheritedKeySection), "key"), folder.string(),
                              real_state_dir(call).string());
  }
  const api::OpensmImport result{to_file ? std::nullopt : std::optional(imported.text), imported.notes,
                                 entries(sm::kLidSection), entries(sm::kInheritedKeySection), storing};
  call.print(result, [](std::ostream& out, const api::OpensmImport& done) { out << done.configuration.value_or(""); });
  return Exit::Ok;
}

/// The state folder, and the fabric if a daemon there has a view of it.
std::pair<std::filesystem::path, Fabric> find_what_to_export(const Invocation& call) {
  try {
    if (!call.offline() && !call.ask(api::kStatus, {}).ready) return {call.state_dir(), Fabric()};
    return {call.state_dir(), *call.snapshot()->fabric};
  } catch (const api::NoDaemon&) {
    return {real_state_dir(call), Fabric()};
  }
}

Exit run_export(const Invocation& call) {
  const Arguments& arguments = call.arguments();
  auto [state_dir, fabric] = find_what_to_export(call);
  if (arguments.has("fabric")) fabric = read_topology(arguments.text("fabric"));
  const std::filesystem::path folder = std::filesystem::absolute(arguments.text("folder", "opensm")).lexically_normal();
  const opensm::ExportedFiles exported = opensm::export_state(state_dir, if_given(arguments, "config"), fabric, folder);
  opensm::write_exported_files(exported, folder, arguments.flag("force"));

  api::OpensmExport result{.folder = folder.string(), .warnings = exported.notes};
  for (const auto& [name, text] : exported.files) result.files.push_back(name);
  print_notes(call, exported.notes);
  call.print(result, [&](std::ostream& out, const api::OpensmExport&) {
    out << fmt::format("Wrote {} to {}. Start OpenSM on them with:\n  OSM_CACHE_DIR={} opensm --config {}\n",
                       counted(result.files.size(), "file"), result.folder, result.folder,
                       exported.files.contains("opensm.conf") ? (folder / "opensm.conf").string() : "FILE");
  });
  return Exit::Ok;
}

}  // namespace

void add_migration_commands(Commands& commands) {
  const Parameter force{"--force", "", "Replace files that exist"};
  commands.push_back(
      {"import opensm",
       "Print a configuration from OpenSM's, and put its LIDs and keys into the ledger",
       Source::None,
       {{"source", "FILE|DIR", "opensm.conf, or the folder that holds it", true},
        {"--cache", "DIR", "The folder with guid2lid; beside opensm.conf or /var/cache/opensm by default"},
        {"-o,--output", "FILE", "Write the configuration to this file, which only you can read"},
        {"--dry-run", "", "Leave the ledger alone"},
        force},
       run_import});
  commands.push_back({"export opensm",
                      "Write OpenSM's files, with Weft's LIDs, keys, partitions and QoS",
                      Source::None,
                      {{"folder", "DIR", "Where to write them; ./opensm by default"},
                       {"--config", "FILE", "Weft's configuration; by default the one that weftd last ran with"},
                       {"--fabric", "FILE", "A saved topology, for when weftd is not running"},
                       force},
                      run_export});
}

}  // namespace weft::app
