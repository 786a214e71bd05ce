#include "base/suggest.h"
#include "cli/commands.h"
#include "cli/probe.h"
#include "cli/result.h"
#include "sim/serving/load.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define WORKLOAD_USAGE "WORKLOAD is --trace FILE, --workload PRESET, or --input-len N --output-len N"

static const struct command {
    const char *name;
    int (*carry_out)(const struct wt_options *, struct wt_error *);
    unsigned forms;
    const char *summary, *usage, *example;
} COMMANDS[] = {
    {"bench", wt_command_bench, WT_FORM_BENCH | WT_FORM_BENCH_URL,
     "Serve a model on a virtual GPU under load, and report latency and throughput",
     "warptime bench --model M --gpu ID WORKLOAD [OPTIONS] [-- ENGINE FLAGS]\n"
     "       warptime bench --model NAME --url URL WORKLOAD [OPTIONS]\n" WORKLOAD_USAGE,
     "warptime bench --model llama-3.1-8b --gpu h100-sxm --workload chat --num-prompts 200 --request-rate 5"},
    {"run", wt_command_run, WT_FORM_RUN, "Run any command on virtual GPUs, in virtual time",
     "warptime run --gpu ID [OPTIONS] -- COMMAND...", "warptime run --gpu h100-sxm -- python generate.py"},
    {"estimate", wt_command_estimate, WT_FORM_ESTIMATE,
     "Give bench's figures at once, from a built-in model of the engine's scheduler",
     "warptime estimate --model M --gpu ID WORKLOAD [OPTIONS] [-- ENGINE FLAGS]\n" WORKLOAD_USAGE,
     "warptime estimate --model llama-3.1-70b --gpu h100-sxm --tp 4 --workload chat --request-rate 5"},
    {"plan", wt_command_plan, WT_FORM_PLAN,
     "Find the cheapest fleet that serves a workload within its objectives",
     "warptime plan --model M WORKLOAD --slo M:S:MS [OPTIONS] [-- ENGINE FLAGS]\n" WORKLOAD_USAGE,
     "warptime plan --model llama-3.1-8b --workload chat --request-rate 20 --slo ttft:p99:1000"},
    {"cost", wt_command_cost, WT_FORM_COST, "Compare renting, buying and a per-token API at a given load",
     "warptime cost [RESULT.json] [OPTIONS]",
     "warptime cost --gpu h100-sxm --gpus 8 --output-tokens-per-s 9000"},
    {"predict step", wt_command_step, WT_FORM_STEP, "Price one forward pass of a model, op by op",
     "warptime predict step --model M --gpu ID [--prefill LEN,...] [--decode LEN,...] [OPTIONS] [-- ENGINE "
     "FLAGS]",
     "warptime predict step --model llama-3.1-8b --gpu h100-sxm --prefill 2048 --decode 500,900"},
    {"predict", wt_command_predict, WT_FORM_PREDICT, "Price each row of a table of kernel shapes",
     "warptime predict FAMILY FILE.csv [OPTIONS]", "warptime predict gemm shapes.csv --gpu h200-sxm"},
    {"record", wt_command_record, WT_FORM_RECORD,
     "Run a command on this machine's GPU, and time each of its ops",
     "warptime record --out FILE [OPTIONS] -- COMMAND...",
     "warptime record --out ops.csv -- python generate.py"},
    {"fit", wt_command_fit, WT_FORM_FIT, "Refine the cost model with your own kernel measurements",
     "warptime fit MEASUREMENTS.csv... --out FILE [OPTIONS]", "warptime fit my-gemms.csv --out mine.model"},
    {"gpus", wt_command_gpus, WT_FORM_LIST, "List the GPUs that --gpu knows", "warptime gpus [--json FILE]",
     "warptime gpus --json -"},
    {"models", wt_command_models, WT_FORM_LIST, "List the presets that --model knows",
     "warptime models [--json FILE]", "warptime models --json -"},
    {"model-folder", wt_command_model_folder, WT_FORM_FOLDER,
     "Make a folder that an engine loads with dummy weights, and print its path",
     "warptime model-folder --model M",
     "warptime run --gpu h100-sxm --realtime -- vllm serve $(warptime model-folder --model llama-3.1-8b) "
     "--load-format dummy"},
    {"gguf", wt_command_gguf, WT_FORM_GGUF,
     "Make a GGUF file for llama.cpp whose weights take no disk, and print its path",
     "warptime gguf --model M [--gguf-type TYPE]",
     "warptime run --gpu rtx-4090 -- llama-bench -m $(warptime gguf --model llama-3.1-8b --gguf-type "
     "q4_k_m)"},
    {"doctor", wt_command_doctor, WT_FORM_DOCTOR,
     "Try each thing that a run needs, and say how to mend what fails", "warptime doctor [--json FILE]",
     "warptime doctor"},
};

