/* A routing plug-in for Weft: plain up/down routing, which is safe on any fabric. See docs/plugins.md.
 *
 *   cc -O2 -shared -fPIC -o example.so example.c
 *
 * Switches are ranked by a breadth-first walk. A packet moves to lower ranks until it can reach its goal through
 * higher ones alone. It never turns back, so no credit loop can form. */

#include <stdio.h>
#include <stdlib.h>
#include <weft_plugin.h>

#define FAR UINT32_MAX

struct ranking {
  uint32_t* order; /* The switches by rank. */
  uint32_t* rank;
  uint32_t* cost; /* Of the way to the goal in hand. */
};

static void rank_switches(const struct weft_fabric* fabric, struct ranking* ranking) {
  uint32_t ranked = 0;
  for (uint32_t at = 0; at < fabric->switch_count; ++at) ranking->rank[at] = FAR;
  for (uint32_t root = 0; root < fabric->switch_count; ++root) { /* One for each piece of the fabric. */
    if (ranking->rank[root] != FAR) continue;
    ranking->order[ranked] = root;
    ranking->rank[root] = ranked++;
    for (uint32_t next = ranked - 1; next < ranked; ++next) {
      const struct weft_switch* here = &fabric->switches[ranking->order[next]];
      for (uint32_t i = 0; i < here->link_count; ++i) {
        const uint32_t peer = here->links[i].peer;
        if (ranking->rank[peer] != FAR) continue;
        ranking->order[ranked] = peer;
        ranking->rank[peer] = ranked++;
      }
    }
  }
}

/* Gives a switch that has no way yet its shortest through a neighbour that has one. The LID breaks ties. */
static void choose_port(const struct weft_fabric* fabric, struct ranking* ranking, uint32_t at, uint16_t lid,
                        int downwards, uint8_t* const* tables) {
  const struct weft_switch* here = &fabric->switches[at];
  if (ranking->cost[at] != FAR) return;
  for (uint32_t i = 0; i < here->link_count; ++i) {
    const struct weft_link* link = &here->links[(lid + i) % here->link_count];
    const uint32_t cost = ranking->cost[link->peer];
    if ((ranking->rank[link->peer] > ranking->rank[at]) != downwards || cost == FAR) continue;
    if (cost + 1 >= ranking->cost[at]) continue;
    ranking->cost[at] = cost + 1;
    tables[at][lid] = link->port;
  }
}

uint32_t weft_plugin_version(void) { return WEFT_PLUGIN_VERSION; }

int weft_plugin_route(const struct weft_fabric* fabric, uint8_t* const* tables, char* reason, size_t reason_size) {
  const size_t count = fabric->switch_count;
  uint32_t* memory = calloc(3 * count + 1, sizeof *memory);
  if (memory == NULL) {
    snprintf(reason, reason_size, "out of memory for %zu switches", count);
    return 1;
  }
  struct ranking ranking = {memory, memory + count, memory + 2 * count};
  rank_switches(fabric, &ranking);
  for (uint32_t i = 0; i < fabric->destination_count; ++i) {
    const struct weft_destination* goal = &fabric->destinations[i];
    for (size_t at = 0; at < count; ++at) ranking.cost[at] = FAR;
    ranking.cost[goal->at] = 0;
    tables[goal->at][goal->lid] = goal->port;
    for (size_t rank = count; rank-- > 0;) choose_port(fabric, &ranking, ranking.order[rank], goal->lid, 1, tables);
    for (size_t rank = 0; rank < count; ++rank)
      choose_port(fabric, &ranking, ranking.order[rank], goal->lid, 0, tables);
  }
  free(memory);
  return 0;
}
