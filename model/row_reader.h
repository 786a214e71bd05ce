/* Reads tables of kernel measurements, or of shapes to predict. */
#ifndef WT_MODEL_ROW_READER_H
#define WT_MODEL_ROW_READER_H

#include "base/memory.h"
#include "model/row.h"

/* All zeros is an empty one. It owns what its rows point to. */
struct wt_rows {
    WT_ARRAY(struct wt_row) rows;
    struct wt_row_strings *strings;
};

/* Appends a file's rows. Which table it is shows in its header. A `gpu` cell is an id of the catalogue, or
 * the id of `extra_gpu` (which may be NULL, and must outlive the rows). `measured` demands a latency in every
 * row. */
int wt_rows_read(struct wt_rows *rows, const char *path, const struct wt_gpu *extra_gpu, bool measured,
                 struct wt_error *err);
void wt_rows_release(struct wt_rows *rows);

#endif
