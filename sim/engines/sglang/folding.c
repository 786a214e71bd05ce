/* When SGLang's ranks are not folded. The plug-in that folds them is in plugin/. */
#include "sim/bench/folding.h"
#include "sim/bench/settings.h"
#include "sim/engines/sglang/sglang.h"

static const char *const VARIABLES[] = {"SGLANG_ONE_VISIBLE_DEVICE_PER_PROCESS", "SGLANG_RUST_SERVER", NULL};

static const struct wt_unfolded_flag FLAGS[] = {
    /* Ranks do different work. */
    {.name = "--ep-dispatch-algorithm"},
    {.name = "--expert-distribution-recorder-mode"},
    {.name = "--init-expert-location"},
    {.name = "--json-model-override-args", .only_with = "expert"},
    /* They meet in kernels or code of which the mirrors know nothing. */
    {.name = "--enable-mscclpp"},
    {.name = "--enable-nvidia-megakernel"},
    {.name = "--enable-symm-mem"},
    {.name = "--forward-hooks"},
    {.name = "--moe-a2a-backend", .unless = "none"},
    /* These need SGLang's own way of starting its schedulers. */
    {.name = "--base-gpu-id", .unless = "0"},
    {.name = "--enable-memory-saver"},
    {.name = "--gated-launch-port"},
    {.name = "--gpu-id-step", .unless = "1"},
    {.name = "--grpc-port"},
    {.name = "--numa-node"},
    {.name = "--smg-grpc-mode"},
    {.name = "--use-ray"},
    {0},
};

static const char *const ALIKE_FLAGS[] = {"--disable-hybrid-swa-memory",
                                          "--enable-int8-mamba-checkpoint",
                                          "--enable-linear-replayssm",
                                          "--language-model-only",
                                          "--mamba-max-states-per-path",
                                          "--swa-full-tokens-ratio",
                                          NULL};

bool wt_sglang_splits_attention(const struct wt_situation *situation)
{
    struct wt_settings settings = {.tp = situation->layout->tp, .dp = situation->layout->dp};
    wt_sglang_write_degrees(&settings, situation->flags, wt_may_have_experts(situation->llm));
    return settings.attention_dp > 1 ||
           (settings.dp > 1 && wt_flag_given(situation->flags, "--enable-dp-attention"));
}

static const char *why_not(const struct wt_situation *situation)
{
    return wt_sglang_splits_attention(situation)
               ? "with data-parallel attention, all ranks wait for each other's hosts in every step"
               : NULL;
}

const struct wt_folding_rules wt_sglang_folding = {VARIABLES, FLAGS, ALIKE_FLAGS, why_not};
