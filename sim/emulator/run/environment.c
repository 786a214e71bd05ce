#include "sim/emulator/run/environment.h"

#include "base/file.h"
#include "base/json.h"
#include "sim/emulator/run/places.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Autotuners keep the fastest kernel by our prices. That choice must reach neither a real GPU nor another
 * virtual one, so these replace the user's own values. A cache that holds no such choice serves all GPUs of
 * an architecture. warptime_triton.py keeps Triton's choices apart. */
static const struct {
    const char *variable, *folder;
    bool is_shared;
} CACHES[] = {
    {"TRITON_CACHE_DIR", "triton", true},
    {"TORCHINDUCTOR_CACHE_DIR", "inductor", false},
    {"PYTORCH_KERNEL_CACHE_PATH", "torch-kernels", true},
    {"VLLM_CACHE_ROOT", "vllm", false},
    {"SGLANG_CACHE_DIR", "sglang", false},
    {"FLASHINFER_WORKSPACE_BASE", "flashinfer", false},
    {"CUTE_DSL_CACHE_DIR", "cute", false},
    {"FLASH_ATTENTION_CUTE_DSL_CACHE_DIR", "flash-attention", false},
    {"DG_JIT_CACHE_DIR", "deep-gemm", true},
    {"TILELANG_CACHE_DIR", "tilelang", false},
    {"CUDA_CACHE_PATH", "cuda", true},
};

static char **find_line(const struct wt_environment *environment, const char *name)
{
    size_t length = strlen(name);
    for (char **line = environment->lines.items; *line; line++)
        if (strncmp(*line, name, length) == 0 && (*line)[length] == '=')
            return line;
    return NULL;
}

static struct wt_environment of_lines(char *const *lines)
{
    struct wt_environment environment = {0};
    for (char *const *line = lines; *line; line++)
        WT_PUSH(environment.lines, wt_format("%s", *line));
    WT_PUSH(environment.lines, NULL);
    return environment;
}

void wt_environment_init(struct wt_environment *environment)
{
    *environment = of_lines(environ);
}

struct wt_environment wt_environment_copy(const struct wt_environment *environment)
{
    return of_lines(environment->lines.items);
}

void wt_environment_release(struct wt_environment *environment)
{
    WT_EACH(line, environment->lines)
        free(*line);
    free(environment->lines.items);
}

const char *wt_environment_get(const struct wt_environment *environment, const char *name)
{
    char **line = find_line(environment, name);
    return line ? *line + strlen(name) + 1 : NULL;
}

void wt_environment_set(struct wt_environment *environment, const char *name, const char *value)
{
    char *text = wt_format("%s=%s", name, value), **line = find_line(environment, name);
    if (line) {
        free(*line);
        *line = text;
        return;
    }
    environment->lines.items[environment->lines.count - 1] = text;
    WT_PUSH(environment->lines, NULL);
}

/* An empty element of a search path means the current folder, so none is left. */
static void prepend(struct wt_environment *environment, const char *name, const char *start, const char *end)
{
    const char *old = wt_environment_get(environment, name);
    char *value = old && *old ? wt_format("%s%s:%s", start, end, old) : wt_format("%s%s", start, end);
    wt_environment_set(environment, name, value);
    free(value);
}

static int require_library(const char *folder, const char *name, struct wt_error *err)
{
    char *path = wt_format("%s/%s", folder, name);
    int result =
        access(path, R_OK) == 0 ? 0 : wt_fail(err, "%s is missing. Build or install warptime again", path);
    free(path);
    return result;
}

/* A statically linked CUDA runtime cannot run here, and DeepGEMM's kernels need no bodies. */
static void set_compilers(struct wt_environment *environment, const char *private)
{
    const char *own = wt_environment_get(environment, "NVCC_PREPEND_FLAGS");
    char *flags = wt_format("-cudart shared %s", own ? own : ""),
         *outliner = wt_format("%s/outline-nvcc", private);
    wt_environment_set(environment, "NVCC_PREPEND_FLAGS", flags);
    wt_environment_set(environment, "DG_JIT_NVCC_COMPILER", outliner);
    free(outliner);
    free(flags);
}

static int add_libraries(struct wt_environment *environment, struct wt_error *err)
{
    char *private = wt_private_folder(err);
    if (!private || require_library(private, WT_CLOCK_LIBRARY, err) ||
        require_library(private, WT_AUDIT_LIBRARY, err)) {
        free(private);
        return -1;
    }
    if (!wt_environment_get(environment, "PATH"))
        wt_environment_set(environment, "PATH", "/usr/bin:/bin");
    prepend(environment, "LD_LIBRARY_PATH", private, "");
    /* A bare name, because the loader splits LD_PRELOAD at spaces. */
    prepend(environment, "LD_PRELOAD", WT_CLOCK_LIBRARY, "");
    prepend(environment, "LD_AUDIT", private, "/" WT_AUDIT_LIBRARY);
    prepend(environment, "PYTHONPATH", private, "/python");
    prepend(environment, "PATH", private, "/bin");
    wt_environment_set(environment, "TRITON_LIBCUDA_PATH", private);
    set_compilers(environment, private);
    free(private);
    return 0;
}

