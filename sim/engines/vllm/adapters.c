/* Made-up LoRA adapters: their limits, and a PEFT folder of zeros that vLLM loads under many names. */
#include "base/file.h"
#include "sim/bench/launcher.h"
#include "sim/engines/vllm/features.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { USUAL_RANK = 16 };
/* The values of --max-lora-rank, but for 1. */
static const int32_t SLOT_RANKS[] = {8, 16, 32, 64, 128, 256, 320, WT_MOST_LORA_RANK};

static int take_count(struct wt_flags *flags, const char *name, int32_t least, int32_t most, int32_t *count,
                      struct wt_error *err)
{
    const struct wt_given_flag *given = wt_flag_given(flags, name);
    if (!given)
        return 0;
    double number = wt_parse_count(given->values[0]);
    if (!(number >= least && number <= most))
        return wt_flag_refuse_value(given, err, "a whole number from %d to %d", least, most);
    *count = (int32_t)number;
    wt_flags_take(flags, name);
    return 0;
}

static int32_t slot_rank_for(int32_t rank)
{
    size_t i = 0;
    while (SLOT_RANKS[i] < rank)
        i++;
    return SLOT_RANKS[i];
}

static int read_slots(struct wt_lora_slots *slots, struct wt_flags *flags, struct wt_error *err)
{
    if (take_count(flags, "--max-loras", 1, WT_MOST_ADAPTERS, &slots->count, err) ||
        take_count(flags, "--max-lora-rank", slots->rank, WT_MOST_LORA_RANK, &slots->rank, err))
        return -1;
    if (slots->rank != slot_rank_for(slots->rank))
        return wt_bad_input(err, "vLLM has no --max-lora-rank %d; the next is %d", slots->rank,
                            slot_rank_for(slots->rank));
    return 0;
}

int wt_adapters_read(struct wt_lora *lora, const struct wt_feature_options *options, const struct wt_llm *llm,
                     struct wt_flags *flags, struct wt_error *err)
{
    static const char *const REFUSED[] = {"--lora-modules", "--lora-target-modules"};
    struct wt_llm_shape shape;
    if (!options->lora_adapters)
        return options->lora_rank ? wt_bad_input(err, "--lora-rank needs --lora-adapters N") : 0;
    for (size_t i = 0; i < WT_COUNT(REFUSED); i++)
        if (wt_flag_value(flags, REFUSED[i]))
            return wt_bad_input(err, "the engine flag %s cannot go with --lora-adapters, which makes its own",
                                REFUSED[i]);
    if (wt_flag_given(flags, "--enable-lora") && !wt_flag_is_on(flags, "--enable-lora"))
        return wt_bad_input(err, "the engine flag --no-enable-lora cannot go with --lora-adapters");
    if (wt_llm_shape_read(&shape, llm, err))
        return -1;
    const char *unlike = shape.kv_rank                                      ? "latent attention"
                         : shape.recurrent.value_heads || shape.ungated_mlp ? "recurrent layers"
                         : shape.full_head_dim != shape.head_dim || shape.gated_attention
                             ? "heads of several sizes"
                             : NULL;
    if (unlike)
        return wt_bad_input(err, "--lora-adapters is not supported with %s, which %s has", unlike, llm->name);
    int32_t rank = options->lora_rank ? options->lora_rank : USUAL_RANK;
    *lora = (struct wt_lora){
        options->lora_adapters, rank, {options->lora_adapters, slot_rank_for(rank), shape.experts > 0}};
    wt_flags_take(flags, "--enable-lora");
    return read_slots(&lora->slots, flags, err);
}

struct tensors {
    json_t *header, *modules;
    int64_t rank, bytes;
};

static void add_tensor(struct tensors *tensors, char *name, int64_t rows, int64_t columns)
{
    int64_t begin = tensors->bytes;
    tensors->bytes += 2 * rows * columns;
    json_object_set_new(tensors->header, name,
                        json_pack("{ss s[II] s[II]}", "dtype", "BF16", "shape", (json_int_t)rows,
                                  (json_int_t)columns, "data_offsets", (json_int_t)begin,
                                  (json_int_t)tensors->bytes));
    free(name);
}

static void add_module(struct tensors *tensors, int32_t layers, const char *module, int64_t outputs,
                       int64_t inputs)
{
#define TENSOR_NAME "base_model.model.model.layers.%d.%s.lora_%c.weight"
    json_array_append_new(tensors->modules, json_string(strchr(module, '.') + 1));
    for (int32_t layer = 0; layer < layers; layer++) {
        add_tensor(tensors, wt_format(TENSOR_NAME, layer, module, 'A'), tensors->rank, inputs);
        add_tensor(tensors, wt_format(TENSOR_NAME, layer, module, 'B'), outputs, tensors->rank);
    }
}

/* The kernels read whole slots, whatever an adapter holds. So one that never leaves its slot is a single
 * matrix, which spares the host's memory, and one that is swapped has its true size. */
