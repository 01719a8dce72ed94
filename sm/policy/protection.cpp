#include "sm/policy/protection.h"

#include "sm/intent/intent_store.h"
#include "sm/intent/key_history.h"
#include "sm/policy/key_slots.h"

namespace weft::sm {
namespace {

constexpr const char* kPartitionsFileSection = "own_partitions_file";
constexpr const char* kDefinesSomeKey = "defines_some";

}  // namespace

Protection last_protection(const Ledger& ledger) {
  const bool from_file = ledger.section(kPartitionsFileSection).contains(kDefinesSomeKey);
  if (const std::optional<Settings> settings = last_settings(ledger))
    return {settings->has_partitions_or_keys(), from_file};
  // Release 0.1 stored no settings, only what it had given to the ports.
  const bool partitions = from_file || !ledger.section(kSlotSection).empty();
  return {partitions || !remembered_keys(ledger).empty(), from_file, partitions};
}

void remember_partitions_file(Ledger& ledger, bool defines_some) {
  if (defines_some == ledger.section(kPartitionsFileSection).contains(kDefinesSomeKey)) return;
  defines_some ? ledger.put(kPartitionsFileSection, kDefinesSomeKey, "")
               : ledger.erase(kPartitionsFileSection, kDefinesSomeKey);
}

}  // namespace weft::sm
