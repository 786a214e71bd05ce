/* nvidia-smi's output for scripts: --query-gpu and --query-compute-apps. */
#include "intercept/nvml/smi.h"

#include "base/memory.h"
#include "base/suggest.h"

#include <stdio.h>
#include <string.h>

enum { MAX_COLUMNS = 128, BOTH = WT_SMI_GPUS | WT_SMI_APPS };

enum value {
    NOT_MODELLED,
    INDEX,
    COUNT,
    NAME,
    UUID,
    BUS_ID,
    DRIVER_VERSION,
    CAPABILITY,
    COMPUTE_MODE,
    MIG_MODE,
    PERSISTENCE,
    MEMORY_TOTAL,
    MEMORY_RESERVED,
    MEMORY_USED,
    MEMORY_FREE,
    MAX_CLOCK,
    POWER_LIMIT,
    PID,
    PROCESS_NAME,
    PROCESS_MEMORY
};

struct field {
    const char *name, *alias;
    int subjects;
    enum value value;
    const char *unit;
};

static const struct field fields[] = {
    {"index", NULL, WT_SMI_GPUS, INDEX, NULL},
    {"count", NULL, WT_SMI_GPUS, COUNT, NULL},
    {"name", "gpu_name", WT_SMI_GPUS, NAME, NULL},
    {"uuid", "gpu_uuid", WT_SMI_GPUS, UUID, NULL},
    {"pci.bus_id", "gpu_bus_id", WT_SMI_GPUS, BUS_ID, NULL},
    {"driver_version", NULL, WT_SMI_GPUS, DRIVER_VERSION, NULL},
    {"compute_cap", NULL, WT_SMI_GPUS, CAPABILITY, NULL},
    {"compute_mode", NULL, WT_SMI_GPUS, COMPUTE_MODE, NULL},
    {"mig.mode.current", NULL, WT_SMI_GPUS, MIG_MODE, NULL},
    {"persistence_mode", NULL, WT_SMI_GPUS, PERSISTENCE, NULL},
    {"memory.total", NULL, WT_SMI_GPUS, MEMORY_TOTAL, "MiB"},
    {"memory.reserved", NULL, WT_SMI_GPUS, MEMORY_RESERVED, "MiB"},
    {"memory.used", NULL, WT_SMI_GPUS, MEMORY_USED, "MiB"},
    {"memory.free", NULL, WT_SMI_GPUS, MEMORY_FREE, "MiB"},
    {"clocks.max.sm", NULL, WT_SMI_GPUS, MAX_CLOCK, "MHz"},
    {"clocks.max.graphics", "clocks.max.gr", WT_SMI_GPUS, MAX_CLOCK, "MHz"},
    {"power.limit", NULL, WT_SMI_GPUS, POWER_LIMIT, "W"},
    {"enforced.power.limit", NULL, WT_SMI_GPUS, POWER_LIMIT, "W"},
    {"power.default_limit", NULL, WT_SMI_GPUS, POWER_LIMIT, "W"},
    {"power.max_limit", NULL, WT_SMI_GPUS, POWER_LIMIT, "W"},
    {"power.draw", NULL, WT_SMI_GPUS, NOT_MODELLED, "W"},
    {"clocks.max.memory", "clocks.max.mem", WT_SMI_GPUS, NOT_MODELLED, "MHz"},
    {"clocks.current.sm", "clocks.sm", WT_SMI_GPUS, NOT_MODELLED, "MHz"},
    {"clocks.current.graphics", "clocks.gr", WT_SMI_GPUS, NOT_MODELLED, "MHz"},
    {"clocks.current.memory", "clocks.mem", WT_SMI_GPUS, NOT_MODELLED, "MHz"},
    {"utilization.gpu", NULL, WT_SMI_GPUS, NOT_MODELLED, "%"},
    {"utilization.memory", NULL, WT_SMI_GPUS, NOT_MODELLED, "%"},
    {"fan.speed", NULL, WT_SMI_GPUS, NOT_MODELLED, "%"},
    {"temperature.gpu", NULL, WT_SMI_GPUS, NOT_MODELLED, NULL},
    {"temperature.memory", NULL, WT_SMI_GPUS, NOT_MODELLED, NULL},
    {"pstate", NULL, WT_SMI_GPUS, NOT_MODELLED, NULL},
    {"vbios_version", NULL, WT_SMI_GPUS, NOT_MODELLED, NULL},
    {"serial", "gpu_serial", BOTH, NOT_MODELLED, NULL},
    {"gpu_name", NULL, WT_SMI_APPS, NAME, NULL},
    {"gpu_uuid", NULL, WT_SMI_APPS, UUID, NULL},
    {"gpu_bus_id", NULL, WT_SMI_APPS, BUS_ID, NULL},
    {"pid", NULL, WT_SMI_APPS, PID, NULL},
    {"process_name", "name", WT_SMI_APPS, PROCESS_NAME, NULL},
    {"used_gpu_memory", "used_memory", WT_SMI_APPS, PROCESS_MEMORY, "MiB"},
};

struct query {
    const struct field *columns[MAX_COLUMNS];
    size_t count;
    bool header, units;
};

