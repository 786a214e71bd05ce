/* Large pinned tensors of zeros, which an engine makes as it starts and then hardly touches. */
#ifndef WT_INTERCEPT_TORCH_PINNED_ZEROS_HPP
#define WT_INTERCEPT_TORCH_PINNED_ZEROS_HPP

#include <ATen/ops/zero_native.h>

#include "intercept/torch/tensors.hpp"
#include "sim/emulator/clock/clock.h"
#include "sim/emulator/launch/bridge.h"

namespace wt
{

/* In place of the CPU's `zero_`. While time warps, the fill has to take its time. */
inline Tensor &zero_on_cpu(Tensor &tensor)
{
    constexpr int64_t LEAST_BYTES = 16 << 20;
    if (byte_count(tensor) < LEAST_BYTES || !tensor.is_contiguous() || wt_clock_warps() ||
        !tensor.is_pinned())
        return at::native::zero_(tensor);
    wt_control_zero(tensor.mutable_data_ptr(), byte_count(tensor));
    return tensor;
}

} // namespace wt

#endif
