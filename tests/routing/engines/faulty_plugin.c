/* A plug-in that misbehaves in the way that the environment variable WEFT_TEST_FAULT names. */

#include <stdlib.h>
#include <string.h>
#include <weft_plugin.h>

static int has_fault(const char* name) {
  const char* fault = getenv("WEFT_TEST_FAULT");
  return fault != NULL && strcmp(fault, name) == 0;
}

uint32_t weft_plugin_version(void) { return WEFT_PLUGIN_VERSION + has_fault("version"); }

int weft_plugin_route(const struct weft_fabric* fabric, uint8_t* const* tables, char* reason, size_t reason_size) {
  if (has_fault("unterminated reason")) {
    for (size_t i = 0; i < reason_size; ++i) reason[i] = i == 1 ? '\033' : 'x';
    return 1;
  }
  for (uint32_t at = 0; has_fault("loop") && at < fabric->switch_count; ++at) {
    for (uint32_t lid = 0; lid < fabric->table_size; ++lid) tables[at][lid] = fabric->switches[at].links[0].port;
  }
  return has_fault("silent refusal");
}
