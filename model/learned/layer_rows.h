/* The tables of linear attention, sparse attention and the experts' all-to-all. A row of theirs is one op. */
#ifndef WT_MODEL_LEARNED_LAYER_ROWS_H
#define WT_MODEL_LEARNED_LAYER_ROWS_H

#include "model/learned/row.h"

/* The values that say what work a row did, each list ended by NULL. */
extern const char *const wt_linear_families[],
    *const wt_linear_phases[], *const wt_sparse_ops[], *const wt_exchange_kernels[], *const wt_exchange_ops[];

struct wt_op wt_linear_row_op(const struct wt_row *row);
struct wt_op wt_sparse_row_op(const struct wt_row *row);
struct wt_op wt_all_to_all_row_op(const struct wt_row *row);

/* The reverse: each fills in a row's table, shape and labels, or returns false if no table has such work. */
bool wt_linear_op_row(const struct wt_op *op, struct wt_row *row);
bool wt_sparse_op_row(const struct wt_op *op, struct wt_row *row);
bool wt_all_to_all_op_row(const struct wt_op *op, struct wt_row *row);

bool wt_is_convolution(const char *kernel);

#endif
