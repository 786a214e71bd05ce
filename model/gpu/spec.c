#include "model/gpu/spec.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/suggest.h"
#include "model/gpu/links.h"

#include <ctype.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum number_type { INT32, INT64, REAL, TRUTH };
enum presence {
    REQUIRED,
    MAY_BE_ABSENT, /* A feature that a GPU can lack; 0 says the same. */
    HAS_DEFAULT,
};

struct number {
    const char *key;
    size_t offset;
    enum number_type type;
    enum presence presence;
    double low, high; /* Wide enough for any card, and narrow enough to catch a wrong unit. */
};

#define NUMBER(field, ...)                                                                                   \
    {                                                                                                        \
#field, offsetof(struct wt_gpu, field), __VA_ARGS__                                                  \
    }
static const struct number numbers[] = {
    NUMBER(sms, INT32, REQUIRED, 1, 4096),
    NUMBER(boost_clock_mhz, REAL, REQUIRED, 100, 1e4),
    NUMBER(fp16_tflops, REAL, REQUIRED, 0.1, 1e5),
    NUMBER(bf16_tflops, REAL, MAY_BE_ABSENT, 0.1, 1e5),
    NUMBER(fp8_tflops, REAL, MAY_BE_ABSENT, 0.1, 2e5),
    NUMBER(fp4_tflops, REAL, MAY_BE_ABSENT, 0.1, 4e5),
    NUMBER(int8_tops, REAL, MAY_BE_ABSENT, 0.1, 2e5),
    NUMBER(fp32_tflops, REAL, REQUIRED, 0.1, 1e4),
    NUMBER(cuda_memory_bytes, INT64, REQUIRED, 0x1p28, 0x1p42),
    NUMBER(nvidia_smi_memory_mib, INT64, REQUIRED, 0x1p8, 0x1p22),
    NUMBER(memory_gb_per_s, REAL, REQUIRED, 25, 2e5),
    NUMBER(l2_mib, REAL, REQUIRED, 0.25, 2000),
    NUMBER(shared_memory_per_sm_kib, INT32, REQUIRED, 48, 4096),
    NUMBER(nvlink_one_way_gb_per_s, REAL, MAY_BE_ABSENT, 5, 1e5),
    NUMBER(pcie_one_way_gb_per_s, REAL, REQUIRED, 0.5, 1e4),
    NUMBER(network_one_way_gb_per_s, REAL, MAY_BE_ABSENT, 0.01, 1e4),
    NUMBER(tdp_w, REAL, REQUIRED, 5, 2e4),
    NUMBER(nvlink_domain_gpus, INT32, MAY_BE_ABSENT, 2, 1024),
    NUMBER(gpus_per_host, INT32, HAS_DEFAULT, 1, 1024),
    NUMBER(nvlink_switch, TRUTH, HAS_DEFAULT, 0, 1),
    NUMBER(pcie_peer_access, TRUTH, HAS_DEFAULT, 0, 1),
};
#undef NUMBER

static const char *const other_keys[] = {"base", "gpu", "name", "compute_capability", "assumed", "source"};

static double get_number(const struct wt_gpu *gpu, const struct number *number)
{
    const void *field = (const char *)gpu + number->offset;
    if (number->type == REAL)
        return *(const double *)field;
    if (number->type == TRUTH)
        return *(const bool *)field;
    return number->type == INT64 ? (double)*(const int64_t *)field : *(const int *)field;
}

static void set_number(struct wt_gpu *gpu, const struct number *number, double value)
{
    void *field = (char *)gpu + number->offset;
    if (number->type == REAL)
        *(double *)field = value;
    else if (number->type == TRUTH)
        *(bool *)field = value != 0;
    else if (number->type == INT64)
        *(int64_t *)field = (int64_t)value;
    else
        *(int *)field = (int)value;
}

/* No key is part of another, so a search in the list needs no regard for its commas. */
static bool is_assumed(const struct wt_gpu *gpu, const char *key)
{
    return strstr(gpu->assumed, key) != NULL;
}

static int check_keys(const char *path, json_t *spec, struct wt_error *err)
{
    const char *known[WT_COUNT(other_keys) + WT_COUNT(numbers)];
    for (size_t i = 0; i < WT_COUNT(known); i++)
        known[i] = i < WT_COUNT(numbers) ? numbers[i].key : other_keys[i - WT_COUNT(numbers)];
    const char *key;
    json_t *value;
    json_object_foreach(spec, key, value) {
        size_t i = 0;
        while (i < WT_COUNT(known) && strcmp(key, known[i]) != 0)
            i++;
        if (i < WT_COUNT(known))
            continue;
        char near[256];
        wt_suggest(near, sizeof near, key, known, WT_COUNT(known));
        if (near[0])
            return wt_bad_input(err, "%s: unknown key '%s'; did you mean %s?", path, key, near);
        return wt_bad_input(err, "%s: unknown key '%s'; `warptime gpus --json -` shows the keys", path, key);
    }
    return 0;
}

