/* What the files of a stepper share. A step is a few sections of ops, each of which depends on one count,
 * plus attention, which depends on every length.
 *
 * Each file calls only those before it: sink.c, all_reduce.c, products.c, attention.c, recurrent.c,
 * sparse.c, ops.c, sections.c, quick.c,
 * step.c. */
#ifndef WT_MODEL_STEP_PARTS_H
#define WT_MODEL_STEP_PARTS_H

#include "model/learned/pricer.h"
#include "model/step/formats.h"

/* What an op or a weight occurs once for. */
enum wt_scope {
    WT_IN_STAGE,
    WT_IN_LAYER,
    WT_IN_MLP_LAYER, /* One of the next two. */
    WT_IN_DENSE_LAYER,
    WT_IN_SPARSE_LAYER,
    WT_IN_MIXER_LAYER, /* One of the next two. */
    WT_IN_RECURRENT_LAYER,
    WT_IN_ATTENTION_LAYER, /* One of the next two. */
    WT_IN_FULL_LAYER,
    WT_IN_WINDOWED_LAYER,
    WT_IN_INDEXED_LAYER, /* With a compressed cache, these are the lightly compressed ones. */
    WT_IN_HEAVY_LAYER,
    WT_IN_UNCOMPRESSED_LAYER,
    WT_IN_FIRST_STAGE,
    WT_IN_LAST_STAGE,
    WT_IN_NEAR_HANDOVER, /* To a next stage in the same node. */
    WT_IN_FAR_HANDOVER,
    WT_SCOPE_COUNT
};

struct wt_pipeline_stage {
    double counts[WT_SCOPE_COUNT];
};

enum wt_matrix_id {
    WT_MATRIX_QKV, /* With latent attention, the compression of all three. */
    WT_MATRIX_QUERY_UP,
    WT_MATRIX_KV_UP,
    WT_MATRIX_OUT,
    WT_MATRIX_FULL_QKV, /* These two where the layers without a window have other heads. */
    WT_MATRIX_FULL_OUT,
    WT_MATRIX_OUT_GROUPS,
    WT_MATRIX_INDEX_QUERY,
    WT_MATRIX_INDEX_KEY,
    WT_MATRIX_LIGHT_COMPRESSOR,
    WT_MATRIX_HEAVY_COMPRESSOR,
    WT_MATRIX_RESIDUAL_MIX, /* For both halves of a layer. */
    WT_MATRIX_RECURRENT_IN,
    WT_MATRIX_GATES,
    WT_MATRIX_GATES_UP,
    WT_MATRIX_RECURRENT_OUT,
    WT_MATRIX_LAYER_INPUTS,
    WT_MATRIX_LAYER_INPUT_GATE,
    WT_MATRIX_LAYER_INPUT_OUT,
    WT_MATRIX_MLP_UP,
    WT_MATRIX_MLP_DOWN,
    WT_MATRIX_ROUTER,
    WT_MATRIX_SHARED_UP,
    WT_MATRIX_SHARED_DOWN,
    WT_MATRIX_SHARED_GATE,
    WT_MATRIX_TO_EXPERTS,
    WT_MATRIX_FROM_EXPERTS,
    WT_MATRIX_EXPERT_UP,
    WT_MATRIX_EXPERT_DOWN,
    WT_MATRIX_LOGITS,
    WT_MATRIX_COUNT
};

/* One GPU's part of a weight. `n` is 0 if the model has none such. */
struct wt_matrix {
    const char *name;
    enum wt_scope scope;
    enum wt_part part;
    int64_t n, k;
    bool bias;
};

/* What one GPU holds of each layer. */
struct wt_shard {
    int32_t heads, kv_heads, full_kv_heads, experts;
    struct wt_linear_attention recurrent;
    struct wt_matrix matrices[WT_MATRIX_COUNT];
};

static inline int64_t wt_convolved_width(const struct wt_linear_attention *sizes)
{
    return 2 * (int64_t)sizes->key_heads * sizes->key_dim + (int64_t)sizes->value_heads * sizes->value_dim;
}

