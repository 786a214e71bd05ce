#include "model/learned/series.h"

#include "base/release.h"
#include "model/learned/layer_rows.h"

#include <stdlib.h>
#include <string.h>

/* Types of one class run in the same kernels, at one rate. */
enum type_class { UNLIKE_OTHERS, SIXTEEN_BIT, WEIGHT_ONLY };

static enum type_class class_of(const char *dtype)
{
    if (!strcmp(dtype, "bf16") || !strcmp(dtype, "fp16"))
        return SIXTEEN_BIT;
    return !strcmp(dtype, "int4_wo") || !strcmp(dtype, "int8_wo") || !strcmp(dtype, "w4a16_mxfp4")
               ? WEIGHT_ONLY
               : UNLIKE_OTHERS;
}

/* NCCL and an engine's own kernel are different algorithms, and a pair of GPUs is unlike a ring. */
static bool same_algorithm(const struct wt_series *series, const struct wt_row *row, const uint8_t *tags)
{
    uint8_t kernel = tags[WT_LABEL_KERNEL];
    return (kernel == WT_UNSEEN || !row->labels[WT_LABEL_KERNEL][0] ||
            kernel == series->tags[WT_LABEL_KERNEL]) &&
           (row->shape[1] != 2 || series->least[1] <= 2);
}

/* Whether a series timed the same computation, whatever the software. */
static bool same_work(const struct wt_stage *stage, const struct wt_series *series, const struct wt_row *row,
                      const uint8_t *tags)
{
    const uint8_t *own = series->tags;
    if (stage->table == WT_TABLE_ELEMENTWISE || stage->table == WT_TABLE_COPIES
            ? own[WT_LABEL_KERNEL] != tags[WT_LABEL_KERNEL]
            : stage->table != WT_TABLE_MOE && own[WT_LABEL_VARIANT] != tags[WT_LABEL_VARIANT])
        return false;
    if (stage->table == WT_TABLE_COLLECTIVES && !same_algorithm(series, row, tags))
        return false;
    if (stage->table == WT_TABLE_LINEAR)
        return wt_is_convolution(stage->names[WT_LABEL_KERNEL].items[own[WT_LABEL_KERNEL]]) ==
               wt_is_convolution(row->labels[WT_LABEL_KERNEL]);
    /* The analytical time follows the type's bytes. */
    if (stage->table == WT_TABLE_ALL_TO_ALL)
        return own[WT_LABEL_KERNEL] == tags[WT_LABEL_KERNEL];
    if (own[WT_LABEL_DTYPE] == tags[WT_LABEL_DTYPE])
        return true;
    enum type_class class = class_of(row->labels[WT_LABEL_DTYPE]);
    return class != UNLIKE_OTHERS &&
           class == class_of(stage->names[WT_LABEL_DTYPE].items[own[WT_LABEL_DTYPE]]);
}

/* How many of the words between a name's underscores another name contains, out of 15. */
static int shared_words(const char *name, const char *other)
{
    int words = 0, shared = 0;
    for (size_t length; *name; name += length + (name[length] == '_'), words++) {
        length = strcspn(name, "_");
        shared += memmem(other, strlen(other), name, length) != NULL;
    }
    return words ? 15 * shared / words : 0;
}

static bool spans(const struct wt_series *series, const struct wt_row *row)
{
    for (int i = 0; i < WT_ROW_SHAPE_FIELDS; i++)
        if (row->shape[i] < series->least[i] || row->shape[i] > series->most[i])
            return false;
    return true;
}

/* Out of 511. A row that names a release wants the nearest, by minor releases, and of two the later. Any
 * other wants a benchmark that ran as long as it does, and then the newest. */
static int release_score(const struct wt_stage *stage, const struct wt_series *series,
                         const struct wt_row *row)
{
    uint8_t own = series->tags[WT_LABEL_VERSION];
    bool as_long = series->sustained == (row->power_w > 0);
    int32_t wanted = row->labels[WT_LABEL_VERSION][0] ? wt_release_of(row->labels[WT_LABEL_VERSION]) : 0;
    if (!wanted)
        return 256 * as_long + own;
    int32_t measured = wt_release_of(stage->names[WT_LABEL_VERSION].items[own]);
    int nearness = 254 - 2 * abs(measured / 1000 - wanted / 1000) + (measured >= wanted);
    return 2 * (measured ? WT_MAX(nearness, 1) : 0) + as_long;
}

/* Each criterion outranks all that follow it. `kernel_scores` remembers one for each kernel's name, or is 0.
 */
