/* The hand-written kernels between a transformer's GEMMs: cache writes, norms, rotary embeddings,
 * activations. */
#include "sim/emulator/launch/family.h"
#include "sim/emulator/launch/from_ptx.h"
#include "sim/emulator/launch/unknown.h"

enum { OUT_OF_PLACE, IN_PLACE };

static struct wt_work *operands(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    if (!bracket)
        return NULL;
    int64_t read = 0, written = 0;
    for (const struct wt_operand *operand = bracket->operands; operand < bracket->operands + bracket->count;
         operand++)
        *(operand->written ? &written : &read) += wt_operand_bytes(operand);
    return wt_streaming_work(launch, rule->variant == IN_PLACE ? read + written : read, written);
}

enum { KEYS_AND_VALUES, TRITON_KEYS_AND_VALUES, LATENT };
static const struct cache_names {
    const char *key, *value, *cache, *slots;
} cache_names[] = {
    [KEYS_AND_VALUES] = {"key", "value", "key_cache", "slot_mapping"},
    [TRITON_KEYS_AND_VALUES] = {"key_ptr", "value_ptr", "key_cache_ptr", "slot_mapping_ptr"},
    [LATENT] = {"kv_c", "k_pe", "kv_cache", "slot_mapping"},
};

/* Touches one slot of the cache for each token. The keys may have padding rows beyond the slots. */
static struct wt_work *cache_write(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct cache_names *names = &cache_names[rule->variant];
    const struct wt_operand *key = wt_bracket_tensor(bracket, names->key),
                            *value = wt_bracket_tensor(bracket, names->value);
    const struct wt_operand *cache = wt_bracket_tensor(bracket, names->cache);
    const struct wt_operand *slots = wt_bracket_tensor(bracket, names->slots);
    if (!key || !value || !cache || !slots || key->rank < 1 || !key->sizes[0])
        return NULL;
    int64_t per_token = (wt_operand_elements(key) + wt_operand_elements(value)) / key->sizes[0];
    int64_t elements = per_token * wt_operand_elements(slots);
    return wt_streaming_work(launch, elements * key->element_bytes, elements * cache->element_bytes);
}

/* It copies floats as integers, so executing it would commit host memory for the whole cache. */
static struct wt_work *counted_cache_write(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    struct wt_op op;
    return wt_op_from_ptx(launch, &op)
               ? wt_work_new_op(sizeof(struct wt_work), &op, wt_readable_name(launch->function))
               : NULL;
}

/* Reads only the rows of its table that the positions name. */
static struct wt_work *rotary(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *table = wt_bracket_tensor(bracket, "cos_sin_cache");
    if (!table || table->rank != 2)
        return NULL;
    int64_t tokens = wt_operand_elements(wt_bracket_tensor(bracket, "positions"));
    int64_t rotated = wt_operand_bytes(wt_bracket_tensor(bracket, "query")) +
                      wt_operand_bytes(wt_bracket_tensor(bracket, "key"));
    return wt_streaming_work(launch, rotated + tokens * table->sizes[1] * table->element_bytes, rotated);
}

/* A gather from this GPU's part of the embedding table, which reads at most a row for each that it writes. */
static struct wt_work *embedding(const struct wt_kernel_launch *launch, const struct wt_rule *rule)
{
    (void)rule;
    const struct wt_bracket *bracket = wt_bracket_current();
    const struct wt_operand *table = wt_bracket_tensor(bracket, "weight"),
                            *ids = wt_bracket_tensor(bracket, "input_ids");
    if (!table || !ids || table->rank != 2)
        return NULL;
    int64_t bytes = wt_operand_elements(ids) * table->sizes[1] * table->element_bytes;
    return wt_streaming_work(launch, bytes, bytes);
}

/* vLLM's and SGLang's. The digits are the lengths in mangled names, which keep a pattern from matching a
 * longer name. */
const struct wt_rule wt_layer_rules[] = {
    {"30reshape_and_cache_flash_kernel", cache_write, KEYS_AND_VALUES},
    {"24reshape_and_cache_kernel", cache_write, KEYS_AND_VALUES},
    {WT_TRITON "reshape_and_cache_kernel_flash", cache_write, TRITON_KEYS_AND_VALUES},
    {"27concat_and_cache_mla_kernel", cache_write, LATENT},
    {"20store_kvcache_kernelI", counted_cache_write, 0},
    {"23fused_rope_store_kernelI", counted_cache_write, 0},
    {"_zero_kv_blocks_kernel", counted_cache_write},
    {"_fused_norm_rope_kernel", counted_cache_write},
    {"24merge_attn_states_kernel", operands, OUT_OF_PLACE},
    {"25fused_add_rms_norm_kernel", operands, IN_PLACE},
    {"4vllm15rms_norm_kernel", operands, OUT_OF_PLACE},
    {"4norm21FusedAddRMSNormKernelI", operands, IN_PLACE},
    {"4norm13RMSNormKernelI", operands, OUT_OF_PLACE},
    {"18act_and_mul_kernel", operands, OUT_OF_PLACE},
    {"4vllm17activation_kernel", operands, OUT_OF_PLACE},
    {"24swigluoai_and_mul_kernel", operands, OUT_OF_PLACE},
    {WT_OP "_C::relu_squared", operands, OUT_OF_PLACE},
    {"23rotary_embedding_kernel", rotary, 0},
    {"31vocab_parallel_embedding_kernel", embedding, 0},
    {0},
};
