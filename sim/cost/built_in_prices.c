/* The prices that ship. docs/cost.md credits their sources. */
#include "sim/cost/prices.h"

#define RUNPOD WT_RENT_PER_HOUR, false, "RunPod", "2026-03-16", "ai-infra-index"
#define LAMBDA WT_RENT_PER_HOUR, false, "Lambda", "2026-03-16", "ai-infra-index"
#define AZURE WT_RENT_PER_HOUR, false, "Azure", "2026-06", "vllm-cost-meter"
#define NEW_BARE WT_BUY_NEW, true, "", "2026-02-28", "ai-infra-index, as a rough estimate"
#define NEW_SERVER WT_BUY_NEW, false, "", "2026-08", "arXiv:2608.14614"
#define USED_BARE WT_BUY_USED, true, "", "2026-08", "arXiv:2608.14614"
#define USED_CLUSTER WT_BUY_USED, false, "", "2026-08", "arXiv:2608.14614"

/* Rents are on demand. The used V100's model is not stated, so it matches neither of the catalogue's. */
static const struct listing {
    enum wt_offer_kind kind;
    bool bare;
    const char *seller, *date, *source;
    const char *gpu;
    struct {
        int gpus;
        double usd;
    } units[4];
} LISTINGS[] = {
    {RUNPOD, "a40", {{1, 0.40}}},
    {RUNPOD, "rtx-a6000", {{1, 0.49}}},
    {RUNPOD, "a100-pcie-80gb", {{1, 1.39}}},
    {RUNPOD, "a100-sxm-80gb", {{1, 1.49}}},
    {RUNPOD, "l4", {{1, 0.39}}},
    {RUNPOD, "l40", {{1, 0.99}}},
    {RUNPOD, "l40s", {{1, 0.86}}},
    {RUNPOD, "rtx-4090", {{1, 0.59}}},
    {RUNPOD, "rtx-6000-ada", {{1, 0.77}}},
    {RUNPOD, "h100-pcie", {{1, 2.39}}},
    {RUNPOD, "h100-nvl", {{1, 3.07}}},
    {RUNPOD, "h100-sxm", {{1, 2.69}}},
    {RUNPOD, "h200-sxm", {{1, 3.59}}},
    {RUNPOD, "b200", {{1, 4.99}}},
    {RUNPOD, "b300", {{1, 6.59}}},
    {RUNPOD, "rtx-5090", {{1, 0.89}}},
    {RUNPOD, "rtx-pro-6000", {{1, 1.69}}},
    {LAMBDA, "a10", {{1, 0.86}}},
    {LAMBDA, "a100-sxm-40gb", {{1, 1.48}, {8, 11.84}}},
    {LAMBDA, "a100-sxm-80gb", {{8, 16.48}}},
    {LAMBDA, "h100-pcie", {{1, 2.86}}},
    {LAMBDA, "h100-sxm", {{1, 3.78}, {2, 7.34}, {4, 14.20}, {8, 27.52}}},
    {LAMBDA, "b200", {{1, 6.08}, {2, 11.94}, {4, 23.40}, {8, 45.92}}},
    {AZURE, "a100-pcie-80gb", {{1, 3.67}}},
    {AZURE, "h100-nvl", {{1, 6.98}}},
    {NEW_BARE, "a100-sxm-80gb", {{1, 15000}}},
    {NEW_BARE, "l40s", {{1, 8000}}},
    {NEW_BARE, "h100-sxm", {{1, 30000}}},
    {NEW_BARE, "h200-sxm", {{1, 35000}}},
    {NEW_BARE, "b200", {{1, 40000}}},
    {NEW_SERVER, "b200", {{8, 600000}}},
    {USED_BARE, "v100", {{1, 60}}},
    {USED_CLUSTER, "v100", {{128, 22000}}},
};

void wt_price_list_add_built_in(struct wt_price_list *list)
{
    for (const struct listing *item = LISTINGS; item < LISTINGS + WT_COUNT(LISTINGS); item++)
        for (size_t i = 0; i < WT_COUNT(item->units) && item->units[i].gpus; i++)
            WT_PUSH(list->offers, (struct wt_offer){.gpu = item->gpu,
                                                    .gpus = item->units[i].gpus,
                                                    .kind = item->kind,
                                                    .usd = item->units[i].usd,
                                                    .seller = item->seller,
                                                    .date = item->date,
                                                    .source = item->source,
                                                    .bare = item->bare});
}
