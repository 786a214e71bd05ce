/* Made-up indices, for ops that would have chosen them by comparing floats that nobody computed. */
#ifndef WT_INTERCEPT_TORCH_INDICES_HPP
#define WT_INTERCEPT_TORCH_INDICES_HPP

#include "intercept/torch/call.hpp"

namespace wt
{

class MadeUpIndices
{
  public:
    MadeUpIndices(const Call &call, const Tensor &indices) : target(alias(indices))
    {
        const Tensor &input = call.arguments[0].toTensor();
        const bool sampling = call.rule.family == Family::SAMPLING;
        const IValue dim = sampling ? IValue(-1) : call.argument("dim");
        range = dim.isInt() && input.dim() > 0 ? input.size(dim.toInt()) : input.numel();
        const bool distinct =
            sampling ? !call.argument("replacement").toBool() : call.rule.family == Family::RANKING;
        if (distinct && target.dim() > 0) {
            target = target.transpose(dim.toInt(), -1);
            row_length = target.size(-1);
        }
    }

    void operator()() const
    {
        const Tensor picks = new_cpu_tensor(target.sizes(), at::kLong);
        auto *const data = static_cast<int64_t *>(address(picks));
        for (int64_t start = 0; start < picks.numel(); start += row_length) {
            /* Under a grammar every place of a ranking has the one token, whichever is sampled from it. */
            const int64_t allowed = wt_control_allowed_token(start / row_length, range);
            if (allowed >= 0)
                std::fill_n(data + start, row_length, allowed);
            else
                fill_row(data + start);
        }
        store(target, picks);
    }

  private:
    /* Enough for a router's choice of experts. The rest of a longer row, such as a sorted vocabulary, counts
     * upwards. */
    static constexpr int64_t INDEPENDENT_PICKS = 16;

    Tensor target;
    int64_t range;
    int64_t row_length = 1; /* The indices of a row are distinct. */

    void fill_row(int64_t *row) const
    {
        const int64_t picked = std::min(row_length, INDEPENDENT_PICKS);
        for (int64_t i = 0; i < row_length; i++) {
            const int64_t *const taken_end = row + std::min(i, picked);
            int64_t index = i < picked ? wt_control_pick(range) : after(row[i - 1]);
            while (std::find<const int64_t *>(row, taken_end, index) != taken_end)
                index = after(index);
            row[i] = index;
        }
    }

    int64_t after(int64_t index) const
    {
        return index + 1 == range ? 0 : index + 1;
    }
};

} // namespace wt

#endif
