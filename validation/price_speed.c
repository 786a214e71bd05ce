/* price_speed: what one call of wt_price_op costs, for the ops of Llama-3.1-8B on an H100. */
#include "base/random.h"
#include "model/price.h"

#include <stdio.h>
#include <time.h>

enum { CALLS = 50000, MAX_SEQUENCES = 256 };

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void time_op(const struct wt_gpu *gpu, const char *name, long size, struct wt_op op)
{
    struct wt_price price = {0};
    double start_ns = cpu_ns();
    for (int i = 0; i < CALLS; i++)
        price = wt_price_op(gpu, &op);
    printf("%-28s %8ld %8.0f ns a call, for a price of %.1f us\n", name, size, (cpu_ns() - start_ns) / CALLS,
           price.time_ns / 1e3);
}

int main(void)
{
    struct wt_gpu gpu;
    if (wt_gpu_find("h100-sxm", &gpu, NULL))
        return 1;
    for (int m = 1; m <= 4096; m *= 16)
        time_op(&gpu, "GEMM, tokens", m,
                (struct wt_op){WT_OP_GEMM,
                               .gemm = {m, 6144, 4096, 1, WT_DTYPE_BF16, .out_dtype = WT_DTYPE_BF16}});
    for (int64_t bytes = 1 << 14; bytes <= 1 << 26; bytes <<= 12)
        time_op(&gpu, "element-wise, bytes", bytes,
                (struct wt_op){WT_OP_ELEMENTWISE, .elementwise = {bytes, bytes, 0, bytes / 4096}});

    struct wt_random random = {1};
    int32_t query[MAX_SEQUENCES], context[MAX_SEQUENCES];
    for (int i = 0; i < MAX_SEQUENCES; i++) {
        query[i] = 1;
        context[i] = 100 + (int32_t)wt_random_below(&random, 3000);
    }
    struct wt_op op = {WT_OP_ATTENTION, WT_IMPL_FLASH_ATTENTION_3,
                       .attention = {1, query, context, 32, 8, 128, 128, .causal = true}};
    for (; op.attention.sequences <= MAX_SEQUENCES; op.attention.sequences *= 16)
        time_op(&gpu, "decode attention, sequences", op.attention.sequences, op);
    query[0] = context[0] = 2048;
    op.attention.sequences = 64;
    time_op(&gpu, "mixed attention, sequences", op.attention.sequences, op);
    return 0;
}
