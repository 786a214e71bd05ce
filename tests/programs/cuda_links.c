/* Prints, as JSON, what CUDA and NVML say of the link from GPU 0 to GPU 1, and how fast it copies. */
#include "tests/programs/cuda_check.h"

#include <nvml.h>
#include <stdio.h>

static int link_attribute(enum cudaDeviceP2PAttr attribute)
{
    int value;
    assert_int_equal(cudaDeviceGetP2PAttribute(&value, attribute, 0, 0), cudaErrorInvalidDevice);
    OK(cudaDeviceGetP2PAttribute(&value, attribute, 0, 1));
    return value;
}

static int nvml_allows(nvmlGpuP2PCapsIndex_t capability)
{
    nvmlDevice_t near, far;
    nvmlGpuP2PStatus_t status;
    OK(nvmlInit());
    OK(nvmlDeviceGetHandleByIndex(0, &near));
    OK(nvmlDeviceGetHandleByIndex(1, &far));
    OK(nvmlDeviceGetP2PStatus(near, far, capability, &status));
    return status == NVML_P2P_STATUS_OK;
}

/* 0 if the copy is refused. */
static double copy_gb_per_s(void *to, const void *from)
{
    cudaEvent_t start = stamp(NULL);
    cudaError_t refused = cudaMemcpyPeerAsync(to, 1, from, 0, GIB, NULL);
    assert_true(!refused || refused == cudaErrorPeerAccessUnsupported);
    return refused ? 0 : (double)GIB / 1e6 / between_ms(start, stamp(NULL));
}

/* The copy must follow the work of its source's GPU, and the other's later work must follow the copy. */
static void check_order(uint32_t *to, uint32_t *from)
{
    multiply(NULL, 8192);
    OK(append_digit(NULL, from, 2));
    cudaEvent_t written = stamp(NULL);
    OK(cudaSetDevice(1));
    OK(cudaMemcpyPeer(to, 1, from, 0, sizeof *to));
    assert_int_equal(read_cell(to), 2);
    OK(cudaEventQuery(written));
    OK(cudaSetDevice(0));
}

int main(void)
{
    int can, self, multicast;
    void *near, *far;
    OK(cudaSetDevice(1));
    OK(cudaMalloc(&far, GIB));
    OK(cudaSetDevice(0));
    OK(cudaMalloc(&near, GIB));
    OK(cudaDeviceCanAccessPeer(&can, 0, 1));
    OK(cudaDeviceCanAccessPeer(&self, 0, 0));
    assert_false(self);
    assert_int_equal(cudaDeviceCanAccessPeer(&self, 0, 2), cudaErrorInvalidDevice);
    assert_int_equal(link_attribute(cudaDevP2PAttrAccessSupported), can);
    assert_int_equal(nvml_allows(NVML_P2P_CAPS_INDEX_READ), can);
    assert_int_equal(nvml_allows(NVML_P2P_CAPS_INDEX_ATOMICS),
                     link_attribute(cudaDevP2PAttrNativeAtomicSupported));
    OK(cuDeviceGetAttribute(&multicast, CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED, 0));

    double before = copy_gb_per_s(far, near);
    assert_int_equal(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
    assert_int_equal(cudaDeviceEnablePeerAccess(0, 0), cudaErrorInvalidDevice);
    assert_int_equal(cudaDeviceEnablePeerAccess(1, 1), cudaErrorInvalidValue);
    assert_int_equal(cudaDeviceEnablePeerAccess(1, 0), can ? cudaSuccess : cudaErrorPeerAccessUnsupported);
    double after = copy_gb_per_s(far, near);
    if (after > 0)
        check_order(far, near);
    if (can) {
        assert_int_equal(cudaDeviceEnablePeerAccess(1, 0), cudaErrorPeerAccessAlreadyEnabled);
        OK(cudaDeviceDisablePeerAccess(1));
        OK(cudaDeviceEnablePeerAccess(1, 0));
        OK(cudaDeviceReset());
        assert_int_equal(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled);
    }
    printf("{\"peer\": %d, \"nvlink\": %d, \"multicast\": %d, \"gb_per_s\": [%.1f, %.1f]}\n", can,
           nvml_allows(NVML_P2P_CAPS_INDEX_NVLINK), multicast, before, after);
    return 0;
}
