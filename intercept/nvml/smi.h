/* The parts of nvidia-smi. */
#ifndef WT_INTERCEPT_NVML_SMI_H
#define WT_INTERCEPT_NVML_SMI_H

#include "intercept/nvml/board.h"

/* The GPUs to report on. */
struct wt_smi_selection {
    int count;
    int gpus[WT_MAX_GPUS];
};

enum wt_smi_subject { WT_SMI_GPUS = 1, WT_SMI_APPS = 2 };

/* Memory in use is rounded up and free memory down, so that nothing appears to fit that does not. */
long long wt_smi_mib_up(int64_t bytes);

void wt_smi_print_summary(const struct wt_smi_selection *selection);
void wt_smi_print_list(const struct wt_smi_selection *selection);
void wt_smi_print_topology(void);
/* Prints nothing if it fails. It overwrites the commas of both lists. */
int wt_smi_query(enum wt_smi_subject subject, char *field_list, char *format_list,
                 const struct wt_smi_selection *selection, struct wt_error *err);

#endif
