#include "sim/estimate/release.h"

#include "base/release.h"

#include <string.h>

int wt_spec_choose_release(struct wt_replica_spec *spec, const struct wt_deployment *deployment,
                           struct wt_error *err)
{
    const struct wt_engine *engine = spec->engine;
    spec->version = deployment->engine_version ? deployment->engine_version : engine->version;
    spec->release = wt_release_of(spec->version);
    if (!spec->release || spec->version[strspn(spec->version, "0123456789.+-_abcdefghijklmnopqrstuvwxyz")])
        return wt_bad_input(err, "--engine-version needs a release's number, such as %s, not '%s'",
                            engine->version, spec->version);
    int32_t oldest = spec->scheduler->oldest_release;
    if (spec->release < oldest)
        return wt_bad_input(
            err, "--engine-version %s is too old: the defaults of %s are known from %d.%d.%d on",
            spec->version, engine->name, oldest / 1000000, oldest / 1000 % 1000, oldest % 1000);
    spec->cost_model = wt_model_view(deployment->cost_model ? deployment->cost_model : wt_model_shipped(),
                                     spec->scheduler->gives_prices ? deployment->engine_version : NULL);
    spec->conditions = wt_model_conditions(spec->cost_model, spec->gpu);
    return 0;
}

void wt_spec_assume_release(const struct wt_replica_spec *spec, json_t *assumptions)
{
    const char *name = spec->engine->name, *pinned = spec->engine->version;
    const struct wt_own_conditions *own = wt_model_own(spec->cost_model, spec->gpu);
    if (own) {
        bool same = own->parameters == wt_llm_parameters(wt_stepper_shape(spec->stepper)) &&
                    own->tp == spec->layout.tp;
        json_array_append_new(assumptions,
                              json_sprintf("the servers are taken to be like those of the calibration%s",
                                           same ? "" : ", though it was found with another model or --tp"));
    }
    if (spec->release > wt_release_of(pinned))
        json_array_append_new(assumptions,
                              json_sprintf("%s %s is taken to be like %s, the newest that is known", name,
                                           spec->version, pinned));
    else if (spec->release < wt_release_of(pinned))
        json_array_append_new(assumptions,
                              json_sprintf("%s %s has its own defaults and sizing of the KV cache, and "
                                           "otherwise the launches, host time and flags of %s",
                                           name, spec->version, pinned));
}
