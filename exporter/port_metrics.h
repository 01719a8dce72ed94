#pragma once

// The series of nodes and ports. Those that start with infiniband_ have the names and labels of
// treydock/infiniband_exporter, so that dashboards made for it work.

#include <map>

#include "exporter/exposition.h"
#include "exporter/sample.h"
#include "fabric/selector.h"

namespace weft::exporter {

struct ExportSettings {
  Detail detail = Detail::Full;
  bool adapters = true;  ///< Whether adapters and routers get series, besides the switch ports that they are cabled to.
  Selector include;      ///< If given, only these nodes do.
  Selector exclude;
  Roles roles;

  bool exports(const Node& node) const;
  bool operator==(const ExportSettings&) const = default;
};

/// Serialises samples. Most families are the same from one poll to the next, and keep their bytes.
/// One thread at a time may use it.
class PortMetrics {
 public:
  Sections render(const Sample& sample, const ExportSettings& settings);

 private:
  struct Column {
    std::vector<std::pair<PortKey, double>> values;
    std::shared_ptr<const Section> section;
  };

  void render_counters(const Sample& sample, bool of_switches, Sections& sections);

  ExportSettings settings_;
  std::shared_ptr<const Fabric> described_;
  std::shared_ptr<const Section> descriptions_;
  std::map<std::string, Column> columns_;
};

}  // namespace weft::exporter