static int missing(const char *path, const char *key, struct wt_error *err)
{
    return wt_bad_input(err, "%s: '%s' is missing; give it, or name a GPU to start from as 'base'", path,
                        key);
}

/* Leaves `out` as it is if the key is absent. */
static int read_text(const char *path, json_t *spec, const char *key, char *out, size_t size,
                     struct wt_error *err)
{
    json_t *value = json_object_get(spec, key);
    if (!value)
        return 0;
    if (json_string_length(value) == 0 || json_string_length(value) >= size)
        return wt_bad_input(err, "%s: '%s' must be a string of 1 to %zu bytes", path, key, size - 1);
    snprintf(out, size, "%s", json_string_value(value));
    return 0;
}

static int read_base(const char *path, json_t *spec, struct wt_gpu *gpu, struct wt_error *err)
{
    char id[sizeof gpu->id] = "";
    struct wt_error cause;
    if (read_text(path, spec, "base", id, sizeof id, err))
        return -1;
    if (id[0] && wt_gpu_find(id, gpu, &cause))
        return wt_bad_input(err, "%s: 'base': %s", path, cause.message);
    return 0;
}

/* An id becomes the name of a cache folder. */
static bool is_plain(const char *id)
{
    for (const char *c = id; *c; c++)
        if (!isalnum((unsigned char)*c) && (c == id || !strchr("-_.", *c)))
            return false;
    return id[0];
}

/* A changed card must not pass for its base in results, so its id defaults to the name of its file. */
static int read_names(const char *path, json_t *spec, struct wt_gpu *gpu, struct wt_error *err)
{
    const char *file = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    size_t length = strrchr(file, '.') ? (size_t)(strrchr(file, '.') - file) : strlen(file);
    snprintf(gpu->id, sizeof gpu->id, "%.*s", (int)length, file);
    if (!is_plain(gpu->id))
        snprintf(gpu->id, sizeof gpu->id, "custom");
    if (read_text(path, spec, "gpu", gpu->id, sizeof gpu->id, err) ||
        read_text(path, spec, "name", gpu->name, sizeof gpu->name, err))
        return -1;
    if (!is_plain(gpu->id))
        return wt_bad_input(err, "%s: 'gpu' must be letters, digits and, after the first, '-', '_' or '.'",
                            path);
    return gpu->name[0] ? 0 : missing(path, "name", err);
}

static int read_capability(const char *path, json_t *spec, struct wt_gpu *gpu, struct wt_error *err)
{
    json_t *value = json_object_get(spec, "compute_capability");
    if (!value)
        return gpu->compute_major ? 0 : missing(path, "compute_capability", err);
    char *rest = NULL;
    double tenths =
        10 * (json_is_string(value) ? strtod(json_string_value(value), &rest) : json_number_value(value));
    if ((rest && *rest) || !(tenths >= 70 && tenths < 300) || fabs(tenths - round(tenths)) > 1e-6)
        return wt_bad_input(err, "%s: 'compute_capability' must be like \"9.0\", and from 7.0 to 29.9", path);
    gpu->compute_major = (int)lround(tenths) / 10;
    gpu->compute_minor = (int)lround(tenths) % 10;
    return 0;
}

static int read_number(const char *path, json_t *spec, const struct number *number, struct wt_gpu *gpu,
                       struct wt_error *err)
{
    json_t *json = json_object_get(spec, number->key);
    if (!json)
        return number->presence == REQUIRED && get_number(gpu, number) == 0 ? missing(path, number->key, err)
                                                                            : 0;
    if (number->type == TRUTH) {
        set_number(gpu, number, json_is_true(json));
        return json_is_boolean(json) ? 0
                                     : wt_bad_input(err, "%s: '%s' must be true or false", path, number->key);
    }
    double value = json_number_value(json);
    if (!json_is_number(json) || (number->type != REAL && value != floor(value)))
        return wt_bad_input(err, "%s: '%s' must be a %snumber", path, number->key,
                            number->type == REAL ? "" : "whole ");
    bool lacks = value == 0 && number->presence == MAY_BE_ABSENT;
    if (!lacks && (value < number->low || value > number->high))
        return wt_bad_input(err, "%s: '%s' is %.15g, but must be %sfrom %.15g to %.15g; check its unit", path,
                            number->key, value, number->presence == MAY_BE_ABSENT ? "0 or " : "", number->low,
                            number->high);
    set_number(gpu, number, value);
    return 0;
}