static void print_overview(FILE *out)
{
    fprintf(out, "warptime runs unmodified LLM serving engines on virtual GPUs, faster than real time.\n\n"
                 "Usage: warptime COMMAND [OPTIONS]\n\nCommands:\n");
    for (size_t i = 0; i < WT_COUNT(COMMANDS); i++)
        fprintf(out, "  %-14s%s\n", COMMANDS[i].name, COMMANDS[i].summary);
    fprintf(
        out,
        "\n`warptime COMMAND --help` lists a command's options, and `warptime --version` gives the version.\n"
        "Exit status: 0 done, 1 failed, 2 bad input, 3 does not fit; run returns its command's.\n\n"
        "Example:\n  %s\n",
        COMMANDS[0].example);
}

static int print_help(const struct command *command)
{
    printf("%s.\n\nUsage: %s\n\nOptions (defaults in brackets):\n", command->summary, command->usage);
    wt_options_print_help(stdout, command->forms);
    printf("\nExample:\n  %s\n", command->example);
    return 0;
}

static const struct command *find_command(const char *name, struct wt_error *err)
{
    const char *names[WT_COUNT(COMMANDS) + 2] = {[WT_COUNT(COMMANDS)] = "--help", "--version"};
    for (size_t i = 0; i < WT_COUNT(COMMANDS); i++) {
        if (strcmp(name, COMMANDS[i].name) == 0)
            return &COMMANDS[i];
        names[i] = COMMANDS[i].name;
    }
    char near[128];
    wt_suggest(near, sizeof near, name, names, WT_COUNT(names));
    wt_error_set(err, WT_BAD_INPUT, "there is no command '%s'.%s%s%s See `warptime --help`", name,
                 *near ? " Did you mean " : "", near, *near ? "?" : "");
    return NULL;
}

static int dispatch(char *const *arguments, struct wt_error *err)
{
    const char *name = arguments[0];
    if (strcmp(name, "--version") == 0) {
        puts("warptime " WT_VERSION);
        return 0;
    }
    if (strcmp(name, WT_LOAD_ARGUMENT) == 0 && arguments[1])
        return wt_command_send_load(arguments[1], err);
    if (strcmp(name, WT_PROBE_ARGUMENT) == 0 && arguments[1])
        return wt_probe(arguments[1], err);
    bool wants_help = strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0;
    if (wants_help && !arguments[1]) {
        print_overview(stdout);
        return 0;
    }
    arguments += wants_help;
    bool is_step = strcmp(arguments[0], "predict") == 0 && arguments[1] && strcmp(arguments[1], "step") == 0;
    const struct command *command = find_command(is_step ? "predict step" : arguments[0], err);
    if (!command)
        return -1;
    if (wants_help)
        return print_help(command);
    struct wt_options options;
    int status = wt_options_parse(&options, command->name, command->forms, arguments + 1 + is_step, err);
    if (status == 0 && options.help)
        status = print_help(command);
    else if (status == 0)
        status = wt_check_outputs(&options, err) ? -1 : command->carry_out(&options, err);
    wt_options_release(&options);
    return status;
}

/* With a standard stream closed, the next file opened would take its number and receive its output. */
static void fill_standard_streams(void)
{
    int fd;
    while ((fd = open("/dev/null", O_RDWR)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

int main(int argc, char **argv)
{
    fill_standard_streams();
    if (argc < 2) {
        print_overview(stderr);
        return WT_BAD_INPUT;
    }
    struct wt_error err = {.status = WT_FAILED};
    int status = dispatch(argv + 1, &err);
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == 0)
        status = wt_fail(&err, "cannot write to standard output: %s", strerror(errno));
    if (status >= 0)
        return status;
    wt_say("%s", err.message);
    return (int)err.status;
}
