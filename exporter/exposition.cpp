#include "exporter/exposition.h"

#include <prometheus/text_serializer.h>
#include <zlib.h>

#include <limits>
#include <new>
#include <sstream>

namespace weft::exporter {
namespace {

std::string deflate_blocks(const std::string& text) {
  constexpr int kRawWindowBits = -15;
  z_stream stream{};
  if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kRawWindowBits, 8, Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(text.data()));
  stream.avail_in = static_cast<uInt>(text.size());
  std::string deflated;
  std::string chunk(size_t{1} << 16, '\0');
  do {
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = static_cast<uInt>(chunk.size());
    deflate(&stream, Z_SYNC_FLUSH);
    deflated.append(chunk, 0, chunk.size() - stream.avail_out);
  } while (stream.avail_out == 0);
  deflateEnd(&stream);
  return deflated;
}

std::string gzip_header() { return {"\x1f\x8b\x08\0\0\0\0\0\0\x03", 10}; }

std::string gzip_trailer(const Sections& sections) {
  uLong crc = 0;
  uLong size = 0;
  for (const auto& section : sections) {
    crc = crc32_combine(crc, section->crc, static_cast<z_off_t>(section->text.size()));
    size += section->text.size();
  }
  std::string trailer("\x03\0", 2);  // An empty final block.
  for (const uLong word : {crc, size}) {
    for (int shift = 0; shift < 32; shift += 8) trailer += static_cast<char>(word >> shift);
  }
  return trailer;
}

}  // namespace

Families& Families::gauge(std::string name, std::string help) {
  families_.push_back({std::move(name), std::move(help), prometheus::MetricType::Gauge});
  return *this;
}

Families& Families::counter(std::string name, std::string help) {
  families_.push_back({std::move(name), std::move(help), prometheus::MetricType::Counter});
  return *this;
}

Families& Families::add(double value, Labels labels) {
  families_.back().metric.push_back({.label = std::move(labels), .counter = {value}, .gauge = {value}});
  return *this;
}

void Families::histogram(std::string name, std::string help, const std::vector<double>& bounds,
                         const std::vector<uint64_t>& counts, double sum) {
  prometheus::ClientMetric::Histogram histogram{.sample_sum = sum};
  for (size_t i = 0; i < counts.size(); ++i) {
    histogram.sample_count += counts[i];
    histogram.bucket.push_back(
        {histogram.sample_count, i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
  families_.push_back({std::move(name), std::move(help), prometheus::MetricType::Histogram});
  families_.back().metric.push_back({.histogram = std::move(histogram)});
}

std::vector<prometheus::MetricFamily> Families::take() {
  std::erase_if(families_, [](const prometheus::MetricFamily& family) { return family.metric.empty(); });
  return std::move(families_);
}

std::shared_ptr<const Section> Section::of(const std::vector<prometheus::MetricFamily>& families) {
  std::ostringstream out;
  prometheus::TextSerializer().Serialize(out, families);
  auto section = std::make_shared<Section>();
  section->text = out.str();
  section->deflated = deflate_blocks(section->text);
  section->crc = crc32_z(0, reinterpret_cast<const Bytef*>(section->text.data()), section->text.size());
  return section;
}

std::vector<std::shared_ptr<const std::string>> body_of(const Sections& sections, bool gzip) {
  std::vector<std::shared_ptr<const std::string>> pieces;
  if (gzip) pieces.push_back(std::make_shared<std::string>(gzip_header()));
  for (const auto& section : sections) pieces.emplace_back(section, gzip ? &section->deflated : &section->text);
  if (gzip) pieces.push_back(std::make_shared<std::string>(gzip_trailer(sections)));
  return pieces;
}

}  // namespace weft::exporter
