/* The learned part of the cost model: boosted trees that correct the analytical price of a measured row. */
#ifndef WT_MODEL_LEARNED_LEARNED_H
#define WT_MODEL_LEARNED_LEARNED_H

#include "model/learned/row.h"
#include "model/price/conditions.h"

struct wt_model;

/* The one that is built in. It is decoded at the first call, and is never freed. */
const struct wt_model *wt_model_shipped(void);
const struct wt_constants *wt_shipped_constants(const struct wt_gpu *gpu);
struct wt_model *wt_model_copy_of_shipped(void);
struct wt_model *wt_model_load_fitted(const char *path, struct wt_error *err);
/* That, or a calibration on top of one. It is in calibration.c, which needs jansson. */
struct wt_model *wt_model_load(const char *path, struct wt_error *err);
void wt_model_free(struct wt_model *model);
/* The same model, but that it prices ops from the measurements of the release nearest to `version`, if that
 * is not NULL. Both must outlive it. Release it with free(). */
struct wt_model *wt_model_view(const struct wt_model *model, const char *version);

/* Those of a user's servers with one kind of GPU. An empty id stands for none. */
struct wt_own_conditions {
    char gpu[sizeof((struct wt_gpu *)0)->id];
    struct wt_conditions conditions;
    /* What they were found with. */
    char engine[32];
    int64_t parameters; /* The model's. */
    int32_t tp, loads;
    double scatter; /* What they leave of the error of TPOT in those runs, as a share. */
};

void wt_model_calibrate(struct wt_model *model, const struct wt_own_conditions *own);
/* NULL unless the model was calibrated for that GPU. */
const struct wt_own_conditions *wt_model_own(const struct wt_model *model, const struct wt_gpu *gpu);
/* The usual ones, unless it has its own. */
const struct wt_conditions *wt_model_conditions(const struct wt_model *model, const struct wt_gpu *gpu);

struct wt_prediction {
    double time_ns, floor_ns;
    enum wt_provenance provenance;
};

/* What a benchmark with the row's labels would measure. Labels that are empty or were never measured are
 * replaced by the nearest that were. */
struct wt_prediction wt_predict_row(const struct wt_model *model, const struct wt_row *given);

#endif
