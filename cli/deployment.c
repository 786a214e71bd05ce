#include "cli/deployment.h"

#include "model/gpu_spec.h"

int wt_deployment_load(struct wt_loaded_deployment *loaded, const char *command,
                       const struct wt_options *options, struct wt_error *err)
{
    *loaded = (struct wt_loaded_deployment){0};
    if (!options->model)
        return wt_bad_input(
            err, "%s needs --model M, such as --model llama-3.1-8b. `warptime models` lists the presets",
            command);
    if (!options->gpu)
        return wt_bad_input(err, "%s needs --gpu ID, such as --gpu h100-sxm. `warptime gpus` lists the ids",
                            command);
    if (wt_gpu_resolve(options->gpu, &loaded->gpu, err) || wt_llm_load(&loaded->llm, options->model, err))
        return -1;
    if (options->cost_model && !(loaded->own_cost_model = wt_model_load(options->cost_model, err)))
        return -1;
    loaded->deployment = (struct wt_deployment){
        .llm = &loaded->llm,
        .gpu = &loaded->gpu,
        .cost_model = loaded->own_cost_model ? loaded->own_cost_model : wt_model_shipped(),
        .engine = options->engine,
        .router = options->router,
        .layout = {options->tp, options->pp, options->dp, options->ep, options->gpus_per_node,
                   .routing_skew = options->routing_skew.given ? options->routing_skew.value : -1},
        .replicas = options->replicas,
        .prefill_replicas = options->prefill_replicas,
        .prefill_tp = options->prefill_tp,
        .host_speed = options->host_speed,
        .engine_flags = options->rest};
    return 0;
}

void wt_deployment_release(struct wt_loaded_deployment *loaded)
{
    wt_model_free(loaded->own_cost_model);
    wt_llm_free(&loaded->llm);
}