/* The prices of some ops, for one occurrence of each scope. With one stage, all are under WT_IN_STAGE. */
struct wt_tally {
    double ns[WT_SCOPE_COUNT], joules[WT_SCOPE_COUNT];
    struct wt_time_split split; /* For all occurrences. */
};

struct wt_step_tables;
struct wt_profiled;

struct wt_stepper {
    const struct wt_gpu *gpu;
    struct wt_llm_shape shape;
    struct wt_llm_formats formats;
    struct wt_layout layout; /* With its defaults filled in. */
    struct wt_shard shard;
    struct wt_pipeline_stage *stages, whole;
    WT_ARRAY(char *) assumptions;
    WT_ARRAY(int32_t) lengths; /* Room for the sequences of an attention op that are not the batch's own. */
    struct wt_step_tables *tables;
    struct wt_pricer pricer;
    struct wt_profiled *profiled; /* With a learned file, which then stands for the shard and the sections. */
};

static inline int wt_tally_scopes(const struct wt_stepper *stepper)
{
    return stepper->layout.pp > 1 ? WT_SCOPE_COUNT : 1;
}

/* Checks the layout, and fills in the shard and the stages. */
int wt_stepper_lay_out(struct wt_stepper *stepper, struct wt_error *err);
struct wt_shard wt_shard_of(const struct wt_llm_shape *shape, const struct wt_layout *layout);
/* Fills in two matrices in a row. */
void wt_shard_mlp(struct wt_matrix *up, const struct wt_llm_shape *shape, struct wt_matrix like,
                  const char *down_name, int64_t width);
void wt_count_layers(struct wt_pipeline_stage *stage, const struct wt_llm_shape *shape, int32_t first,
                     int32_t count);

/* Where ops go as they are listed. */
struct wt_op_sink {
    struct wt_stepper *stepper;
    struct wt_tally tally;
    void (*visit)(void *context, const struct wt_step_op *op); /* May be NULL. */
    void *context;
    /* Ops are listed for the layers that keep a part in its usual format, or for the rest. This share of
     * their scope does not have them. */
    bool in_rest;
    double absent;
    bool beside; /* Ops run beside or inside another, and add only the time for which they keep the GPU busy.
                  */
};
/* Each skips an op whose scope never occurs. */
void wt_sink_op(struct wt_op_sink *sink, const char *name, enum wt_scope scope, const struct wt_op *op);
void wt_sink_pass(struct wt_op_sink *sink, const char *name, enum wt_scope scope, struct wt_elementwise work);
/* Kernels with next to no work. */
void wt_sink_launches(struct wt_op_sink *sink, const char *name, enum wt_scope scope, int launches);
/* Lists the ops of a part once for each format that it has. */
#define WT_FOR_FORMATS(sink, part)                                                                           \
    for (bool more = wt_sink_first_format(sink, part); more; more = wt_sink_next_format(sink))
bool wt_sink_first_format(struct wt_op_sink *sink, enum wt_part part);
bool wt_sink_next_format(struct wt_op_sink *sink);
const struct wt_weight_format *wt_sink_format(const struct wt_op_sink *sink, enum wt_part part);
void wt_sink_quantising(struct wt_op_sink *sink, enum wt_scope scope, enum wt_dtype dtype, int64_t values);
/* Two matrices in a row, and the activation between them. */
void wt_sink_mlp(struct wt_op_sink *sink, enum wt_matrix_id up, int64_t tokens);
/* Only so many of its output columns. */
void wt_sink_columns(struct wt_op_sink *sink, enum wt_matrix_id id, int64_t tokens, int64_t columns);
void wt_sink_matrix(struct wt_op_sink *sink, enum wt_matrix_id id, int64_t tokens);
/* Of 16-bit values, over the tensor-parallel GPUs. */
void wt_sink_all_reduce(struct wt_op_sink *sink, enum wt_scope scope, int64_t values);
void wt_tally_price(struct wt_tally *tally, const struct wt_stepper *stepper, enum wt_scope scope,
                    enum wt_op_kind kind, const struct wt_price *price, double share);
