/* kernel_errors [--fit | --quick] FOLDER: the cost model's error on the measured kernels in FOLDER, as a
 * Markdown table. With --fit it first refits the constants, and prints them for model/constants.c. With
 * --quick it reads a sample of the rows. */
#include "validation/kernel_fit.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double quantile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, ascending);
    return values[(size_t)(fraction * (count - 1))];
}

static void print_errors(const struct wt_measurements *measurements, enum wt_subject subject,
                         const struct wt_gpu *gpu, bool fitted, const struct wt_constants *constants)
{
#define X(id, name) name,
    static const char *const subjects[] = {WT_SUBJECTS(X)};
#undef X
    WT_ARRAY(double) errors = {0};
    WT_EACH(row, measurements->rows)
        if (row->subject == subject && row->row.gpu == gpu && (row->fit_weight > 0) == fitted)
            WT_PUSH(errors, 100 * (wt_measurement_predict_ns(row, constants) / row->time_ns - 1));
    if (errors.count == 0)
        return;
    double bias = quantile(errors.items, errors.count, 0.5), sum = 0;
    WT_EACH(error, errors)
        sum += *error = fabs(*error);
    printf("| %s | %s | %s | %zu | %+.1f | %.1f | %.1f | %.1f |\n", subjects[subject], gpu->id,
           fitted ? "yes" : "no", errors.count, bias, quantile(errors.items, errors.count, 0.5),
           sum / errors.count, quantile(errors.items, errors.count, 0.9));
    free(errors.items);
}

int main(int argc, char **argv)
{
    bool fit = argc == 3 && strcmp(argv[1], "--fit") == 0;
    bool quick = argc == 3 && strcmp(argv[1], "--quick") == 0;
    if (argc != 2 + fit + quick || argv[argc - 1][0] == '-') {
        fputs("usage: kernel_errors [--fit | --quick] FOLDER\n", stderr);
        return WT_BAD_INPUT;
    }
    struct wt_measurements measurements = {.stride = quick ? 19 : 1};
    struct wt_error err;
    if (wt_measurements_read(argv[argc - 1], &measurements, &err)) {
        wt_say("%s", err.message);
        wt_measurements_release(&measurements);
        return err.status;
    }
    struct wt_constants constants[WT_ARCHITECTURE_COUNT];
    for (int i = 0; i < WT_ARCHITECTURE_COUNT; i++) {
        constants[i] = *wt_constants_of(i);
        if (fit) {
            wt_fit_constants(&measurements, i, &constants[i]);
            wt_print_constants(i, &constants[i]);
        }
    }
    printf("%zu rows; %zu more were left out because they ran from L2.\n\n", measurements.rows.count,
           measurements.warm_rows);
    puts("| Kernels | GPU | Fitted | Rows | Bias % | Median % | Mean % | p90 % "
         "|\n|---|---|---|--:|--:|--:|--:|--:|");
    for (int subject = 0; subject < WT_SUBJECT_COUNT; subject++)
        for (int fitted = 1; fitted >= 0; fitted--)
            for (size_t i = 0; i < wt_gpu_count(); i++)
                print_errors(&measurements, subject, wt_gpu_at(i), fitted,
                             &constants[wt_architecture_of(wt_gpu_at(i))]);
    wt_measurements_release(&measurements);
    return 0;
}