static void list_tensors(struct tensors *tensors, const struct wt_lora *lora,
                         const struct wt_llm_shape *shape)
{
    int64_t hidden = shape->hidden, width = shape->intermediate;
    int64_t queries = (int64_t)shape->heads * shape->head_dim,
            keys = (int64_t)shape->kv_heads * shape->head_dim;
    bool swapped = lora->adapters > lora->slots.count, fused = strcmp(shape->model_type, "phi3") == 0;
    int32_t layers = swapped ? shape->layers : 1;
    add_module(tensors, layers, "self_attn.o_proj", hidden, queries);
    if (!swapped)
        return;
    if (fused) {
        add_module(tensors, layers, "self_attn.qkv_proj", queries + 2 * keys, hidden);
        add_module(tensors, layers, "mlp.gate_up_proj", 2 * width, hidden);
    } else {
        add_module(tensors, layers, "self_attn.q_proj", queries, hidden);
        add_module(tensors, layers, "self_attn.k_proj", keys, hidden);
        add_module(tensors, layers, "self_attn.v_proj", keys, hidden);
    }
    if (lora->slots.attention_only)
        return;
    if (!fused) {
        add_module(tensors, layers, "mlp.gate_proj", width, hidden);
        add_module(tensors, layers, "mlp.up_proj", width, hidden);
    }
    add_module(tensors, layers, "mlp.down_proj", hidden, width);
}

/* The safetensors format: the header's length, the header, and the data, which here is a hole. */
static int write_weights(const char *path, const struct tensors *tensors, struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    char *header = json_dumps(tensors->header, JSON_COMPACT);
    size_t padded = (strlen(header) + 7) / 8 * 8;
    uint64_t length = htole64(padded);
    fwrite(&length, sizeof length, 1, output.stream);
    fprintf(output.stream, "%-*s", (int)padded, header);
    free(header);
    if (fflush(output.stream) == 0 &&
        ftruncate(fileno(output.stream), ftell(output.stream) + tensors->bytes) == 0)
        return wt_output_commit(&output, err);
    wt_error_set(err, WT_FAILED, "cannot write %s: %s", path, strerror(errno));
    wt_output_discard(&output);
    return -1;
}

static int write_files(const char *folder, const struct tensors *tensors, struct wt_error *err)
{
    json_t *config = json_pack("{ss sI sI sO}", "peft_type", "LORA", "r", (json_int_t)tensors->rank,
                               "lora_alpha", (json_int_t)tensors->rank, "target_modules", tensors->modules);
    char *text = json_dumps(config, JSON_INDENT(2)),
         *config_path = wt_format("%s/adapter_config.json", folder),
         *weights_path = wt_format("%s/adapter_model.safetensors", folder);
    int status =
        wt_file_write(config_path, text, strlen(text), err) ? -1 : write_weights(weights_path, tensors, err);
    free(weights_path);
    free(config_path);
    free(text);
    json_decref(config);
    return status;
}

/* Its name gives all that its contents depend on, so runs that race write the same bytes. */
static char *adapter_folder(const struct wt_lora *lora, const struct wt_llm *llm, struct wt_error *err)
{
    struct wt_llm_shape shape;
    if (wt_llm_shape_read(&shape, llm, err))
        return NULL;
    struct tensors tensors = {json_object(), json_array(), lora->rank, 0};
    list_tensors(&tensors, lora, &shape);
    char *below = wt_format("adapters/%s-%d-%d-%d-%d-%d-rank-%d-tensors-%zu", shape.model_type, shape.hidden,
                            shape.intermediate, shape.heads, shape.kv_heads, shape.head_dim, lora->rank,
                            json_object_size(tensors.header));
    char *folder = wt_cache_folder(below, err);
    if (folder && write_files(folder, &tensors, err)) {
        free(folder);
        folder = NULL;
    }
    free(below);
    json_decref(tensors.header);
    json_decref(tensors.modules);
    return folder;
}

static void add_count(struct wt_flags *flags, json_t *listed, const char *name, int32_t count,
                      const char *reason)
{
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    wt_add_listed_flag(flags, listed, name, text, reason);
}

static void add_modules(struct wt_flags *flags, json_t *listed, int32_t adapters, const char *folder)
{
    struct wt_words modules = {0};
    for (int32_t i = 0; i < adapters; i++)
        WT_PUSH(modules.list, wt_format(WT_ADAPTER_NAME "=%s", i, folder));
    char **values = wt_words_end(&modules);
    wt_flags_add(flags, "--lora-modules", (const char *const *)values);
    wt_words_free(values);
    wt_list_setting(listed, "--lora-modules", folder,
                    "this generated adapter, under a name for each one asked for");
}

int wt_adapters_provide(const struct wt_lora *lora, const struct wt_llm *llm, struct wt_flags *flags,
                        json_t *listed, struct wt_error *err)
{
    char *folder = adapter_folder(lora, llm, err);
    if (!folder)
        return -1;
    wt_add_listed_flag(flags, listed, "--enable-lora", NULL, "--lora-adapters asks for it");
    add_count(flags, listed, "--max-loras", lora->slots.count, "the adapters that one step may have");
    add_count(flags, listed, "--max-lora-rank", lora->slots.rank, "the rank of the slots that hold them");
    if (!wt_flag_value(flags, "--max-cpu-loras"))
        add_count(flags, listed, "--max-cpu-loras", WT_MAX(lora->adapters, lora->slots.count),
                  "no adapter is read from disk during the load");
    if (lora->slots.attention_only) {
        wt_flags_add(flags, "--lora-target-modules", (const char *[]){"qkv_proj", "o_proj", NULL});
        wt_list_setting(listed, "--lora-target-modules", NULL,
                        "qkv_proj and o_proj: the kernels of adapters on experts are not priced");
    }
    add_modules(flags, listed, lora->adapters, folder);
    free(folder);
    return 0;
}
