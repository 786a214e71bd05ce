#include "model/step/draft.h"

#include "model/llm/config.h"
#include "model/step/parts.h"

#include <string.h>

static bool is_type(const struct wt_llm *llm, const char *model_type)
{
    const char *own = json_string_value(json_object_get(llm->config, "model_type"));
    return own && strcmp(own, model_type) == 0;
}

/* Qwen3-Next has one, of which its config says nothing. */
int64_t wt_draft_own_layers(const struct wt_llm *target)
{
    const json_t *count = wt_llm_setting(target, "num_nextn_predict_layers");
    count = count ? count : wt_llm_setting(target, "mtp_num_hidden_layers");
    return count ? json_integer_value(count) : is_type(target, "qwen3_next");
}

/* Whatever the model's other layers are, this one has attention, and experts if the model has. */
static void keep_one_layer(json_t *text, const struct wt_llm_shape *shape)
{
    static const char *const lists[] = {"layers_block_type", "hybrid_override_pattern", "mlp_layer_types",
                                        "mlp_only_layers",   "indexer_types",           "index_topk_pattern"};
    for (size_t i = 0; i < WT_COUNT(lists); i++)
        json_object_del(text, lists[i]);
    json_t *types = shape->ungated_mlp
                        ? json_pack("[ss]", "full_attention", shape->experts ? "moe" : "mlp")
                        : json_pack("[s]", shape->out_groups ? "sliding_attention" : "full_attention");
    json_object_update_new(text,
                           json_pack("{sI si so}", "num_hidden_layers", (json_int_t)json_array_size(types),
                                     "first_k_dense_replace", 0, "layer_types", types));
}

int wt_draft_own_layer(struct wt_llm *head, const struct wt_llm *target, struct wt_error *err)
{
    /* bench also drafts with models that are not described here. */
    struct wt_llm_shape shape;
    if (wt_llm_shape_read(&shape, target, NULL))
        shape = (struct wt_llm_shape){0};
    *head = (struct wt_llm){.name = wt_format("the model's own MTP layer"),
                            .config = json_deep_copy(target->config),
                            .quant_config = json_incref(target->quant_config),
                            .mtp_layer = shape.layers};
    json_t *inner = json_object_get(head->config, "text_config");
    keep_one_layer(json_is_object(inner) ? inner : head->config, &shape);
    json_object_del(head->config, "vision_config");
    return wt_llm_read_config(head, err);
}

int wt_draft_new_head(struct wt_llm *head, const struct wt_llm *target, struct wt_error *err)
{
    struct wt_llm_shape shape;
    *head = (struct wt_llm){.name = wt_format("a generated EAGLE head")};
    if (wt_llm_shape_read(&shape, target, err))
        return -1;
    if (shape.kv_rank)
        return wt_bad_input(err, "no draft head is generated for latent attention: give --draft-model");
    /* Beside a mixture of experts, it is as wide as what one token passes through there. */
    int64_t width = shape.experts
                        ? (int64_t)shape.top_k * shape.expert_intermediate + shape.shared_intermediate
                        : shape.intermediate;
    head->config = json_pack("{s[s] ss si si sI si si si si ss}", "architectures", "LlamaForCausalLM",
                             "model_type", "llama", "num_hidden_layers", 1, "hidden_size", shape.hidden,
                             "intermediate_size", (json_int_t)width, "num_attention_heads", shape.heads,
                             "num_key_value_heads", shape.kv_heads, "head_dim", shape.head_dim, "vocab_size",
                             shape.vocab, "torch_dtype", "bfloat16");
    if (target->context_tokens)
        json_object_set_new(head->config, "max_position_embeddings", json_integer(target->context_tokens));
    return wt_llm_read_config(head, err);
}

/* Every GPU has all of the matrix that joins the two inputs. */
int64_t wt_head_bytes(const struct wt_stepper *head)
{
    const struct wt_matrix *logits = &head->shard.matrices[WT_MATRIX_LOGITS];
    int64_t hidden = head->shape.hidden, shared = (head->shape.tied ? 1 : 2) * logits->n * logits->k;
    return wt_stepper_footprint(head).weight_bytes + 2 * (2 * hidden * hidden - shared);
}

struct wt_step_cost wt_head_joining_cost(struct wt_stepper *head, int32_t tokens)
{
    struct wt_op_sink sink = {.stepper = head};
    int64_t hidden = head->shape.hidden, bytes = 2 * hidden * tokens;
    enum wt_dtype dtype = head->formats.activations;
    wt_sink_pass(&sink, "copy hidden states", WT_IN_STAGE,
                 (struct wt_elementwise){.read_bytes = bytes, .write_bytes = bytes});
    wt_sink_op(
        &sink, "join inputs", WT_IN_STAGE,
        &(struct wt_op){WT_OP_GEMM, WT_IMPL_CUBLAS,
                        .gemm = {tokens, hidden, 2 * hidden, 1, dtype, dtype, .weights = WT_WEIGHTS_PLAIN}});
    return wt_tally_cost(&sink.tally, head);
}
