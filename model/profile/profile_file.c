/* The learned file. Users keep these, so any change of meaning needs a new version. */
#include "base/file.h"
#include "base/json.h"
#include "model/profile/op_json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char FORMAT[] = "warptime-learned";
enum { VERSION = 1, MOST_OPS = 4096, MOST_GPUS = 1024 };

static const struct member {
    const char *key;
    enum { TEXT, TEXT_OR_NULL, COUNT, LARGE_COUNT, TIME, TIMES } type;
    size_t offset;
    int64_t least, most;
} MEMBERS[] = {
#define MEMBER(key, type, member, least, most)                                                               \
    {                                                                                                        \
        key, type, offsetof(struct wt_profile, member), least, most                                          \
    }
#define HOST(name, type, member) MEMBER("host_" name "_ns", type, host.member, 0, INT64_C(100000000000))
    MEMBER("model", TEXT, model, 0, 0),
    MEMBER("model_type", TEXT, model_type, 0, 0),
    MEMBER("config_digest", TEXT, config_digest, 0, 0),
    MEMBER("engine", TEXT, engine, 0, 0),
    MEMBER("engine_version", TEXT, engine_version, 0, 0),
    MEMBER("quantization", TEXT_OR_NULL, quantization, 0, 0),
    MEMBER("gpu", TEXT, gpu, 0, 0),
    MEMBER("gpu_class", TEXT, gpu_class, 0, 0),
    MEMBER("tp", COUNT, tp, 1, MOST_GPUS),
    MEMBER("ep", COUNT, ep, 1, MOST_GPUS),
    MEMBER("gpus_per_node", COUNT, gpus_per_node, 1, MOST_GPUS),
    MEMBER("gpu_memory_bytes", LARGE_COUNT, gpu_memory_bytes, 1, INT64_C(1) << 50),
    MEMBER("weight_bytes_per_gpu", LARGE_COUNT, weight_bytes, 1, INT64_C(1) << 50),
    MEMBER("kv_cache_tokens", LARGE_COUNT, kv_cache_tokens, 1, INT64_C(1) << 40),
    MEMBER("most_tokens", COUNT, most_tokens, 1, INT32_MAX),
    MEMBER("most_sequences", COUNT, most_sequences, 1, INT32_MAX),
    MEMBER("longest_absorbed_tokens", COUNT, longest_absorbed_tokens, 0, INT32_MAX),
    HOST("decode", TIMES, layers_ns[WT_STEP_DECODE][false]),
    HOST("graph_decode", TIMES, layers_ns[WT_STEP_DECODE][true]),
    HOST("prefill", TIMES, layers_ns[WT_STEP_PREFILL][false]),
    HOST("graph_prefill", TIMES, layers_ns[WT_STEP_PREFILL][true]),
    HOST("mixed", TIMES, layers_ns[WT_STEP_MIXED][false]),
    HOST("graph_mixed", TIMES, layers_ns[WT_STEP_MIXED][true]),
    HOST("step", TIME, step_ns),
    HOST("sequence", TIME, sequence_ns),
#undef HOST
#undef MEMBER
};

static json_t *member_json(const struct wt_profile *profile, const struct member *member)
{
    const void *value = (const char *)profile + member->offset;
    if (member->type == TEXT || member->type == TEXT_OR_NULL)
        return wt_json_text(*(const char *const *)value);
    if (member->type == TIMES)
        return wt_bracket_times_json(value);
    return json_integer(member->type == COUNT  ? *(const int32_t *)value
                        : member->type == TIME ? llround(*(const double *)value)
                                               : *(const int64_t *)value);
}

json_t *wt_profile_json(const struct wt_profile *profile)
{
    json_t *json =
        json_pack("{ss si ss}", "format", FORMAT, "version", VERSION, "writer", "warptime " WT_VERSION);
    for (size_t i = 0; i < WT_COUNT(MEMBERS); i++)
        json_object_set_new(json, MEMBERS[i].key, member_json(profile, &MEMBERS[i]));
    json_t *ops = json_array();
    WT_EACH(op, profile->ops)
        json_array_append_new(ops, wt_profiled_op_json(op));
    json_object_update_new(json, json_pack("{so so so}", "engine_flags", wt_json_texts(profile->engine_flags),
                                           "assumptions", json_deep_copy(profile->assumptions), "ops", ops));
    return json;
}

/* A line for each member and each op. */
int wt_profile_save(const struct wt_profile *profile, const char *path, struct wt_error *err)
{
    enum { STYLE = JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(10) };
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    json_t *json = wt_profile_json(profile), *value;
    const char *key, *separator = "{";
    json_object_foreach(json, key, value) {
        fprintf(output.stream, "%s\n\"%s\": ", separator, key);
        separator = ",";
        if (strcmp(key, "ops") != 0) {
            json_dumpf(value, output.stream, STYLE);
            continue;
        }
        for (size_t i = 0; i < json_array_size(value); i++) {
            fputs(i ? ",\n" : "[\n", output.stream);
            json_dumpf(json_array_get(value, i), output.stream, STYLE);
        }
        fputs("\n]", output.stream);
    }
    fputs("\n}\n", output.stream);
    json_decref(json);
    return wt_output_commit(&output, err);
}

