/* The engine's CPU time. docs/internals/estimator.md says how it was measured. */
#ifndef WT_SIM_ESTIMATE_HOST_H
#define WT_SIM_ESTIMATE_HOST_H

#include <stdbool.h>
#include <stdint.h>

/* A step is one CUDA graph, or a graph between each two attention kernels, or has none. */
enum wt_launch { WT_LAUNCH_GRAPH, WT_LAUNCH_PIECES, WT_LAUNCH_COMPILED, WT_LAUNCH_EAGER, WT_LAUNCH_COUNT };

struct wt_host_costs {
    /* The API server's event loop. */
    double accept_ns, finish_ns; /* The start and the end of a request. */
    double output_ns;            /* A turn that streams anything. */
    double token_ns, chunk_ns;   /* Making text of an output token, and writing a chunk to a client. */
    /* What a loop that has been asleep takes besides. */
    double lone_accept_ns; /* A request that comes when no other is on its way in. */
    double woken_chunk_ns; /* A chunk of a turn that follows a long sleep. */
    /* In other threads. */
    double tokenise_ns; /* A prompt token. */
    double handover_ns; /* A message between the API server and the engine, each way. */
    /* The engine's loop. */
    double prepare_ns, sample_ns;     /* A step, before its first layer and after its last. */
    double layer_ns[WT_LAUNCH_COUNT]; /* Launching a layer. */
    double experts_ns, all_reduce_ns; /* What each adds to that, outside a graph. */
    double latent_ns;                 /* The same for latent attention, without a compiler. */
    double recurrent_ns; /* What a recurrent layer adds to a prefill, whose scan is in no graph. */
    double pooling_ns;   /* As experts_ns, for exchanging the experts' tokens among data-parallel ranks. */
    double sequence_ns, sampled_ns; /* Each sequence of a step, before its first layer and after its last. */
    double admit_ns, admitting_ns;  /* Each new sequence, and a step that has any. */
    double update_ns; /* The part of sequence_ns that passes before the last step's outputs are sent. */
};

/* Where a release works otherwise than the one that was counted. The conditions say by how much. */
struct wt_host_habits {
    int32_t tokeniser_batch; /* One thread tokenises up to so many prompts together; 0 for each on its own. */
    bool polls_copies;       /* Of caches from a prefill pool, also while it waits for a step. */
    bool unfused;            /* Quantised experts, latent attention and scans are many more launches. */
};

/* At a host speed of 1. */
extern const struct wt_host_costs wt_reference_host;

#endif
