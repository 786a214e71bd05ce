/* The members of an op as a learned file names them, and the values that they may have. */
#ifndef WT_MODEL_PROFILE_FIELDS_H
#define WT_MODEL_PROFILE_FIELDS_H

#include "model/price/op.h"

#include <stddef.h>

enum { WT_MOST_VARYING_FIELDS = 4 };

struct wt_op_field {
    const char *name;
    size_t offset, bytes;
    int64_t least, most;
    const char *const *names; /* Of its values, or NULL for a number. */
    /* Above 0 for one that varies with the step: differences well below this change no price. */
    int64_t grain;
};

/* They end with one that has no name, and those that vary come first. NULL for a kind that no file holds. */
const struct wt_op_field *wt_op_fields(enum wt_op_kind kind);
extern const struct wt_op_field wt_impl_field;

int64_t wt_field_get(const struct wt_op *op, const struct wt_op_field *field);
void wt_field_set(struct wt_op *op, const struct wt_op_field *field, int64_t value);

#endif
