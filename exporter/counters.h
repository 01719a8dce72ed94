#pragma once

// The counters of a port, where each lies in the performance agent's attributes, and what an agent can offer.

#include <infiniband/mad.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "fabric/types.h"

namespace weft::exporter {

enum class Counter : uint8_t {
  TransmitData,
  ReceiveData,
  TransmitPackets,
  ReceivePackets,
  UnicastTransmitPackets,
  UnicastReceivePackets,
  MulticastTransmitPackets,
  MulticastReceivePackets,
  TransmitWait,
  SymbolErrors,
  LinkRecoveries,
  LinkDowned,
  ReceiveErrors,
  RemotePhysicalErrors,
  SwitchRelayErrors,
  TransmitDiscards,
  TransmitConstraintErrors,
  ReceiveConstraintErrors,
  LinkIntegrityErrors,
  BufferOverruns,
  Vl15Dropped,
  Qp1Dropped,
};
constexpr size_t kCounterCount = raw(Counter::Qp1Dropped) + 1;

/// One bit for each Counter.
using CounterSet = uint32_t;
constexpr CounterSet bit(Counter counter) { return CounterSet{1} << raw(counter); }
constexpr bool is_error(Counter counter) { return counter >= Counter::SymbolErrors; }

/// How much is exported. Each level includes those before it.
enum class Detail : uint8_t { Summary, Basic, Full };

struct CounterInfo {
  Counter counter;
  std::string_view name;    ///< In metric names and JSON.
  std::string_view source;  ///< As the InfiniBand specification and perfquery call it.
  Detail detail;
  MAD_FIELDS wide_field;                  ///< In PortCountersExtended.
  MAD_FIELDS narrow_field = IB_NO_FIELD;  ///< In PortCounters.
  uint8_t narrow_bits = 0;
  uint8_t select_bit = 0;  ///< Clears the narrow field. Those from 16 up are in CounterSelect2.
  uint8_t unit = 1;        ///< Data is counted in words of four bytes.
};

/// In the order of Counter.
const std::array<CounterInfo, kCounterCount>& all_counters();
inline const CounterInfo& info(Counter counter) { return all_counters()[raw(counter)]; }

namespace attribute {
constexpr uint16_t kClassPortInfo = CLASS_PORT_INFO;
constexpr uint16_t kPortSamplesControl = IB_GSI_PORT_SAMPLES_CONTROL;
constexpr uint16_t kPortCounters = IB_GSI_PORT_COUNTERS;
constexpr uint16_t kPortCountersExtended = IB_GSI_PORT_COUNTERS_EXT;
}  // namespace attribute

/// Which attribute each counter is read from. None is in both.
struct Capabilities {
  CounterSet narrow = 0;
  CounterSet wide = 0;

  bool known() const { return (narrow | wide) != 0; }
  /// From the two masks of ClassPortInfo. With neither, it is what every agent must have.
  static Capabilities from_masks(uint32_t mask, uint32_t mask2);
};

}  // namespace weft::exporter
