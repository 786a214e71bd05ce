/* Runtime API: streams, events and graphs. */
#include "intercept/cuda/runtime/runtime.h"

/* clang-format off */
#if CUDART_VERSION >= 13000
#define CAPTURE_INFO_WITH_EDGES cudaStreamGetCaptureInfo
#define DEPENDENCIES_WITH_EDGES cudaGraphNodeGetDependencies
#else
#define CAPTURE_INFO_WITH_EDGES cudaStreamGetCaptureInfo_v3
#define DEPENDENCIES_WITH_EDGES cudaGraphNodeGetDependencies_v2
WT_RUNTIME(cudaStreamGetCaptureInfo,
           (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
            const cudaGraphNode_t **frontier, size_t *count),
           (CUresult)CAPTURE_INFO_WITH_EDGES(stream, status, id, graph, frontier, NULL, count))
WT_RUNTIME(cudaGraphNodeGetDependencies, (cudaGraphNode_t node, cudaGraphNode_t *nodes, size_t *count),
           cuGraphNodeGetDependencies(node, nodes, NULL, count))
#endif

WT_RUNTIME(cudaStreamCreate, (cudaStream_t *stream), cuStreamCreate(stream, CU_STREAM_DEFAULT))
WT_RUNTIME(cudaStreamCreateWithFlags, (cudaStream_t *stream, unsigned flags), cuStreamCreate(stream, flags))
WT_RUNTIME(cudaStreamCreateWithPriority, (cudaStream_t *stream, unsigned flags, int priority),
           cuStreamCreateWithPriority(stream, flags, priority))
WT_RUNTIME(cudaStreamDestroy, (cudaStream_t stream), cuStreamDestroy(stream))
WT_RUNTIME(cudaStreamGetPriority, (cudaStream_t stream, int *priority), cuStreamGetPriority(stream, priority))
WT_RUNTIME(cudaStreamGetFlags, (cudaStream_t stream, unsigned *flags), cuStreamGetFlags(stream, flags))
WT_RUNTIME(cudaStreamGetId, (cudaStream_t stream, unsigned long long *id), cuStreamGetId(stream, id))
WT_RUNTIME(cudaStreamGetDevice, (cudaStream_t stream, int *device), cuStreamGetDevice(stream, device))
WT_RUNTIME(cudaStreamQuery, (cudaStream_t stream), cuStreamQuery(stream))
WT_RUNTIME(cudaStreamSynchronize, (cudaStream_t stream), cuStreamSynchronize(stream))
WT_RUNTIME(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
           cuStreamWaitEvent(stream, event, flags))
WT_RUNTIME(cudaStreamAddCallback, (cudaStream_t stream, cudaStreamCallback_t callback, void *data, unsigned flags),
           cuStreamAddCallback(stream, (CUstreamCallback)callback, data, flags))
WT_RUNTIME(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *data),
           cuLaunchHostFunc(stream, function, data))

WT_RUNTIME(cudaEventCreate, (cudaEvent_t *event), cuEventCreate(event, CU_EVENT_DEFAULT))
WT_RUNTIME(cudaEventCreateWithFlags, (cudaEvent_t *event, unsigned flags), cuEventCreate(event, flags))
WT_RUNTIME_QUERY(cudaEventDestroy, (cudaEvent_t event), cuEventDestroy(event))
WT_RUNTIME(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream), cuEventRecord(event, stream))
WT_RUNTIME(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
           cuEventRecordWithFlags(event, stream, flags))
WT_RUNTIME_QUERY(cudaEventQuery, (cudaEvent_t event), cuEventQuery(event))
WT_RUNTIME_QUERY(cudaEventSynchronize, (cudaEvent_t event), cuEventSynchronize(event))
WT_RUNTIME_QUERY(cudaEventElapsedTime, (float *ms, cudaEvent_t start, cudaEvent_t end),
                 cuEventElapsedTime(ms, start, end))

WT_RUNTIME_QUERY(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode *mode),
                 cuThreadExchangeStreamCaptureMode((CUstreamCaptureMode *)mode))
WT_RUNTIME(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
           cuStreamBeginCapture(stream, (CUstreamCaptureMode)mode))
WT_RUNTIME(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph), cuStreamEndCapture(stream, graph))
WT_RUNTIME(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
           cuStreamIsCapturing(stream, (CUstreamCaptureStatus *)status))
WT_RUNTIME(CAPTURE_INFO_WITH_EDGES,
           (cudaStream_t stream, enum cudaStreamCaptureStatus *status, unsigned long long *id, cudaGraph_t *graph,
            const cudaGraphNode_t **frontier, const cudaGraphEdgeData **edges, size_t *count),
           cuStreamGetCaptureInfo(stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, frontier,
                                  (const CUgraphEdgeData **)edges, count))
WT_RUNTIME(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
           cuGraphGetNodes(graph, nodes, count))
WT_RUNTIME(DEPENDENCIES_WITH_EDGES,
           (cudaGraphNode_t node, cudaGraphNode_t *nodes, cudaGraphEdgeData *edges, size_t *count),
           cuGraphNodeGetDependencies(node, nodes, (CUgraphEdgeData *)edges, count))
WT_RUNTIME(cudaGraphDestroy, (cudaGraph_t graph), cuGraphDestroy(graph))
WT_RUNTIME(cudaGraphInstantiate, (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags),
           cuGraphInstantiateWithFlags(exec, graph, flags))
WT_RUNTIME(cudaGraphInstantiateWithFlags, (cudaGraphExec_t *exec, cudaGraph_t graph, unsigned long long flags),
           cuGraphInstantiateWithFlags(exec, graph, flags))
WT_RUNTIME(cudaGraphExecUpdate, (cudaGraphExec_t exec, cudaGraph_t graph, cudaGraphExecUpdateResultInfo *info),
           cuGraphExecUpdate(exec, graph, (CUgraphExecUpdateResultInfo *)info))
WT_RUNTIME(cudaGraphUpload, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphUpload(exec, stream))
WT_RUNTIME(cudaGraphLaunch, (cudaGraphExec_t exec, cudaStream_t stream), cuGraphLaunch(exec, stream))
WT_RUNTIME(cudaGraphExecDestroy, (cudaGraphExec_t exec), cuGraphExecDestroy(exec))
WT_RUNTIME(cudaUserObjectCreate,
           (cudaUserObject_t *object, void *pointer, cudaHostFn_t destroy, unsigned refs, unsigned flags),
           cuUserObjectCreate(object, pointer, destroy, refs, flags))
WT_RUNTIME(cudaUserObjectRetain, (cudaUserObject_t object, unsigned count), cuUserObjectRetain(object, count))
WT_RUNTIME(cudaUserObjectRelease, (cudaUserObject_t object, unsigned count), cuUserObjectRelease(object, count))
WT_RUNTIME(cudaGraphRetainUserObject, (cudaGraph_t graph, cudaUserObject_t object, unsigned count, unsigned flags),
           cuGraphRetainUserObject(graph, object, count, flags))
/* clang-format on */