static const struct number *number_named(const char *key)
{
    for (size_t i = 0; key && i < WT_COUNT(numbers); i++)
        if (strcmp(key, numbers[i].key) == 0)
            return &numbers[i];
    return NULL;
}

/* The fields that the spec calls estimates, and those of the base's that it does not replace. */
static int read_assumed(const char *path, json_t *spec, struct wt_gpu *gpu, struct wt_error *err)
{
    bool listed[WT_COUNT(numbers)] = {0};
    json_t *list = json_object_get(spec, "assumed"), *key;
    size_t index;
    if (list && !json_is_array(list))
        return wt_bad_input(err, "%s: 'assumed' must be a list of keys", path);
    json_array_foreach(list, index, key) {
        const struct number *number = number_named(json_string_value(key));
        if (!number)
            return wt_bad_input(err, "%s: item %zu of 'assumed' is not the key of a number", path, index + 1);
        listed[number - numbers] = true;
    }
    char text[sizeof gpu->assumed] = "";
    size_t used = 0;
    for (size_t i = 0; i < WT_COUNT(numbers); i++) {
        if (listed[i] || (is_assumed(gpu, numbers[i].key) && !json_object_get(spec, numbers[i].key)))
            used +=
                (size_t)snprintf(text + used, sizeof text - used, "%s%s", used ? "," : "", numbers[i].key);
        if (used >= sizeof text)
            return wt_bad_input(err, "%s: the keys in 'assumed' take more than %zu bytes", path,
                                sizeof text - 1);
    }
    memcpy(gpu->assumed, text, sizeof text);
    return 0;
}

static int check_memory(const char *path, json_t *spec, const struct wt_gpu *gpu, struct wt_error *err)
{
    if (!json_object_get(spec, "cuda_memory_bytes") != !json_object_get(spec, "nvidia_smi_memory_mib"))
        return wt_bad_input(err, "%s: give both 'cuda_memory_bytes' and 'nvidia_smi_memory_mib', or neither",
                            path);
    int64_t physical_bytes = gpu->nvidia_smi_memory_mib << 20;
    if (gpu->cuda_memory_bytes > physical_bytes || gpu->cuda_memory_bytes < physical_bytes / 2)
        return wt_bad_input(err,
                            "%s: 'cuda_memory_bytes' is %lld, but must be at most 'nvidia_smi_memory_mib' "
                            "(%lld bytes) and at least half of it",
                            path, (long long)gpu->cuda_memory_bytes, (long long)physical_bytes);
    return 0;
}

/* Cards for slots have NVLink only through bridges. Those whose names do not say that they are such cards
 * have far fewer links than any board for a switch. */
static bool seems_bridged(const struct wt_gpu *gpu)
{
    return strcasestr(gpu->name, "PCIe") || strstr(gpu->name, "NVL") || gpu->nvlink_one_way_gb_per_s < 100;
}

enum { USUAL_HOST_GPUS = 8, USUAL_BRIDGE_GPUS = 2, MOST_BRIDGE_GPUS = 4 };

static int usual_domain(const struct wt_gpu *gpu)
{
    return gpu->nvlink_switch ? USUAL_HOST_GPUS : USUAL_BRIDGE_GPUS;
}

/* Topology that a file leaves out is its base's. Without one, or if the file makes another card of it, it is
 * the usual one for such a name and rate. No name says as much as a base with an unusual domain does. */
static int complete_topology(const char *path, json_t *spec, const struct wt_gpu *base, struct wt_gpu *gpu,
                             struct wt_error *err)
{
    bool renamed = strcmp(gpu->name, base->name) != 0, linked = gpu->nvlink_one_way_gb_per_s > 0;
    bool other_card = renamed || gpu->nvlink_one_way_gb_per_s != base->nvlink_one_way_gb_per_s;
    bool usual_base = !wt_gpu_has_nvlink(base) || base->nvlink_domain_gpus == usual_domain(base);
    bool has_domain = json_object_get(spec, "nvlink_domain_gpus") && gpu->nvlink_domain_gpus;
    if (linked && !has_domain && json_object_get(spec, "nvlink_domain_gpus"))
        return wt_bad_input(err, "%s: 'nvlink_domain_gpus' is 0, but 'nvlink_one_way_gb_per_s' is not", path);
    if (!gpu->gpus_per_host)
        gpu->gpus_per_host = USUAL_HOST_GPUS;
    if (renamed && !json_object_get(spec, "pcie_peer_access"))
        gpu->pcie_peer_access = !strstr(gpu->name, "GeForce");
    if (!json_object_get(spec, "nvlink_switch") && (has_domain || (other_card && usual_base)))
        gpu->nvlink_switch = has_domain ? gpu->nvlink_domain_gpus > MOST_BRIDGE_GPUS : !seems_bridged(gpu);
    if (!has_domain && (!wt_gpu_has_nvlink(base) || gpu->nvlink_switch != base->nvlink_switch))
        gpu->nvlink_domain_gpus = usual_domain(gpu);
    if (has_domain && !linked && !json_object_get(spec, "nvlink_one_way_gb_per_s"))
        return wt_bad_input(err, "%s: 'nvlink_domain_gpus' needs 'nvlink_one_way_gb_per_s'", path);
    /* So that a rate of 0 alone takes NVLink out of a complete spec. */
    if (!linked) {
        gpu->nvlink_domain_gpus = 0;
        gpu->nvlink_switch = false;
    }
    return 0;
}

