#pragma once

// Prometheus's text format in sections, each serialised and compressed once and then shared by many scrapes.

#include <prometheus/metric_family.h>

#include <memory>
#include <string>
#include <vector>

namespace weft::exporter {

using Labels = std::vector<prometheus::ClientMetric::Label>;

/// Collects metric families. A family with no series is left out.
class Families {
 public:
  /// Each starts a family, which add() then fills.
  Families& gauge(std::string name, std::string help);
  Families& counter(std::string name, std::string help);
  Families& add(double value, Labels labels = {});
  /// `counts` has one entry for each of `bounds` and one for what lies above; they are not cumulative.
  void histogram(std::string name, std::string help, const std::vector<double>& bounds,
                 const std::vector<uint64_t>& counts, double sum);

  std::vector<prometheus::MetricFamily> take();

 private:
  std::vector<prometheus::MetricFamily> families_;
};

struct Section {
  std::string text;
  std::string deflated;  ///< Whole deflate blocks, none of them final, so that sections can follow one another.
  uint32_t crc = 0;

  static std::shared_ptr<const Section> of(const std::vector<prometheus::MetricFamily>& families);
};

using Sections = std::vector<std::shared_ptr<const Section>>;

/// The pieces of a response's body, as plain text or as one gzip stream. Nothing is copied.
std::vector<std::shared_ptr<const std::string>> body_of(const Sections& sections, bool gzip);

}  // namespace weft::exporter
