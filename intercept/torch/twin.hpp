/* An op's twin: the same ATen op on the CPU, over the memory of the CUDA tensors. */
#ifndef WT_INTERCEPT_TORCH_TWIN_HPP
#define WT_INTERCEPT_TORCH_TWIN_HPP

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/detail/CUDAHooksInterface.h>

#include "intercept/torch/known_floats.hpp"
#include "intercept/torch/zero.hpp"

namespace wt
{

/* What every stale float is taken to be. It is finite, not zero and a valid probability, so it passes the
 * checks that programs make on activations. */
constexpr double ORDINARY_FLOAT = 0.5;

/* One element, with the rank and type of `tensor`. */
inline Tensor ordinary_float_like(const Tensor &tensor)
{
    return new_cpu_tensor(c10::DimVector(tensor.dim(), 1), tensor.scalar_type()).fill_(ORDINARY_FLOAT);
}

/* Follows the state of the CUDA generator, so that torch.manual_seed repeats values, and leaves the program's
 * CPU generator alone. A generator's state cannot be read during capture. */
inline at::Generator private_generator(Call &call, const IValue &given)
{
    constexpr uint64_t spread = 0x9e3779b97f4a7c15;
    if (call.queue().capturing())
        return at::detail::createCPUGenerator(wt_control_pick(INT32_MAX));
    const at::Generator source =
        given.isGenerator() && given.toGenerator().defined()
            ? given.toGenerator()
            : at::detail::getCUDAHooks().getDefaultGenerator(call.queue().stream.device_index());
    const uint64_t seed = source.current_seed() + spread * source.get_offset();
    return at::detail::createCPUGenerator(seed ^ (seed >> 32)); /* The CPU's uses only the low half. */
}

class Twin
{
  public:
    enum Mode {
        EXACT,
        /* Each stale input is one ordinary float. The integers that come out are spread over the outputs. */
        ORDINARY_FLOATS,
    };

    /* Make it after the CUDA op has run, since that may resize an out= tensor. */
    Twin(Call &call, Mode twin_mode) : op(call.rule.op), mode(twin_mode)
    {
        arguments.reserve(call.arguments.size());
        for (size_t i = 0; i < call.arguments.size(); i++)
            arguments.push_back(on_cpu(call, call.rule.arguments[i], call.arguments[i]));
        for (size_t i = 0; i < call.results.size(); i++)
            if (call.rule.fresh_results[i])
                add_result(i, call.results[i]);
        counts_integers =
            call.rule.name == "aten::histc" && is_integer(*call.reads[0]) && call.writes.empty();
    }

    void operator()() const
    {
        try {
            compute();
        } catch (const std::exception &) {
            /* Zero is a valid index and length, which stale memory is not. */
            for (const Result &result : results)
                result.tensor.zero_();
            for (const Output &output : outputs)
                output.tensor.zero_();
            if (mode == EXACT)
                throw;
        }
    }

  private:
    struct Result {
        size_t position, item;
        Tensor tensor;
    };

    /* An argument that is written without being read. */
    struct Output {
        Tensor tensor, given;
    };

    c10::OperatorHandle op;
    Mode mode;
    bool counts_integers; /* Only CUDA's histc takes integers. */
    torch::jit::Stack arguments;
    c10::SmallVector<Result, 2> results;
    c10::SmallVector<Output, 2> outputs;

    IValue on_cpu(Call &call, const ArgumentRule &argument, const IValue &value)
    {
        if (value.isDevice())
            return c10::Device(c10::kCPU);
        if (argument.name == "generator")
            return private_generator(call, value);
        return map_tensors(value, [&](const Tensor &tensor) {
            return argument.read ? input(call, tensor) : output(call, tensor);
        });
    }

    Tensor input(Call &call, const Tensor &tensor) const
    {
        if (mode == ORDINARY_FLOATS && !is_known(tensor, call))
            return ordinary_float_like(tensor);
        if (tensor.is_cuda())
            return alias(tensor);
        return call.queue().immediate ? tensor : snapshot(tensor);
    }

    /* The CPU op is given a view of its own, since it is free to restride or resize an out= tensor. */
    Tensor output(const Call &call, const Tensor &tensor)
    {
        const bool direct = mode == EXACT || call.rule.family == Family::COPY;
        Tensor given = direct ? alias(tensor) : new_cpu_tensor({0}, tensor.scalar_type());
        if (wanted(tensor))
            outputs.push_back({alias(tensor), given});
        return given;
    }

    bool wanted(const Tensor &tensor) const
    {
        return tensor.numel() > 0 && (mode == EXACT || is_integer(tensor));
    }

    void add_result(size_t position, const IValue &value)
    {
        size_t item = 0;
        each_tensor(value, [&](const Tensor &tensor) {
            if (tensor.is_cuda() && wanted(tensor))
                results.push_back({position, item, alias(tensor)});
            item++;
        });
    }

    void compute() const
    {
        torch::jit::Stack stack = arguments;
        if (counts_integers)
            stack[0] = stack[0].toTensor().to(at::kDouble);
        op.callBoxed(stack);
        for (const Result &result : results) {
            const IValue &value = stack[result.position];
            deliver(result.tensor, (value.isList() ? value.toListRef()[result.item] : value).toTensor());
        }
        for (const Output &output : outputs)
            if (address(output.given) != address(output.tensor))
                deliver(output.tensor, output.given);
            else if (output.given.strides() != output.tensor.strides())
                deliver(output.tensor, output.given.clone());
    }

    void deliver(const Tensor &to, const Tensor &from) const
    {
        TORCH_CHECK(mode != EXACT || to.sizes() == from.sizes(), "the CPU's result has another shape");
        store(to, from);
    }
};

} // namespace wt

#endif