struct wt_step_cost wt_tally_cost(const struct wt_tally *tally, const struct wt_stepper *stepper);

/* The sections, with what each one's count is. It is 0 where a step has no such section. */
#define WT_SECTIONS(X)                                                                                       \
    X(LAYERS, wt_layer_ops)          /* Padded tokens. */                                                    \
    X(POOLING, wt_pooling_ops)       /* With data parallelism, the tokens that the ranks exchange. */        \
    X(SORTING, wt_sorting_ops)       /* With data parallelism, the padded tokens of all ranks. */            \
    X(EXPERTS, wt_expert_ops)        /* The tokens of all ranks. Padding goes to no expert. */               \
    X(DECODING, wt_decoding_ops)     /* Padded tokens, if all sequences decode. */                           \
    X(PREFILLING, wt_prefilling_ops) /* 1, if not. */                                                        \
    X(ABSORBING, wt_absorbing_ops)   /* With latent attention, the tokens in its absorbed form. */           \
    X(EXPANDING, wt_expanding_ops)   /* With latent attention, the context tokens of the other sequences. */ \
    X(SAMPLING, wt_sampling_ops)     /* Sampled sequences. */

#define X(id, function) WT_SECTION_##id,
enum wt_section { WT_SECTIONS(X) WT_SECTION_COUNT };
#undef X
#define X(id, function) void function(struct wt_op_sink *sink, int64_t count);
WT_SECTIONS(X)
#undef X

/* Behind DeepEP, quantised experts are grouped GEMMs such as DeepGEMM's, and not the kernels that were
 * measured. */
bool wt_groups_products(const struct wt_stepper *stepper);
/* The all-to-all of a step with so many tokens on all ranks together. */
enum wt_exchange_kernel wt_exchange_for(const struct wt_layout *layout, int64_t pooled_tokens);
void wt_section_ops(struct wt_op_sink *sink, enum wt_section section, int64_t count);
/* Their quick price. */
struct wt_step_cost wt_sections_cost(struct wt_stepper *stepper, const int64_t counts[WT_SECTION_COUNT]);
void wt_pool_counts(const struct wt_stepper *stepper, struct wt_pool pool, int64_t counts[WT_SECTION_COUNT]);
void wt_section_counts(const struct wt_stepper *stepper, const struct wt_batch *batch,
                       int64_t counts[WT_SECTION_COUNT]);

static inline bool wt_decodes(const struct wt_batch *batch, int32_t sequence)
{
    return batch->query_tokens[sequence] <= 1 + batch->drafted;
}

/* Whether latent attention takes that sequence's queries in its absorbed form. */
bool wt_is_absorbed(const struct wt_stepper *stepper, const struct wt_batch *batch, int32_t sequence);

/* What some kinds of layer add to the LAYERS section, and what they launch for a batch's own lengths. */
void wt_recurrent_layer_ops(struct wt_op_sink *sink, int64_t tokens);
void wt_indexer_layer_ops(struct wt_op_sink *sink, int64_t tokens);
void wt_compressor_layer_ops(struct wt_op_sink *sink, int64_t tokens);
void wt_recurrent_batch_ops(struct wt_op_sink *sink, const struct wt_batch *batch);
void wt_sparse_batch_ops(struct wt_op_sink *sink, const struct wt_batch *batch);
/* The last two, as far as the model has them. */
void wt_batch_ops(struct wt_op_sink *sink, const struct wt_batch *batch);

/* A model has one or two kinds of attention: full and windowed, or latent attention's two forms. */
enum { WT_ATTENTION_KINDS = 2 };
struct wt_attention_launch {
    const char *name;
    enum wt_scope scope;
    struct wt_op op;
};
/* False if the batch gives this kind no work. The op's arrays last until the next call. */
bool wt_attention_launch(struct wt_stepper *stepper, const struct wt_batch *batch, int kind,
                         struct wt_attention_launch *launch);

void wt_step_tables_free(struct wt_step_tables *tables);

#endif
