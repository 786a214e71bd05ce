/* Decides what becomes of the outputs of an op whose CUDA kernels were only priced: they are computed, made
 * up, or left stale. */
#ifndef WT_INTERCEPT_TORCH_VALUES_HPP
#define WT_INTERCEPT_TORCH_VALUES_HPP

#include "intercept/torch/blank.hpp"
#include "intercept/torch/indices.hpp"
#include "intercept/torch/job.hpp"
#include "intercept/torch/twin.hpp"
#include "intercept/torch/zero.hpp"

namespace wt
{

inline bool has_integer_output(const Call &call)
{
    return std::any_of(call.outputs.begin(), call.outputs.end(),
                       [](const Tensor *tensor) { return is_integer(*tensor); });
}

/* As in `weights[weights == code] = 0`, with which dummy fp8 weights are rid of NaNs. */
inline bool masks_all_bytes(const Call &call, const Tensor &table)
{
    return holds_bytes(table) && std::any_of(call.reads.begin(), call.reads.end(), [&](const Tensor *tensor) {
               return tensor->scalar_type() == at::kBool && tensor->numel() == table.numel();
           });
}

/* Fills cost little, and DeepSeek-V4 clears a list of over 1,024 keys for each token of a step. */
inline bool is_modest_fill(const Call &call, const Tensor &tensor)
{
    return call.rule.family == Family::FILL && is_integer(tensor) && tensor.element_size() > 1 &&
           byte_count(tensor) <= 4 * MAX_INTEGER_BYTES;
}

/* Whether the tensors of one kind that the op goes through in full are all within the limit. */
inline bool fits(const Call &call, bool integers)
{
    const Tensor *table = !call.arguments.empty() && call.rule.arguments[0].table && integers
                              ? &call.arguments[0].toTensor()
                              : nullptr;
    if (table && masks_all_bytes(call, *table))
        table = nullptr;
    for (const Tensors *tensors : {&call.outputs, &call.reads})
        for (const Tensor *tensor : *tensors)
            if (tensor != table && is_integer(*tensor) == integers && !within_limit(*tensor) &&
                !is_modest_fill(call, *tensor))
                return false;
    return true;
}

inline bool has_twin(const Call &call)
{
    return call.rule.op.hasComputedKernelForDispatchKey(c10::DispatchKey::CPU);
}

inline bool is_zero_fill(const Call &call)
{
    if (call.rule.family != Family::FILL)
        return false;
    const IValue value = call.argument("value");
    return value.isNone() || (value.isScalar() && value.toScalar().toComplexDouble() == 0.0);
}

inline void synthesise(Call &call)
{
    call.note_synthesised();
    if (!call.rule.gives_indices()) {
        submit(call, Twin(call, Twin::ORDINARY_FLOATS));
        return;
    }
    for (const Tensor *tensor : call.outputs)
        if (is_integer(*tensor))
            submit(call, MadeUpIndices(call, *tensor));
}

/* Returns whether the outputs will hold true values. */
inline bool compute(Call &call)
{
    const bool integers = has_integer_output(call);
    if (integers && (is_zero_fill(call) || gives_zeros(call))) {
        ZeroFill fill(*call.outputs[0]);
        if (fill.is_lazy())
            return submit(call, std::move(fill));
    }
    const bool exact = fits(call, /*integers=*/false) && inputs_are_known(call);
    if (!integers && !exact)
        return false;
    if (!fits(call, /*integers=*/true) || !has_twin(call)) {
        if (integers)
            call.note_uncomputed();
        return false;
    }
    const PrivateCpu cpu;
    if (exact)
        return submit(call, Twin(call, Twin::EXACT), /*may_fail=*/!integers);
    synthesise(call);
    return false;
}

/* A copy to or from the host or another device. PyTorch makes it from copies on one device, which are hooked
 * in turn, and one cudaMemcpy. */
inline bool is_transfer(const Call &call)
{
    return call.rule.family == Family::COPY && call.plain &&
           call.writes[0]->device() != call.reads[0]->device();
}

inline void complete_large_transfer(Call &call)
{
    const Tensor &to = *call.writes[0], &from = *call.reads[0];
    if (!within_limit(to) || !within_limit(from)) {
        call.note_uncomputed();
        return;
    }
    /* The program may free pageable memory as soon as the op returns. */
    const bool pageable = (to.is_cpu() && !to.is_pinned()) || (from.is_cpu() && !from.is_pinned());
    const PrivateCpu cpu;
    auto copy = [target = alias(to), source = alias(from)] { store(target, source); };
    if (pageable && !call.queue().immediate) {
        call.queue().stream.synchronize();
        copy();
    } else {
        submit(call, std::move(copy));
    }
}

inline bool compute_copy(Call &call)
{
    const Tensor &to = *call.writes[0], &from = *call.reads[0];
    const bool small = to.numel() * std::max(to.element_size(), from.element_size()) <= CORE_COPY_BYTES;
    if (!is_transfer(call) && !(small && same_flat_layout(to, from)))
        return compute(call);
    if (!small && is_integer(to) && (from.is_cpu() || is_integer(from)))
        complete_large_transfer(call);
    return !is_integer(to) && within_limit(to) && is_known(from, call);
}

/* Pair by pair, since one list may mix integers with stale floats. */
inline void compute_each_copy(const Call &call)
{
    static const auto *const rule =
        new Rule(make_rule(c10::Dispatcher::singleton().findSchemaOrThrow("aten::copy_", ""), Family::COPY));
    for (size_t i = 0; i < call.writes.size(); i++) {
        Call pair(*rule, {*call.writes[i], *call.reads[i], false}, call.inner);
        pair.finish({});
        if (!pair.outputs.empty())
            mark_float_outputs(pair, is_transfer(pair) ? compute_copy(pair) : compute(pair));
    }
}

/* A result at the address of an input is a view. Large tensors of bytes are quantised floats. */
inline void name_custom_integers(const Call &call)
{
    for (const Tensor *output : call.outputs) {
        if (!output->is_cuda() || !is_integer(*output) || (holds_bytes(*output) && !within_limit(*output)))
            continue;
        const bool written = std::find(call.writes.begin(), call.writes.end(), output) != call.writes.end();
        if (written || std::none_of(call.reads.begin(), call.reads.end(), [&](const Tensor *input) {
                return address(*input) == address(*output);
            })) {
            call.note_uncomputed();
            return;
        }
    }
}

/* Call it once the CUDA op has run. */
inline void settle_outputs(Call &call)
{
    if (!call.plain || call.outputs.empty())
        return;
    switch (call.rule.family) {
    case Family::CUSTOM:
        name_custom_integers(call);
        [[fallthrough]];
    case Family::DROPOUT:
        return mark_float_outputs(call, false);
    case Family::COPY:
        return mark_float_outputs(call, compute_copy(call));
    case Family::COPY_EACH:
        return compute_each_copy(call);
    default:
        return mark_float_outputs(call, compute(call));
    }
}

} // namespace wt

#endif