static int read_member(struct wt_profile *profile, const struct member *member, struct wt_error *err)
{
    const json_t *json = json_object_get(profile->json, member->key);
    void *value = (char *)profile + member->offset;
    if (!json)
        return wt_bad_input(err, "it has no \"%s\"", member->key);
    if (member->type == TEXT || member->type == TEXT_OR_NULL) {
        *(const char **)value = json_string_value(json);
        return json_is_string(json) || (member->type == TEXT_OR_NULL && json_is_null(json))
                   ? 0
                   : wt_bad_input(err, "\"%s\" must be a text", member->key);
    }
    if (member->type == TIMES)
        return wt_bracket_times_read(value, member->key, json, (double)member->most, err);
    int64_t number = json_is_integer(json) ? json_integer_value(json) : -1;
    if (number < member->least || number > member->most)
        return wt_bad_input(err, "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, member->key,
                            member->least, member->most);
    if (member->type == COUNT)
        *(int32_t *)value = (int32_t)number;
    else if (member->type == TIME)
        *(double *)value = (double)number;
    else
        *(int64_t *)value = number;
    return 0;
}

static const json_t *texts_at(const json_t *json, const char *key, struct wt_error *err)
{
    const json_t *texts = json_object_get(json, key);
    bool valid = json_is_array(texts);
    for (size_t i = 0; i < json_array_size(texts); i++)
        valid &= json_is_string(json_array_get(texts, i));
    if (!valid)
        wt_error_set(err, WT_BAD_INPUT, "\"%s\" must be a list of texts", key);
    return valid ? texts : NULL;
}

static int read_lists(struct wt_profile *profile, struct wt_error *err)
{
    const json_t *flags = texts_at(profile->json, "engine_flags", err);
    if (!flags || !(profile->assumptions = texts_at(profile->json, "assumptions", err)))
        return -1;
    profile->engine_flags = wt_alloc(json_array_size(flags) + 1, sizeof *profile->engine_flags);
    for (size_t i = 0; i < json_array_size(flags); i++)
        profile->engine_flags[i] = (char *)json_string_value(json_array_get(flags, i));
    return 0;
}

static int read_ops(struct wt_profile *profile, struct wt_error *err)
{
    json_t *ops = json_object_get(profile->json, "ops");
    if (!json_is_array(ops) || json_array_size(ops) > MOST_OPS)
        return wt_bad_input(err, "\"ops\" must be a list of at most %d", MOST_OPS);
    int attentions = 0, attention_layers = 0;
    bool has_logits = false;
    for (size_t i = 0; i < json_array_size(ops); i++) {
        struct wt_profiled_op op;
        struct wt_error cause;
        if (wt_profiled_op_read(&op, json_array_get(ops, i), &cause))
            return wt_bad_input(err, "op %zu (%s): %s", i + 1, op.name ? op.name : "no name", cause.message);
        WT_PUSH(profile->ops, op);
        attentions += op.op.kind == WT_OP_ATTENTION;
        attention_layers += op.op.kind == WT_OP_ATTENTION ? wt_profiled_layers(&op) : 0;
        has_logits |= op.op.kind == WT_OP_GEMM && op.samples;
    }
    if (!attention_layers || !has_logits)
        return wt_bad_input(err, "its decodes have no %s",
                            has_logits ? "attention" : "product for the logits");
    if (attentions > WT_MOST_PROFILED_ATTENTIONS)
        return wt_bad_input(err, "it has more than %d kinds of attention", WT_MOST_PROFILED_ATTENTIONS);
    return 0;
}

static int refuse_other_members(json_t *json, struct wt_error *err)
{
    static const char *const OTHERS[] = {"format", "version", "writer", "engine_flags", "assumptions", "ops"};
    const char *key;
    json_t *value;
    json_object_foreach(json, key, value) {
        bool known = false;
        for (size_t i = 0; i < WT_COUNT(MEMBERS) + WT_COUNT(OTHERS); i++)
            known |= !strcmp(key, i < WT_COUNT(MEMBERS) ? MEMBERS[i].key : OTHERS[i - WT_COUNT(MEMBERS)]);
        if (!known)
            return wt_bad_input(err, "a learned file has no \"%s\"", key);
    }
    return 0;
}

static int read_content(struct wt_profile *profile, struct wt_error *err)
{
    if (strcmp(wt_text_at(profile->json, "format"), FORMAT) != 0)
        return wt_bad_input(err, "this is not a file of `warptime learn --out`");
    if (wt_number_at(profile->json, "version") != VERSION)
        return wt_bad_input(err,
                            "this warptime reads learned files of version %d, and this one is of another. "
                            "Upgrade warptime, or run `warptime learn` again",
                            VERSION);
    if (refuse_other_members(profile->json, err))
        return -1;
    for (size_t i = 0; i < WT_COUNT(MEMBERS); i++)
        if (read_member(profile, &MEMBERS[i], err))
            return -1;
    return read_lists(profile, err) || read_ops(profile, err) ? -1 : 0;
}

int wt_profile_read(struct wt_profile *profile, json_t *json, const char *path, struct wt_error *err)
{
    *profile = (struct wt_profile){json, .path = wt_format("%s", path)};
    struct wt_error cause;
    return read_content(profile, &cause) ? wt_bad_input(err, "%s: %s", path, cause.message) : 0;
}

int wt_profile_load(struct wt_profile *profile, const char *path, struct wt_error *err)
{
    *profile = (struct wt_profile){0};
    size_t size;
    char *text = wt_file_read(path, &size, err);
    if (!text)
        return -1;
    json_error_t error;
    json_t *json = json_loadb(text, size, JSON_REJECT_DUPLICATES, &error);
    free(text);
    return json ? wt_profile_read(profile, json, path, err)
                : wt_bad_input(err, "%s:%d: not valid JSON, as a learned file is: %s", path, error.line,
                               error.text);
}

void wt_profile_release(struct wt_profile *profile)
{
    json_decref(profile->json);
    free(profile->path);
    free(profile->engine_flags);
    free(profile->ops.items);
}