/* Measurements and prices go by the id, so a changed card must not keep one of the catalogue's. */
static bool only_shares_its_id(const struct wt_gpu *gpu)
{
    struct wt_gpu known;
    if (wt_gpu_find(gpu->id, &known, NULL))
        return false;
    bool differs = gpu->compute_major != known.compute_major || gpu->compute_minor != known.compute_minor;
    for (const struct number *number = numbers; number < numbers + WT_COUNT(numbers); number++)
        differs |= get_number(gpu, number) != get_number(&known, number);
    return differs;
}

/* It is no key, and goes with the catalogue's card of that id or name for as long as its clock does. */
static double fitted_clock_mhz(const struct wt_gpu *gpu)
{
    struct wt_gpu known;
    bool found = !wt_gpu_find(gpu->id, &known, NULL) || !wt_gpu_find(gpu->name, &known, NULL);
    return found && known.boost_clock_mhz == gpu->boost_clock_mhz ? known.fitted_clock_mhz : 0;
}

static int read_spec(const char *path, json_t *spec, struct wt_gpu *out, struct wt_error *err)
{
    struct wt_gpu base = {0};
    if (!json_is_object(spec))
        return wt_bad_input(err, "%s: a GPU spec must be a JSON object", path);
    if (check_keys(path, spec, err) || read_base(path, spec, &base, err))
        return -1;
    struct wt_gpu gpu = base;
    if (read_names(path, spec, &gpu, err) || read_capability(path, spec, &gpu, err))
        return -1;
    for (size_t i = 0; i < WT_COUNT(numbers); i++)
        if (read_number(path, spec, &numbers[i], &gpu, err))
            return -1;
    if (check_memory(path, spec, &gpu, err) || complete_topology(path, spec, &base, &gpu, err) ||
        read_assumed(path, spec, &gpu, err))
        return -1;
    gpu.fitted_clock_mhz = fitted_clock_mhz(&gpu);
    if (only_shares_its_id(&gpu))
        snprintf(gpu.id + strlen(gpu.id), sizeof gpu.id - strlen(gpu.id), "-changed");
    *out = gpu;
    return 0;
}

int wt_gpu_resolve(const char *id_or_path, struct wt_gpu *gpu, struct wt_error *err)
{
    const char *extension = strrchr(id_or_path, '.');
    if (!strchr(id_or_path, '/') && !(extension && strcmp(extension, ".json") == 0))
        return wt_gpu_find(id_or_path, gpu, err);
    char *text = wt_file_read(id_or_path, NULL, err);
    if (!text)
        return -1;
    json_error_t syntax;
    json_t *spec = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    free(text);
    if (!spec)
        return wt_bad_input(err, "%s:%d: %s", id_or_path, syntax.line, syntax.text);
    int result = read_spec(id_or_path, spec, gpu, err);
    json_decref(spec);
    return result;
}

json_t *wt_gpu_to_json(const struct wt_gpu *gpu)
{
    json_t *spec = json_pack("{s:s, s:s, s:o}", "gpu", gpu->id, "name", gpu->name, "compute_capability",
                             json_sprintf("%d.%d", gpu->compute_major, gpu->compute_minor));
    json_t *assumed = json_array();
    for (size_t i = 0; i < WT_COUNT(numbers); i++) {
        double value = get_number(gpu, &numbers[i]);
        json_object_set_new(spec, numbers[i].key,
                            numbers[i].type == REAL    ? json_real(value)
                            : numbers[i].type == TRUTH ? json_boolean(value != 0)
                                                       : json_integer((json_int_t)value));
        if (is_assumed(gpu, numbers[i].key))
            json_array_append_new(assumed, json_string(numbers[i].key));
    }
    json_object_set_new(spec, "assumed", assumed);
    return spec;
}
