/* Tells the core which op the next launches belong to, and what its operands are. */
#ifndef WT_INTERCEPT_TORCH_BRACKET_HPP
#define WT_INTERCEPT_TORCH_BRACKET_HPP

#include "intercept/torch/call.hpp"
#include "sim/launch/bridge.h"

namespace wt
{

class Bracket
{
  public:
    explicit Bracket(const Call &call)
    {
        for (size_t i = 0; i < call.arguments.size(); i++) {
            const IValue &value = call.arguments[i];
            if (!value.isList() || value.toListRef().empty())
                add(call.rule.arguments[i], value);
            else
                for (const IValue &item : value.toListRef())
                    add(call.rule.arguments[i], item);
        }
        point_at_shapes();
        wt_bracket_begin(call.rule.name.c_str(), operands.data(), operands.size());
    }
    Bracket(const Bracket &) = delete;

    ~Bracket()
    {
        wt_bracket_end();
    }

  private:
    c10::SmallVector<wt_operand, 12> operands;
    c10::SmallVector<int64_t, 64> shapes; /* Copied, because the op may resize an out= tensor. */

    void add(const ArgumentRule &argument, const IValue &value)
    {
        wt_operand &operand = operands.emplace_back(wt_operand{});
        operand.name = argument.name.c_str();
        operand.written = argument.written;
        if (value.isTensor() && value.toTensor().defined() && is_plain(value.toTensor())) {
            describe(operand, value.toTensor());
        } else if (value.isInt() || value.isBool()) {
            operand.kind = WT_OPERAND_INTEGER;
            operand.integer = value.isInt() ? value.toInt() : value.toBool();
        } else if (value.isDouble()) {
            operand.kind = WT_OPERAND_REAL;
            operand.real = value.toDouble();
        }
    }

    void describe(wt_operand &operand, const Tensor &tensor)
    {
        operand.kind = WT_OPERAND_TENSOR;
        operand.data = address(tensor);
        operand.rank = static_cast<int>(tensor.dim());
        operand.element_bytes = static_cast<int>(tensor.element_size());
        operand.element = is_integer(tensor)                      ? WT_ELEMENT_INTEGER
                          : tensor.scalar_type() == at::kBFloat16 ? WT_ELEMENT_BFLOAT
                                                                  : WT_ELEMENT_FLOAT;
        shapes.append(tensor.sizes().begin(), tensor.sizes().end());
        shapes.append(tensor.strides().begin(), tensor.strides().end());
    }

    void point_at_shapes()
    {
        const int64_t *next = shapes.data();
        for (wt_operand &operand : operands) {
            if (operand.kind != WT_OPERAND_TENSOR)
                continue;
            operand.sizes = next;
            operand.strides = next + operand.rank;
            next = operand.strides + operand.rank;
        }
    }
};

} // namespace wt

#endif
