/* Preloaded in front of libibumad: appends each Set that a program sends, of any class, to the file $SET_LOG. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <infiniband/umad.h>
#include <stdio.h>
#include <stdlib.h>

int umad_send(int port, int agent, void* umad, int length, int timeout, int retries) {
  int (*next_send)(int, int, void*, int, int, int) = dlsym(RTLD_NEXT, "umad_send");
  const unsigned char* mad = umad_get_mad(umad);
  FILE* log = mad[3] == 2 ? fopen(getenv("SET_LOG"), "a") : NULL;
  if (log != NULL) {
    /* The attribute, and where PortInfo has the port's state and its physical state. */
    fprintf(log, "%d %d %d\n", mad[16] << 8 | mad[17], mad[96] & 15, mad[97] >> 4);
    fclose(log);
  }
  return next_send(port, agent, umad, length, timeout, retries);
}
