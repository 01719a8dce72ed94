/* Preloaded in front of libibumad: counts the SMPs that a manager sends, in the file $MADTAP. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/umad.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

enum { GETS, SETS, LFT_SETS, LAST_SET_NS, LAST_LFT_NS, SLOTS };
static uint64_t* slot;
static int (*next_send)(int, int, void*, int, int, int);

__attribute__((constructor)) static void attach(void) {
  FILE* file = fopen(getenv("MADTAP"), "r+");
  slot = mmap(NULL, SLOTS * sizeof *slot, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(file), 0);
  next_send = dlsym(RTLD_NEXT, "umad_send");
}

int umad_send(int port, int agent, void* umad, int length, int timeout, int retries) {
  const uint8_t* mad = umad_get_mad(umad);
  if ((mad[1] & 0x7f) == 1 && mad[3] == 1) __sync_fetch_and_add(&slot[GETS], 1);
  if ((mad[1] & 0x7f) == 1 && mad[3] == 2) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    __sync_fetch_and_add(&slot[SETS], 1);
    slot[LAST_SET_NS] = now.tv_sec * 1000000000ull + now.tv_nsec;
    if (mad[16] == 0 && mad[17] == 0x19) {
      __sync_fetch_and_add(&slot[LFT_SETS], 1);
      slot[LAST_LFT_NS] = slot[LAST_SET_NS];
    }
  }
  return next_send(port, agent, umad, length, timeout, retries);
}
