/* Runtime API: peer access, and handles for other processes. */
#include "intercept/cuda/runtime/runtime.h"

#include <string.h>

/* Like cudaSetDevice, this gives the peer its context. */
static CUresult enable_access(int device, unsigned flags)
{
    CUcontext peer = wt_context_primary(device);
    if (!peer || device == wt_context_current()->device)
        return CUDA_ERROR_INVALID_DEVICE;
    if (!peer->active)
        WT_TRY(cuDevicePrimaryCtxRetain(&peer, device));
    return cuCtxEnablePeerAccess(peer, flags);
}

static CUresult open_memory(void **pointer, const cudaIpcMemHandle_t *handle, unsigned flags)
{
    CUipcMemHandle same;
    memcpy(&same, handle, sizeof same);
    return cuIpcOpenMemHandle((CUdeviceptr *)pointer, same, flags);
}

static CUresult open_event(cudaEvent_t *event, const cudaIpcEventHandle_t *handle)
{
    CUipcEventHandle same;
    memcpy(&same, handle, sizeof same);
    return cuIpcOpenEventHandle(event, same);
}

#define ON_DEVICES(one, other, call)                                                                         \
    (wt_context_primary(one) && wt_context_primary(other) ? (call) : CUDA_ERROR_INVALID_DEVICE)

/* clang-format off */
WT_RUNTIME_QUERY(cudaDeviceCanAccessPeer, (int *can, int device, int peer), cuDeviceCanAccessPeer(can, device, peer))
WT_RUNTIME_QUERY(cudaDeviceGetP2PAttribute, (int *value, enum cudaDeviceP2PAttr attribute, int device, int peer),
                 cuDeviceGetP2PAttribute(value, (CUdevice_P2PAttribute)attribute, device, peer))
WT_RUNTIME(cudaDeviceEnablePeerAccess, (int peer, unsigned flags), enable_access(peer, flags))
WT_RUNTIME(cudaDeviceDisablePeerAccess, (int peer),
           ON_DEVICES(peer, peer, cuCtxDisablePeerAccess(wt_context_primary(peer))))
WT_RUNTIME(cudaMemcpyPeer, (void *to, int to_device, const void *from, int from_device, size_t bytes),
           ON_DEVICES(to_device, from_device,
                      cuMemcpyPeer((CUdeviceptr)to, wt_context_primary(to_device), (CUdeviceptr)from,
                                   wt_context_primary(from_device), bytes)))
WT_RUNTIME(cudaMemcpyPeerAsync,
           (void *to, int to_device, const void *from, int from_device, size_t bytes, cudaStream_t stream),
           ON_DEVICES(to_device, from_device, cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, bytes, stream)))

WT_RUNTIME(cudaIpcGetMemHandle, (cudaIpcMemHandle_t *handle, void *pointer),
           cuIpcGetMemHandle((CUipcMemHandle *)handle, (CUdeviceptr)pointer))
WT_RUNTIME(cudaIpcOpenMemHandle, (void **pointer, cudaIpcMemHandle_t handle, unsigned flags),
           open_memory(pointer, &handle, flags))
WT_RUNTIME(cudaIpcCloseMemHandle, (void *pointer), cuIpcCloseMemHandle((CUdeviceptr)pointer))
WT_RUNTIME(cudaIpcGetEventHandle, (cudaIpcEventHandle_t *handle, cudaEvent_t event),
           cuIpcGetEventHandle((CUipcEventHandle *)handle, event))
WT_RUNTIME(cudaIpcOpenEventHandle, (cudaEvent_t *event, cudaIpcEventHandle_t handle), open_event(event, &handle))
/* clang-format on */
