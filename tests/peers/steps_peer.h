/* What a peer of hmem.stepper provides. steps_peer.c turns it into a Lua module. Each function
 * returns NULL, or what went wrong. */
#ifndef HMEM_STEPS_PEER_H
#define HMEM_STEPS_PEER_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A periodic square or cube of 4-byte cells. */
typedef struct {
    int side, axes;
    const char *kernel;
    /* The rest is for OpenCL. */
    const char *device, *source;
    size_t global[3], group[3]; /* a zero group leaves it to the runtime */
    /* 1 asks for a profiled event with each launch, and releases it at once. 2 keeps it until the
     * launch is done, as hmem must to know when its arrays are free. */
    int events;
} Simulation;

typedef struct Peer Peer;
extern const size_t peer_size;

/* `peer` starts as zeros, and is closed even if this fails. */
const char *peer_open(Peer *peer, const Simulation *simulation);
const char *peer_write(Peer *peer, const void *grid, size_t bytes);

/* Runs the steps from the grid that was written, and waits. */
const char *peer_run(Peer *peer, long steps);

/* `side` is the number of steps modulo 2. */
const char *peer_read(Peer *peer, int side, void *grid, size_t bytes);
void peer_close(Peer *peer);

#ifdef __cplusplus
}
#endif

#endif
