/* Keeps eight requests in flight for SECONDS and prints their rate and latency as JSON.
 *   madload smp SECONDS               NodeInfo from the next switch: the ceiling of the transport itself
 *   madload path SECONDS GUID:LID...  PathRecord Gets as IPoIB sends them, between random pairs of these ports */
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { WINDOW = 8, MOST = 1 << 22 };
static double sent_at[MOST], latency[MOST];
static int expected_lid[MOST];

static double now(void) {
  struct timespec t;
  clock_gettime(CLOCK_MONOTONIC, &t);
  return t.tv_sec + t.tv_nsec / 1e9;
}
static int ascending(const void* a, const void* b) { return (*(double*)a > *(double*)b) - (*(double*)a < *(double*)b); }
static void put16(uint8_t* at, int value) { at[0] = value >> 8, at[1] = value; }
static void put_gid(uint8_t* at, const char* guid) {
  const uint64_t gid[2] = {htobe64(0xfe80ull << 48), htobe64(strtoull(guid, NULL, 16))};
  memcpy(at, gid, sizeof gid);
}

int main(int argc, char** argv) {
  const int path = argc > 3 && !strcmp(argv[1], "path");
  if (!path && (argc != 3 || strcmp(argv[1], "smp")))
    return fputs("usage: madload smp SECONDS | path SECONDS GUID:LID...\n", stderr), 2;
  umad_port_t local;
  if (umad_init() || umad_get_port(NULL, 0, &local)) return fputs("madload: no InfiniBand port\n", stderr), 2;
  const int port = umad_open_port(NULL, 0), agent = umad_register(port, path ? 3 : 0x81, path ? 2 : 1, 0, NULL);
  void* umad = calloc(1, umad_size() + 256);
  uint8_t* mad = umad_get_mad(umad);
  int sent = 0, answered = 0, refused = 0, wrong = 0;
  const double began = now(), end = began + atof(argv[2]);
  for (;;) {
    for (; sent - answered < WINDOW && sent < MOST && now() < end; ++sent) {
      memset(umad, 0, umad_size() + 256);
      mad[0] = 1, mad[1] = path ? 3 : 0x81, mad[2] = path ? 2 : 1, mad[3] = 1;
      put16(mad + 12, sent >> 16), put16(mad + 14, sent), put16(mad + 16, path ? 0x35 : 0x11);
      if (path) {
        put16(mad + 54, 0x340c); /* DGID, SGID, TClass, NumbPath and P_Key */
        const char* to = argv[3 + rand() % (argc - 3)];
        expected_lid[sent] = atoi(strchr(to, ':') + 1);
        put_gid(mad + 64, to), put_gid(mad + 80, argv[3 + rand() % (argc - 3)]);
        mad[105] = 1, put16(mad + 106, 0xffff);
        umad_set_addr(umad, local.sm_lid, 1, 0, 0x80010000);
      } else {
        mad[7] = 1, mad[129] = local.portnum;
        put16(mad + 32, 0xffff), put16(mad + 34, 0xffff);
        umad_set_addr(umad, 0xffff, 0, 0, 0);
      }
      sent_at[sent] = now();
      umad_send(port, agent, umad, 256, 60000, 0);
    }
    int length = 256;
    if (answered == sent || umad_recv(port, umad, &length, 60000) < 0) break;
    const int request = (mad[13] << 16 | mad[14] << 8 | mad[15]) % MOST;
    if (umad_status(umad) || (mad[4] & 0x7f) || mad[5])
      ++refused;
    else
      wrong += path && (mad[96] << 8 | mad[97]) != expected_lid[request];
    latency[answered++] = now() - sent_at[request];
  }
  qsort(latency, answered, sizeof *latency, ascending);
  printf(
      "{\"per_second\": %.0f, \"median_ms\": %.3f, \"worst_ms\": %.1f, \"refused\": %d, \"wrong\": %d, \"unanswered\": "
      "%d}\n",
      answered / (now() - began), 1e3 * latency[answered / 2], 1e3 * latency[answered ? answered - 1 : 0], refused,
      wrong, sent - answered);
}