static int read_format(char *list, struct query *query, struct wt_error *err)
{
    bool csv = false;
    query->header = query->units = true;
    for (char *word; (word = strtok_r(list, ", ", &list));) {
        if (strcmp(word, "csv") == 0)
            csv = true;
        else if (strcmp(word, "noheader") == 0)
            query->header = false;
        else if (strcmp(word, "nounits") == 0)
            query->units = false;
        else
            return wt_bad_input(err, "unknown format '%s'; use --format=csv[,noheader][,nounits]", word);
    }
    return csv ? 0 : wt_bad_input(err, "a query needs --format=csv[,noheader][,nounits]");
}

static int add_column(enum wt_smi_subject subject, const char *word, struct query *query,
                      struct wt_error *err)
{
    if (query->count == MAX_COLUMNS)
        return wt_bad_input(err, "a query may have at most %d fields", MAX_COLUMNS);
    const char *names[WT_COUNT(fields)];
    size_t count = 0;
    for (const struct field *field = fields; field < fields + WT_COUNT(fields); field++) {
        if (!(field->subjects & subject))
            continue;
        if (strcmp(word, field->name) == 0 || (field->alias && strcmp(word, field->alias) == 0)) {
            query->columns[query->count++] = field;
            return 0;
        }
        names[count++] = field->name;
    }
    char near[256];
    wt_suggest(near, sizeof near, word, names, count);
    return wt_bad_input(err, "field '%s' is not supported%s%s", word, near[0] ? "; the nearest: " : "", near);
}

static void print_value(enum value value, int gpu, const struct wt_board_memory *memory,
                        const struct wt_holder *holder)
{
    const struct wt_gpu *spec = wt_board_spec();
    char name[4096];
    /* clang-format off */
    switch (value) {
    case NOT_MODELLED: printf("[N/A]"); break;
    case INDEX: printf("%d", gpu); break;
    case COUNT: printf("%d", wt_board_count()); break;
    case NAME: printf("%s", spec->name); break;
    case UUID: printf("%s", wt_board_uuid(gpu).text); break;
    case BUS_ID: printf("%s", wt_board_bus_id(gpu).text); break;
    case DRIVER_VERSION: printf("%s", WT_DRIVER_VERSION); break;
    case CAPABILITY: printf("%d.%d", spec->compute_major, spec->compute_minor); break;
    case COMPUTE_MODE: printf("Default"); break;
    case MIG_MODE: printf("Disabled"); break;
    case PERSISTENCE: printf("Enabled"); break;
    case MEMORY_TOTAL: printf("%lld", wt_smi_mib_up(memory->total_bytes)); break;
    case MEMORY_RESERVED: printf("%lld", wt_smi_mib_up(memory->reserved_bytes)); break;
    case MEMORY_USED: printf("%lld", wt_smi_mib_up(memory->used_bytes)); break;
    case MEMORY_FREE: printf("%lld", (long long)(memory->free_bytes >> 20)); break;
    case MAX_CLOCK: printf("%.0f", spec->boost_clock_mhz); break;
    case POWER_LIMIT: printf("%.2f", spec->tdp_w); break;
    case PID: printf("%d", holder->pid); break;
    case PROCESS_NAME: printf("%s", wt_board_process_name(holder->pid, name, sizeof name) ? name : "[N/A]"); break;
    case PROCESS_MEMORY: printf("%lld", wt_smi_mib_up(holder->bytes)); break;
    }
    /* clang-format on */
}

static void print_header(const struct query *query)
{
    for (size_t i = 0; i < query->count; i++) {
        printf("%s%s", i ? ", " : "", query->columns[i]->name);
        if (query->columns[i]->unit)
            printf(" [%s]", query->columns[i]->unit);
    }
    putchar('\n');
}

static void print_row(const struct query *query, int gpu, const struct wt_holder *holder)
{
    struct wt_board_memory memory = wt_board_memory(gpu);
    for (size_t i = 0; i < query->count; i++) {
        const struct field *field = query->columns[i];
        printf("%s", i ? ", " : "");
        print_value(field->value, gpu, &memory, holder);
        if (query->units && field->unit && field->value != NOT_MODELLED)
            printf(" %s", field->unit);
    }
    putchar('\n');
}

int wt_smi_query(enum wt_smi_subject subject, char *field_list, char *format_list,
                 const struct wt_smi_selection *selection, struct wt_error *err)
{
    struct query query = {0};
    if (read_format(format_list, &query, err))
        return -1;
    for (char *word; (word = strtok_r(field_list, ", ", &field_list));)
        if (add_column(subject, word, &query, err))
            return -1;
    if (query.count == 0)
        return wt_bad_input(err, "the query names no field");
    if (query.header)
        print_header(&query);
    for (int i = 0; i < selection->count; i++) {
        struct wt_holder holders[WT_BOARD_MAX_HOLDERS] = {0};
        size_t rows = subject == WT_SMI_APPS ? wt_board_holders(selection->gpus[i], holders) : 1;
        for (size_t row = 0; row < rows; row++)
            print_row(&query, selection->gpus[i], &holders[row]);
    }
    return 0;
}
