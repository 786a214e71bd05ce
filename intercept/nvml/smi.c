/* nvidia-smi for virtual GPUs: its command line. */
#include "intercept/nvml/smi.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The exit statuses in nvidia-smi's manual. */
enum { EXIT_BAD_ARGUMENT = 2, EXIT_NOT_FOUND = 6, EXIT_NO_DRIVER = 9 };

static const char usage[] =
    "This is warptime's nvidia-smi. It reports on a run's virtual GPUs, and supports only:\n"
    "  nvidia-smi [-i GPUS]\n"
    "  nvidia-smi [-i GPUS] -L\n"
    "  nvidia-smi [-i GPUS] --query-gpu=FIELDS --format=csv[,noheader][,nounits]\n"
    "  nvidia-smi [-i GPUS] --query-compute-apps=FIELDS --format=csv[,noheader][,nounits]\n"
    "  nvidia-smi topo -m\n"
    "GPUS are indices, UUIDs or PCI bus ids, separated by commas.\n";

struct request {
    enum { SUMMARY, LIST, TOPOLOGY, QUERY, HELP } action;
    enum wt_smi_subject subject;
    char *ids, *fields, *format;
};

static int read_arguments(int argc, char **argv, struct request *request, struct wt_error *err)
{
    static const struct option options[] = {
        {"id", required_argument, NULL, 'i'},
        {"list-gpus", no_argument, NULL, 'L'},
        {"help", no_argument, NULL, 'h'},
        {"format", required_argument, NULL, 'f'},
        {"query-gpu", required_argument, NULL, WT_SMI_GPUS},
        {"query-compute-apps", required_argument, NULL, WT_SMI_APPS},
        {0},
    };
    if (argc == 3 && strcmp(argv[1], "topo") == 0 &&
        (strcmp(argv[2], "-m") == 0 || strcmp(argv[2], "--matrix") == 0)) {
        request->action = TOPOLOGY;
        return 0;
    }
    while (optind < argc) {
        const char *argument = argv[optind];
        int option = getopt_long(argc, argv, "+:i:Lh", options, NULL);
        if (option == ':')
            return wt_bad_input(err, "'%s' needs a value", argument);
        if (option == '?' || option == -1)
            return wt_bad_input(err, "'%s' is not supported", argument);
        if (option == 'i') {
            request->ids = optarg;
        } else if (option == 'f') {
            request->format = optarg;
        } else if (request->action != SUMMARY) {
            return wt_bad_input(err, "'%s' asks for a second report; ask for one at a time", argument);
        } else if (option == 'L' || option == 'h') {
            request->action = option == 'L' ? LIST : HELP;
        } else {
            request->action = QUERY;
            request->subject = option;
            request->fields = optarg;
        }
    }
    if ((request->action == QUERY) != (request->format != NULL))
        return wt_bad_input(err, "a query and --format=csv go together");
    return 0;
}

static int gpu_with_id(const char *id)
{
    char *end;
    long index = strtol(id, &end, 10);
    if (!*end)
        return index >= 0 && index < wt_board_count() ? (int)index : -1;
    return strchr(id, ':') ? wt_board_with_bus_id(id) : wt_board_with_uuid(id);
}

static int select_gpus(char *ids, struct wt_smi_selection *selection, struct wt_error *err)
{
    bool chosen[WT_MAX_GPUS] = {0};
    for (char *id, *rest = ids; ids && (id = strtok_r(rest, ",", &rest));) {
        int gpu = gpu_with_id(id);
        if (gpu < 0)
            return wt_bad_input(err, "this run has no GPU '%s'; nvidia-smi -L lists them", id);
        if (!chosen[gpu])
            selection->gpus[selection->count++] = gpu;
        chosen[gpu] = true;
    }
    for (int gpu = 0; !ids && gpu < wt_board_count(); gpu++)
        selection->gpus[selection->count++] = gpu;
    return selection->count ? 0 : wt_bad_input(err, "-i names no GPU");
}

/* The run's result lists the refusal too, since engines tend to hide this program's errors. */
static int refuse(const struct wt_error *err)
{
    char name[WT_ENTRY_NAME_BYTES];
    snprintf(name, sizeof name, "nvidia-smi: %s", err->message);
    wt_ledger_note(WT_ENTRY_UNSUPPORTED, name);
    fprintf(stderr, "nvidia-smi: %s\n%s", err->message, usage);
    return EXIT_BAD_ARGUMENT;
}

int main(int argc, char **argv)
{
    struct request request = {0};
    struct wt_smi_selection selection = {0};
    struct wt_error err;
    if (read_arguments(argc, argv, &request, &err))
        return refuse(&err);
    if (request.action == HELP)
        return fputs(usage, stdout) < 0;
    if (!wt_ledger_attached()) {
        fputs("nvidia-smi: the driver is not loaded: this is warptime's nvidia-smi, and works only under "
              "`warptime run`\n",
              stderr);
        return EXIT_NO_DRIVER;
    }
    if (select_gpus(request.ids, &selection, &err)) {
        fprintf(stderr, "nvidia-smi: %s\n", err.message);
        return EXIT_NOT_FOUND;
    }
    if (request.action == QUERY)
        return wt_smi_query(request.subject, request.fields, request.format, &selection, &err) ? refuse(&err)
                                                                                               : 0;
    if (request.action == TOPOLOGY)
        wt_smi_print_topology();
    else if (request.action == LIST)
        wt_smi_print_list(&selection);
    else
        wt_smi_print_summary(&selection);
    return 0;
}
