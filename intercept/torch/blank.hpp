/* Large integer ops whose result is zeros because their input is. Engines unpack, transpose and repack dummy
 * integer weights as they load. Nothing has written those, and computing on them would commit them all. */
#ifndef WT_INTERCEPT_TORCH_BLANK_HPP
#define WT_INTERCEPT_TORCH_BLANK_HPP

#include "intercept/torch/call.hpp"

namespace wt
{

/* Zeroing less than this writes it, which saves nothing. */
constexpr int64_t LEAST_BLANK_OUTPUT_BYTES = 64 << 10;

/* A thin slice of a large table is quicker to compute than to look through. */
inline bool is_blank(const Tensor *tensor)
{
    return tensor->is_cuda() && is_integer(*tensor) && span_bytes(*tensor) <= 8 * byte_count(*tensor) &&
           wt_control_is_blank(address(*tensor), span_bytes(*tensor));
}

/* Engines pick the positive ones among a layer's scales with such a mask. If it held only trues, the list of
 * their places would take gigabytes. */
inline bool masks_weights(const Call &call)
{
    return is_one_of(call.rule.op, {"gt"}) && call.reads.size() == 1 && !is_integer(*call.reads[0]) &&
           byte_count(*call.outputs[0]) > MAX_BYTE_TENSOR_BYTES;
}

inline bool gives_zeros(Call &call)
{
    if (call.outputs.size() == 1 && masks_weights(call)) {
        call.note_synthesised();
        return true;
    }
    if (call.outputs.size() == 1 && is_one_of(call.rule.op, {"any"}))
        return !within_limit(*call.reads[0]) && call.queue().immediate && is_blank(call.reads[0]);
    if (call.outputs.size() != 1 || call.reads.empty() ||
        byte_count(*call.outputs[0]) < LEAST_BLANK_OUTPUT_BYTES || !call.queue().immediate)
        return false;
    if (is_one_of(call.rule.op, {"copy_", "__rshift__", "__lshift__", "bitwise_right_shift",
                                 "bitwise_left_shift", "bitwise_and", "index", "index_select", "sum"}))
        return is_blank(call.reads[0]);
    if (is_one_of(call.rule.op, {"index_fill_"})) {
        const IValue value = call.argument("value");
        return value.isScalar() && value.toScalar().toComplexDouble() == 0.0 && is_blank(call.reads[0]);
    }
    return is_one_of(call.rule.op, {"cat", "bitwise_or"}) &&
           std::all_of(call.reads.begin(), call.reads.end(), is_blank);
}

} // namespace wt

#endif
