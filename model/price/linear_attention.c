/* Gated DeltaNet (Yang et al., 2024), KDA (Kimi Team, 2025) and Mamba 2 (Dao and Gu, 2024). A decode reads
 * and writes the whole state. A prefill walks over chunks of tokens, each of which needs the state that the
 * one before it left. */
#include "base/memory.h"
#include "model/price/peaks.h"

enum { CHUNK_TOKENS = 64, USUAL_STATE_VALUES = 128 * 128, ACTIVATION_BYTES = 2 };

/* An SM's clocks for one chunk of one head with the usual state. Round figures from aiconfigurator's timings
 * on H200 and B200. Mamba's Triton kernels were not measured, and are taken to be as fast as its fused one.
 */
static const double fused_clocks[] = {
    [WT_RECURRENCE_GATED_DELTA] = 5500, [WT_RECURRENCE_KDA] = 11000, [WT_RECURRENCE_MAMBA] = 21000};
static const double triton_clocks[] = {
    [WT_RECURRENCE_GATED_DELTA] = 40000, [WT_RECURRENCE_KDA] = 70000, [WT_RECURRENCE_MAMBA] = 21000};
/* From the same timings. Of Triton's launches, only the one that hands the state on is serial. */
static const double serial_triton_clocks = 1500, convolution_clocks_per_value = 0.42;

static double state_values(const struct wt_linear_attention *linear)
{
    return (double)linear->key_dim * linear->value_dim;
}

static double state_bytes(const struct wt_linear_attention *linear)
{
    return linear->value_heads * state_values(linear) * (linear->narrow_state ? 2 : 4);
}

/* One token's queries, keys and values. */
static double input_values(const struct wt_linear_attention *linear)
{
    return 2.0 * linear->key_heads * linear->key_dim + (double)linear->value_heads * linear->value_dim;
}

static double token_bytes(const struct wt_linear_attention *linear)
{
    return ACTIVATION_BYTES * (input_values(linear) + (double)linear->value_heads * linear->value_dim);
}

static struct wt_demand spread(const struct wt_gpu *gpu, double bytes)
{
    struct wt_demand demand = {.family = WT_FAMILY_STREAMING, .balance = 1, .sm.bytes = bytes / gpu->sms};
    wt_demand_memory(&demand, gpu, bytes, bytes);
    return demand;
}

static struct wt_demand convolution(const struct wt_gpu *gpu, const struct wt_linear_attention *linear)
{
    double values = (double)linear->tokens * input_values(linear);
    double kept = (double)linear->sequences * input_values(linear) * WT_MAX(linear->conv_width - 1.0, 0);
    double bytes = 2 * ACTIVATION_BYTES * (values + kept);
    struct wt_demand demand = spread(gpu, bytes);
    demand.sm.math_ns = values * convolution_clocks_per_value / (gpu->sms * wt_clocks_per_ns(gpu));
    return demand;
}

static struct wt_demand update(const struct wt_gpu *gpu, const struct wt_linear_attention *linear)
{
    double tokens = (double)linear->tokens;
    double bytes = ((double)linear->sequences + tokens) * state_bytes(linear) + tokens * token_bytes(linear);
    struct wt_demand demand = spread(gpu, bytes);
    /* The decay, the state's update and the output, for each value of the state. */
    demand.sm.math_ns = demand.pipeline_ns[WT_PIPELINE_FMA] = 5 * tokens * linear->value_heads *
                                                              state_values(linear) /
                                                              wt_math_peak(gpu, WT_DTYPE_FP32).flops_per_ns;
    return demand;
}

bool wt_scans_in_triton(const struct wt_gpu *gpu, const struct wt_linear_attention *linear,
                        enum wt_op_impl impl)
{
    return impl == WT_IMPL_TRITON || linear->recurrence == WT_RECURRENCE_MAMBA ||
           wt_architecture_of(gpu) < WT_ARCHITECTURE_HOPPER;
}

/* A fused kernel gives an SM to each head of each sequence. Triton's spread the chunks over all SMs. */
static struct wt_demand scan(const struct wt_gpu *gpu, const struct wt_linear_attention *linear, bool triton)
{
    double sequences = (double)linear->sequences, tokens = (double)linear->tokens;
    double bytes = 2 * sequences * state_bytes(linear) + tokens * token_bytes(linear);
    struct wt_demand demand = spread(gpu, bytes);
    struct wt_math_peak peak = wt_math_peak(gpu, WT_DTYPE_BF16);
    demand.pipeline_ns[peak.pipeline] =
        4 * tokens * linear->value_heads * state_values(linear) / peak.flops_per_ns;

    double mean_chunks = wt_divide_up(tokens / sequences, CHUNK_TOKENS),
           walks = sequences * linear->value_heads;
    double longest_chunks = WT_MAX(wt_divide_up((double)linear->longest_tokens, CHUNK_TOKENS), mean_chunks);
    double chunk_clocks = (triton ? triton_clocks : fused_clocks)[linear->recurrence] * state_values(linear) /
                          USUAL_STATE_VALUES;
    double average_clocks = walks * mean_chunks * chunk_clocks / gpu->sms;
    double clocks = triton
                        ? WT_MAX(average_clocks, chunk_clocks) + longest_chunks * serial_triton_clocks
                        : chunk_clocks * WT_MAX(longest_chunks, wt_divide_up(walks, gpu->sms) * mean_chunks);
    demand.sm.math_ns = clocks / wt_clocks_per_ns(gpu);
    /* Each walk loads and stores its state, outside its main loop. */
    demand.sm.edge_bytes = 2 * wt_divide_up(walks, gpu->sms) * state_bytes(linear) / linear->value_heads;
    demand.balance = average_clocks / clocks;
    return demand;
}

struct wt_demand wt_linear_attention_demand(const struct wt_gpu *gpu,
                                            const struct wt_linear_attention *linear, enum wt_op_impl impl)
{
    if (linear->sequences <= 0 || linear->tokens <= 0 || linear->key_heads <= 0 || linear->key_dim <= 0 ||
        linear->value_heads <= 0 || linear->value_dim <= 0)
        return (struct wt_demand){.family = WT_FAMILY_STREAMING};
    if (linear->part == WT_LINEAR_SCAN)
        return scan(gpu, linear, wt_scans_in_triton(gpu, linear, impl));
    return linear->part == WT_LINEAR_UPDATE ? update(gpu, linear) : convolution(gpu, linear);
}
