/* The engine's CPU time. docs/estimate.md says how it was measured. */
#ifndef WT_SIM_ESTIMATE_HOST_H
#define WT_SIM_ESTIMATE_HOST_H

#include <stdint.h>

/* A step is one CUDA graph, or a graph between each two attention kernels, or has none. */
enum wt_launch { WT_LAUNCH_GRAPH, WT_LAUNCH_PIECES, WT_LAUNCH_COMPILED, WT_LAUNCH_EAGER, WT_LAUNCH_COUNT };

struct wt_host_costs {
    /* The API server's event loop. */
    double accept_ns, parse_ns; /* A request, and each token of its prompt. */
    double output_ns;           /* A turn that streams anything. */
    double token_ns, chunk_ns;  /* Making text of an output token, and writing a chunk to a client. */
    double finish_ns;           /* A request. */
    int32_t request_turns;      /* Until a request has been passed to the engine. */
    /* On the way, in other threads. */
    double tokenise_ns; /* A prompt token. */
    double handover_ns;             /* A message between the API server and the engine, each way. */
    /* The engine's loop. */
    double prepare_ns, sequence_ns,
        admit_ns;                     /* A step before its first layer; each sequence; each new one. */
    double layer_ns[WT_LAUNCH_COUNT]; /* Launching a layer. */
    double sample_ns;                 /* A step after its last layer. */
    double collect_ns, update_ns;     /* A step that has ended, and each of its tokens. */
};

/* On a host that is `speed` times as fast as the reference. */
struct wt_host_costs wt_host_costs_at(double speed);

#endif
