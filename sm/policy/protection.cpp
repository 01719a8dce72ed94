#include "sm/policy/protection.h"

#include "sm/intent/intent_store.h"
#include "sm/intent/key_history.h"
#include "sm/policy/key_slots.h"

namespace weft::sm {

Protection last_protection(const Ledger& ledger) {
  if (const std::optional<Settings> settings = last_settings(ledger))
    return {settings->policy.partitions.size(), settings->keys.current != KeySource{}};
  // Release 0.1 stored no settings, only what it had given to the ports.
  return {ledger.section(kSlotSection).empty() ? 0U : 1U, !remembered_keys(ledger).empty()};
}

}  // namespace weft::sm