int wt_environment_add_plugin(struct wt_environment *environment, const char *engine, struct wt_error *err)
{
    char *private = wt_private_folder(err);
    if (!private)
        return -1;
    char *plugins = wt_format("%s/plugins/", private);
    int result = require_library(plugins, engine, err);
    prepend(environment, "PYTHONPATH", plugins, engine);
    free(plugins);
    free(private);
    return result;
}

void wt_environment_add_counting(struct wt_environment *environment)
{
    prepend(environment, "LD_PRELOAD", WT_COUNT_LIBRARY, "");
}

/* The private folder must stay off the library path, where its stand-ins would hide the real libraries. */
int wt_environment_add_recorder(struct wt_environment *environment, struct wt_error *err)
{
    char *private = wt_private_folder(err);
    int status = private ? require_library(private, "record/" WT_RECORD_LIBRARY, err) : -1;
    if (status == 0) {
        prepend(environment, "LD_LIBRARY_PATH", private, "/record");
        prepend(environment, "LD_PRELOAD", WT_RECORD_LIBRARY, "");
        prepend(environment, "LD_AUDIT", private, "/record/" WT_RECORD_LIBRARY);
    }
    free(private);
    return status;
}

/* A spec file may give any id. */
static char *safe_id_of(const struct wt_gpu *gpu)
{
    char *safe_id = wt_format("%s", gpu->id);
    for (char *c = safe_id; *c; c++)
        if (!isalnum((unsigned char)*c) && *c != '-')
            *c = '_';
    return safe_id;
}

char *wt_kernel_cache_folder(const struct wt_gpu *gpu, bool is_shared, const char *name, struct wt_error *err)
{
    char *owner = is_shared ? wt_format("sm_%d%d", gpu->compute_major, gpu->compute_minor) : safe_id_of(gpu);
    char *below = wt_format("kernels/%s/%s", owner, name), *folder = wt_cache_folder(below, err);
    free(below);
    free(owner);
    return folder;
}

/* vLLM starts a process to inspect each class of models, and finds the same on any GPU. If the link cannot be
 * made, it keeps a folder of its own. */
static void share_model_classes(const struct wt_gpu *gpu)
{
    char *shared = wt_cache_folder("kernels/model-classes", NULL),
         *own = wt_kernel_cache_folder(gpu, false, "vllm", NULL);
    char *link = shared && own ? wt_format("%s/modelinfos", own) : NULL;
    (void)!(link && symlink("../../model-classes", link));
    free(link);
    free(own);
    free(shared);
}

static void set_and_list(struct wt_environment *environment, json_t *listed, const char *name,
                         const char *value, const char *reason)
{
    wt_environment_set(environment, name, value);
    wt_list_setting(listed, name, value, reason);
}

int wt_environment_use_caches(struct wt_environment *environment, const struct wt_gpu *gpu, json_t *listed,
                              struct wt_error *err)
{
    char *cache = wt_cache_folder(NULL, err), *id = safe_id_of(gpu);
    wt_environment_set(environment, "WARPTIME_TUNED_FOR", id);
    free(id);
    if (!cache)
        return -1;
    wt_environment_set(environment, WT_CACHE_VARIABLE, cache);
    free(cache);
    for (size_t i = 0; i < WT_COUNT(CACHES); i++) {
        char *folder = wt_kernel_cache_folder(gpu, CACHES[i].is_shared, CACHES[i].folder, err);
        if (!folder)
            return -1;
        set_and_list(environment, listed, CACHES[i].variable, folder,
                     "compiled kernels persist, and what is tuned reaches no other GPU");
        free(folder);
    }
    share_model_classes(gpu);
    return 0;
}

int wt_environment_enter_run(struct wt_environment *environment, const struct wt_gpu *gpu, json_t *listed,
                             struct wt_error *err)
{
    if (wt_environment_use_caches(environment, gpu, listed, err))
        return -1;
    set_and_list(environment, listed, "TORCH_CUDNN_SDPA_DEPRIORITIZED", "1",
                 "there is no virtual cuDNN, so PyTorch uses its own attention");
    return add_libraries(environment, err);
}

void wt_list_setting(json_t *listed, const char *name, const char *value, const char *reason)
{
    json_array_append_new(
        listed, json_pack("{ss so ss}", "name", name, "value", wt_json_text(value), "reason", reason));
}
