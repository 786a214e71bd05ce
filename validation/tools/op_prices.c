/* op_prices TABLE: for each row, the microseconds that a run or an estimate pays for its main op. Unlike
 * `warptime predict`, that takes no hint from the row's source, version or way of timing. */
#include "model/learned/pricer.h"
#include "model/learned/row_ops.h"
#include "model/learned/row_reader.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    struct wt_error err = {WT_BAD_INPUT, "usage: op_prices TABLE"};
    struct wt_rows table = {0};
    int status = 0;
    if (argc != 2 || wt_rows_read(&table, argv[1], NULL, false, &err)) {
        wt_say("%s", err.message);
        status = (int)err.status;
    } else {
        WT_EACH(row, table.rows) {
            struct wt_row_ops ops;
            wt_row_ops(row, &ops);
            ops.main.back_to_back = true;
            printf("%.3f\n", (double)wt_model_price(wt_model_shipped(), row->gpu, &ops.main).time_ns / 1e3);
        }
    }
    wt_rows_release(&table);
    return status;
}
