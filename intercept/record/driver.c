/* Wrappers of the driver's launches and copies. The runtime and other libraries reach the GPU through these,
 * even when they are linked statically. */
#include "intercept/record/graph_names.h"
#include "intercept/record/hook.h"
#include "intercept/record/timer.h"

#include <string.h>

/* Names are used as they are exported. */
#undef cuGetProcAddress

static struct wt_timer *begin_kernel(CUfunction function, const CUlaunchConfig *c, CUstream stream)
{
    const char *name;
    if (WT_DRIVER(cuFuncGetName)(&name, function) && WT_DRIVER(cuKernelGetName)(&name, (CUkernel)function))
        name = "unnamed";
    struct wt_recorded_call call = {WT_CALL_KERNEL, .kernel = {{c->gridDimX, c->gridDimY, c->gridDimZ},
                                                               {c->blockDimX, c->blockDimY, c->blockDimZ},
                                                               c->sharedMemBytes}};
    return wt_timer_begin(stream, call, name);
}

/* 0 for memory that CUDA does not know. */
static unsigned memory_type(CUdeviceptr pointer)
{
    unsigned type = 0;
    CUpointer_attribute asked = CU_POINTER_ATTRIBUTE_MEMORY_TYPE;
    return WT_DRIVER(cuPointerGetAttributes)(1, &asked, &(void *){&type}, pointer) ? 0 : type;
}

static struct wt_timer *begin_transfer(struct wt_copy copy, CUstream stream)
{
    return copy.bytes ? wt_timer_begin(stream, (struct wt_recorded_call){WT_CALL_COPY, .copy = copy}, "")
                      : NULL;
}

static struct wt_timer *begin_copy(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    unsigned to_type = memory_type(to), from_type = memory_type(from);
    bool to_device = to_type == CU_MEMORYTYPE_DEVICE, from_device = from_type == CU_MEMORYTYPE_DEVICE;
    struct wt_copy copy = {(int64_t)bytes, to_device ? WT_COPY_TO_DEVICE : WT_COPY_TO_HOST,
                           !to_type || !from_type};
    if (to_device == from_device)
        copy = (struct wt_copy){(int64_t)bytes, WT_COPY_ON_DEVICE, !to_device};
    return begin_transfer(copy, stream);
}

/* Evaluates `begin` before `call`. */
#define TIMED(begin, call)                                                                                   \
    {                                                                                                        \
        struct wt_timer *timer = begin;                                                                      \
        return wt_timer_end(timer, call);                                                                    \
    }
#define OR(stream, default_stream) ((stream) ? (stream) : (default_stream))
#define GEOMETRY unsigned x, unsigned y, unsigned z, unsigned bx, unsigned by, unsigned bz, unsigned shared

/* Each of these defines a wrapper, given the stream that 0 stands for. */
/* clang-format off */
#define LAUNCH(symbol, zero)                                                                                           \
    WT_WRAPPER(CUresult, symbol, CUfunction f, GEOMETRY, CUstream stream, void **params, void **extra)                 \
    TIMED(begin_kernel(f, &(CUlaunchConfig){x, y, z, bx, by, bz, shared, .numAttrs = 0}, OR(stream, zero)),            \
          WT_REAL(symbol)(f, x, y, z, bx, by, bz, shared, stream, params, extra))
#define COOPERATIVE_LAUNCH(symbol, zero)                                                                               \
    WT_WRAPPER(CUresult, symbol, CUfunction f, GEOMETRY, CUstream stream, void **params)                               \
    TIMED(begin_kernel(f, &(CUlaunchConfig){x, y, z, bx, by, bz, shared, .numAttrs = 0}, OR(stream, zero)),            \
          WT_REAL(symbol)(f, x, y, z, bx, by, bz, shared, stream, params))
#define CONFIGURED_LAUNCH(symbol, zero)                                                                                \
    WT_WRAPPER(CUresult, symbol, const CUlaunchConfig *config, CUfunction f, void **params, void **extra)              \
    TIMED(config ? begin_kernel(f, config, OR(config->hStream, zero)) : NULL, WT_REAL(symbol)(config, f, params, extra))
#define REPLAY(symbol, zero)                                                                                           \
    WT_WRAPPER(CUresult, symbol, CUgraphExec graph, CUstream stream)                                                   \
    TIMED(wt_timer_begin(OR(stream, zero), (struct wt_recorded_call){.kind = WT_CALL_GRAPH}, wt_graph_name(graph)),    \
          WT_REAL(symbol)(graph, stream))
#define COPY(symbol, zero)                                                                                             \
    WT_WRAPPER(CUresult, symbol, CUdeviceptr to, CUdeviceptr from, size_t bytes)                                       \
    TIMED(begin_copy(to, from, bytes, zero), WT_REAL(symbol)(to, from, bytes))
#define STREAM_COPY(symbol, zero)                                                                                      \
    WT_WRAPPER(CUresult, symbol, CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream)                      \
    TIMED(begin_copy(to, from, bytes, OR(stream, zero)), WT_REAL(symbol)(to, from, bytes, stream))
#define FILL(symbol, zero)                                                                                             \
    WT_WRAPPER(CUresult, symbol, CUdeviceptr to, unsigned char value, size_t bytes)                                    \
    TIMED(begin_transfer((struct wt_copy){bytes, WT_COPY_FILL, false}, zero), WT_REAL(symbol)(to, value, bytes))
#define STREAM_FILL(symbol, zero)                                                                                      \
    WT_WRAPPER(CUresult, symbol, CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)                   \
    TIMED(begin_transfer((struct wt_copy){bytes, WT_COPY_FILL, false}, OR(stream, zero)),                              \
          WT_REAL(symbol)(to, value, bytes, stream))
