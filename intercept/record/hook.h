/* A function of NVIDIA's that a recorded program reaches through a wrapper of ours. */
#ifndef WT_INTERCEPT_RECORD_HOOK_H
#define WT_INTERCEPT_RECORD_HOOK_H

#include <stdbool.h>

struct wt_hook {
    const char *symbol;
    void *wrapper;
    void *_Atomic *real;
    /* How cuGetProcAddress is asked for it, if it is the driver's. */
    const char *name;
    int version;
    bool per_thread;
};

/* Each ends with one that has no symbol. */
extern const struct wt_hook wt_driver_hooks[], wt_blas_hooks[];

/* Begins the definition of a wrapper, which calls the real function as WT_REAL(symbol). */
#define WT_WRAPPER(status, symbol, ...)                                                                      \
    static void *_Atomic real_##symbol;                                                                      \
    static status wrap_##symbol(__VA_ARGS__)
#define WT_REAL(symbol) ((__typeof__(&wrap_##symbol))real_##symbol)

#endif
