#include "cli/blend_summary.h"

#include "sim/planner/cost/blend_words.h"

void wt_print_blend(FILE *out, const json_t *blend)
{
    json_t *lines = wt_blend_in_words(blend), *line;
    size_t index;
    json_array_foreach(lines, index, line)
        fprintf(out, "%-12s%s\n", index ? "" : "Blend", json_string_value(line));
    json_decref(lines);
}