/* The rest take one word at most. */
#define WAIT(symbol, zero)                                                                                             \
    WT_WRAPPER(CUresult, symbol, void *what)                                                                           \
    {                                                                                                                  \
        CUresult status = WT_REAL(symbol)(what);                                                                       \
        wt_timers_collect();                                                                                           \
        return status;                                                                                                 \
    }
#define END_CONTEXT(symbol, zero)                                                                                      \
    WT_WRAPPER(CUresult, symbol, void *what)                                                                           \
    {                                                                                                                  \
        wt_timers_abandon();                                                                                           \
        return WT_REAL(symbol)(what);                                                                                  \
    }
#define END_GRAPH(symbol, zero)                                                                                        \
    WT_WRAPPER(CUresult, symbol, CUgraphExec graph)                                                                    \
    {                                                                                                                  \
        wt_graph_forget(graph);                                                                                        \
        return WT_REAL(symbol)(graph);                                                                                 \
    }

/* X(form, symbol, name, the version of CUDA in which the name means that symbol, whether it is per thread) */
#define TWINS(X, form, name, revision, twin)                                                                           \
    X(form, name##revision, #name, 12000, false) X(form, name##revision##twin, #name, 12000, true)
#define HOOKS(X)                                                                                                       \
    TWINS(X, LAUNCH, cuLaunchKernel, , _ptsz)                                                                          \
    TWINS(X, COOPERATIVE_LAUNCH, cuLaunchCooperativeKernel, , _ptsz)                                                   \
    TWINS(X, CONFIGURED_LAUNCH, cuLaunchKernelEx, , _ptsz)                                                             \
    TWINS(X, REPLAY, cuGraphLaunch, , _ptsz)                                                                           \
    TWINS(X, COPY, cuMemcpy, , _ptds)                                                                                  \
    TWINS(X, COPY, cuMemcpyHtoD, _v2, _ptds)                                                                           \
    TWINS(X, COPY, cuMemcpyDtoH, _v2, _ptds)                                                                           \
    TWINS(X, COPY, cuMemcpyDtoD, _v2, _ptds)                                                                           \
    TWINS(X, STREAM_COPY, cuMemcpyAsync, , _ptsz)                                                                      \
    TWINS(X, STREAM_COPY, cuMemcpyHtoDAsync, _v2, _ptsz)                                                               \
    TWINS(X, STREAM_COPY, cuMemcpyDtoHAsync, _v2, _ptsz)                                                               \
    TWINS(X, STREAM_COPY, cuMemcpyDtoDAsync, _v2, _ptsz)                                                               \
    TWINS(X, FILL, cuMemsetD8, _v2, _ptds)                                                                             \
    TWINS(X, STREAM_FILL, cuMemsetD8Async, , _ptsz)                                                                    \
    TWINS(X, WAIT, cuStreamSynchronize, , _ptsz)                                                                       \
    X(WAIT, cuEventSynchronize, "cuEventSynchronize", 12000, false)                                                    \
    X(WAIT, cuCtxSynchronize, "cuCtxSynchronize", 12000, false)                                                        \
    X(WAIT, cuCtxSynchronize_v2, "cuCtxSynchronize", 13000, false)                                                     \
    X(END_CONTEXT, cuCtxDestroy_v2, "cuCtxDestroy", 12000, false)                                                      \
    X(END_CONTEXT, cuDevicePrimaryCtxReset_v2, "cuDevicePrimaryCtxReset", 12000, false)                                \
    X(END_CONTEXT, cuDevicePrimaryCtxRelease_v2, "cuDevicePrimaryCtxRelease", 12000, false)                            \
    X(END_GRAPH, cuGraphExecDestroy, "cuGraphExecDestroy", 12000, false)

#define DEFINE(form, symbol, name, version, per_thread) form(symbol, per_thread ? CU_STREAM_PER_THREAD : NULL)
HOOKS(DEFINE)
/* clang-format on */

/* A name can mean functions with other signatures in other versions, so only a known address is replaced. */
static void wrap_found(const char *name, void **function)
{
    for (const struct wt_hook *hook = wt_driver_hooks; function && *function && hook->symbol; hook++) {
        void *known = NULL;
        int flags = hook->per_thread ? CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM
                                     : CU_GET_PROC_ADDRESS_LEGACY_STREAM;
        if (!strcmp(hook->name, name) &&
            !WT_DRIVER(cuGetProcAddress_v2)(name, &known, hook->version, flags, NULL) && known == *function) {
            *hook->real = known;
            *function = hook->wrapper;
        }
    }
}

WT_WRAPPER(CUresult, cuGetProcAddress, const char *name, void **function, int version, cuuint64_t flags)
{
    CUresult status = WT_REAL(cuGetProcAddress)(name, function, version, flags);
    wrap_found(name, status ? NULL : function);
    return status;
}

WT_WRAPPER(CUresult, cuGetProcAddress_v2, const char *name, void **function, int version, cuuint64_t flags,
           CUdriverProcAddressQueryResult *found)
{
    CUresult status = WT_REAL(cuGetProcAddress_v2)(name, function, version, flags, found);
    wrap_found(name, status ? NULL : function);
    return status;
}

#define ROW(form, symbol, name, version, per_thread)                                                         \
    {#symbol, (void *)wrap_##symbol, &real_##symbol, name, version, per_thread},
const struct wt_hook wt_driver_hooks[] = {
    HOOKS(ROW) ROW(, cuGetProcAddress, "cuGetProcAddress", 11030, false)
        ROW(, cuGetProcAddress_v2, "cuGetProcAddress", 12000, false){0}};