static int64_t likeness(const struct wt_stage *stage, const struct wt_series *series,
                        const struct wt_row *row, const uint8_t *tags, uint8_t *kernel_scores)
{
    static const int software[] = {WT_LABEL_ENGINE, WT_LABEL_DTYPE, WT_LABEL_TIMING, WT_LABEL_VERSION,
                                   WT_LABEL_SOURCE};
    const uint8_t *own = series->tags;
    const char *kernel = row->labels[WT_LABEL_KERNEL];
    int distance = abs(series->lineage - wt_lineage_of(row->gpu));
    /* A correction is relative to one architecture's constants and tiles, so a like GPU comes before like
     * software. */
    int64_t score = distance < WT_LINEAGE_SAME_KERNELS;
    score = 2 * score + (own[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE]);
    score = 2 * score + (own[WT_LABEL_VARIANT] == tags[WT_LABEL_VARIANT]);
    score = 2 * score + (distance <= WT_LINEAGE_SAME_ARCHITECTURE);
    /* A kernel of unknown origin can be several times slower than an engine's. */
    score = 2 * score + (!row->labels[WT_LABEL_ENGINE][0] ||
                         stage->names[WT_LABEL_ENGINE].items[own[WT_LABEL_ENGINE]][0]);
    score = 2 * score + (own[WT_TAG_GPU] == tags[WT_TAG_GPU]);
    uint8_t *kernel_score = &kernel_scores[own[WT_LABEL_KERNEL]];
    if (!*kernel_score)
        *kernel_score =
            1 + (*kernel && own[WT_LABEL_KERNEL] == tags[WT_LABEL_KERNEL]
                     ? 16
                     : shared_words(kernel, stage->names[WT_LABEL_KERNEL].items[own[WT_LABEL_KERNEL]]));
    score = 32 * score + *kernel_score;
    score = 2 * score + (distance == 0);
    for (size_t i = 0; i < WT_COUNT(software); i++)
        score = 2 * score + (row->labels[software[i]][0] && own[software[i]] == tags[software[i]]);
    score = 256 * score + 255 - WT_MIN(distance, 255);
    score = 512 * score + release_score(stage, series, row);
    score = 2 * score + spans(series, row);
    return (score << 24) + WT_MIN(series->rows, (1 << 24) - 1);
}

static struct wt_series *most_alike(const struct wt_stage *stage, const struct wt_row *row,
                                    const uint8_t *tags, bool any_gpu)
{
    /* Element-wise kernels all stream bytes, so any of them says something of another. */
    bool any_work = any_gpu && stage->table == WT_TABLE_ELEMENTWISE;
    struct wt_series *best = NULL;
    int64_t best_score = -1;
    uint8_t kernel_scores[WT_UNSEEN + 1] = {0};
    WT_EACH(series, stage->series) {
        if (!any_gpu && series->tags[WT_TAG_GPU] != tags[WT_TAG_GPU])
            continue;
        bool same = same_work(stage, series, row, tags);
        int64_t score =
            same || any_work ? likeness(stage, series, row, tags, kernel_scores) + ((int64_t)same << 62) : -1;
        if (score > best_score) {
            best = series;
            best_score = score;
        }
    }
    return best;
}

struct wt_series *wt_nearest_series(const struct wt_stage *stage, const struct wt_row *row,
                                    const uint8_t *tags)
{
    WT_EACH(series, stage->series)
        if (!memcmp(series->tags, tags, WT_TAG_COUNT))
            return series;
    /* No other GPU's can beat one of the row's own that meets every criterion ranked above the GPU. */
    struct wt_series *own = most_alike(stage, row, tags, false);
    bool unbeatable = own && own->tags[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE] &&
                      own->tags[WT_LABEL_VARIANT] == tags[WT_LABEL_VARIANT] &&
                      stage->names[WT_LABEL_ENGINE].items[own->tags[WT_LABEL_ENGINE]][0];
    return unbeatable || !wt_stage_is_general(stage) ? own : most_alike(stage, row, tags, true);
}

bool wt_series_covers(const struct wt_stage *stage, const struct wt_series *series, const struct wt_row *row,
                      const uint8_t *tags)
{
    bool same_type = series->tags[WT_LABEL_DTYPE] == tags[WT_LABEL_DTYPE] ||
                     class_of(row->labels[WT_LABEL_DTYPE]) == SIXTEEN_BIT;
    return same_type && spans(series, row) && same_work(stage, series, row, tags) &&
           series->tags[WT_TAG_GPU] == tags[WT_TAG_GPU] &&
           series->tags[WT_LABEL_KV_DTYPE] == tags[WT_LABEL_KV_DTYPE];
}
