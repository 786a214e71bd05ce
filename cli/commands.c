#include "cli/commands.h"

#define WORKLOAD_USAGE "WORKLOAD is --trace FILE, --workload PRESET, or --input-len N --output-len N"

const struct wt_command wt_commands[WT_COMMAND_COUNT] = {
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
