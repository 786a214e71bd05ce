#include "cli/schedule_summary.h"

#include "sim/planner/keys.h"
#include "sim/planner/report/shifts.h"

#include <stdlib.h>

void wt_print_schedule(FILE *out, const json_t *result)
{
    struct wt_shifts shifts = wt_list_shifts(result);
    if (!shifts.count)
        return;
    char *source = wt_schedule_in_words(result);
    fprintf(out, "\n%s\n\n%12s%10s%6s%11s  From\n", source, "Requests/s", "Replicas", "GPUs", "On demand");
    free(source);
    WT_EACH(shift, shifts)
        fprintf(out, "%12s%10s%6.0f%11s  %s\n", wt_figure(shift->request_rate).text, shift->replicas.text,
                wt_number_at(shift->row, WT_KEY(gpus)),
                wt_figure(wt_number_at(shift->row, WT_KEY(on_demand_gpus))).text, shift->from.text);
    if (shifts.left_out)
        fprintf(out, "and %zu more changes in --json and --schedule-csv\n", shifts.left_out);
}
