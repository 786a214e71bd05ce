/* What the bridge needs to know about an op, worked out once from its schema and the lists below. */
#ifndef WT_INTERCEPT_TORCH_RULES_HPP
#define WT_INTERCEPT_TORCH_RULES_HPP

#include <ATen/core/dispatch/Dispatcher.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace wt
{

enum class Family {
    ORDINARY,
    CUSTOM,     /* Not ATen's, so there is no CPU op to stand in for it. */
    DROPOUT,    /* Random with no generator argument. Its integers are masks and seeds for its backward. */
    COPY,       /* copy_ */
    COPY_EACH,  /* _foreach_copy_ */
    FILL,       /* fill_ and zero_ */
    HOST_SIZED, /* Its host code reads a count back from a kernel. */
    ONE_INDEX,  /* Gives one index along a dimension. */
    RANKING,    /* Gives distinct indices along a dimension. */
    SAMPLING,   /* multinomial */
};

struct ArgumentRule {
    std::string name;
    bool read, written;
    bool table; /* The op touches only the elements that it is given indices of, so any size will do. */
};

struct Rule {
    c10::OperatorHandle op;
    std::string name; /* Without the overload. */
    Family family;
    std::vector<ArgumentRule> arguments;
    std::vector<bool> fresh_results; /* False for a result that is one of the arguments. */

    /* The position of an argument, or -1. */
    int find(std::string_view argument) const
    {
        for (size_t i = 0; i < arguments.size(); i++)
            if (arguments[i].name == argument)
                return static_cast<int>(i);
        return -1;
    }

    bool gives_indices() const
    {
        return family == Family::ONE_INDEX || family == Family::RANKING || family == Family::SAMPLING;
    }
};

inline bool is_one_of(const c10::OperatorHandle &op, std::initializer_list<std::string_view> aten_names)
{
    constexpr std::string_view prefix = "aten::";
    std::string_view name = op.operator_name().name;
    return name.starts_with(prefix) &&
           std::find(aten_names.begin(), aten_names.end(), name.substr(prefix.size())) != aten_names.end();
}

/* Views, allocations and queries: they have a CUDA entry in the dispatcher but launch nothing. */
inline bool launches_nothing(const c10::OperatorHandle &op)
{
    for (const c10::Argument &result : op.schema().returns())
        if (result.alias_info() && !result.alias_info()->isWrite())
            return true;
    return op.hasTag(at::Tag::inplace_view) ||
           is_one_of(op, {"empty", "empty_strided", "_efficientzerotensor", "_resize_output_",
                          "record_stream", "is_set_to", "_local_scalar_dense", "_fused_sdp_choice"});
}

inline Family aten_family(const c10::OperatorHandle &op)
{
    if (is_one_of(op, {"copy_"}))
        return Family::COPY;
    if (is_one_of(op, {"_foreach_copy_"}))
        return Family::COPY_EACH;
    if (is_one_of(op, {"fill_", "zero_"}))
        return Family::FILL;
    if (is_one_of(op, {"nonzero", "equal", "_unique", "_unique2", "unique_dim", "unique_consecutive",
                       "unique_dim_consecutive"}))
        return Family::HOST_SIZED;
    if (is_one_of(op, {"argmax", "argmin", "max", "min", "median", "nanmedian", "mode", "kthvalue"}))
        return Family::ONE_INDEX;
    if (is_one_of(op, {"sort", "topk"}))
        return Family::RANKING;
    if (is_one_of(op, {"multinomial"}))
        return Family::SAMPLING;
    if (op.hasTag(at::Tag::nondeterministic_seeded) && !op.schema().argumentIndexWithName("generator"))
        return Family::DROPOUT;
    return Family::ORDINARY;
}

inline Rule make_rule(const c10::OperatorHandle &op, Family family)
{
    const bool overwrites =
        is_one_of(op, {"copy_", "_foreach_copy_", "fill_", "zero_", "_foreach_zero_", "random_", "uniform_",
                       "normal_", "exponential_", "bernoulli_", "_cummax_helper", "_cummin_helper"});
    const bool indexes =
        is_one_of(op, {"index", "index_select", "gather", "take", "_index_put_impl_", "put_", "scatter_",
                       "scatter_add_", "scatter_reduce_", "index_add_", "index_copy_", "index_fill_"});
    Rule rule{op, op.operator_name().name, family, {}, {}};
    for (const c10::Argument &argument : op.schema().arguments()) {
        const bool written = argument.alias_info() && argument.alias_info()->isWrite();
        const bool read = !written || !(overwrites || argument.is_out());
        rule.arguments.push_back({argument.name(), read, written, indexes && rule.arguments.empty()});
    }
    for (const c10::Argument &result : op.schema().returns())
        rule.fresh_results.push_back(!result.alias_info());
    return rule;
}

} // namespace wt

#endif
