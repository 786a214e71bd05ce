#include "sim/planner/plan/deploy.h"

#include "base/file.h"
#include "base/json.h"
#include "base/string.h"
#include "model/gpu/gpu.h"
#include "sim/engines/list.h"
#include "sim/planner/keys.h"
#include "sim/planner/plan/yaml_out.h"
#include "sim/serving/containers.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PORT 8000
#define LISTEN "--host 0.0.0.0 --port 8000"
#define ROUTER_IMAGE "python:3.12-slim"

enum { LONGEST_NAME = 30, PROBE_PERIOD_S = 10, LONGEST_START_S = 3600 };

struct manifest {
    json_t *documents;
    const struct wt_containers *engine;
    char *name, *image;
    int32_t gpus_per_node;
};

/* Replicas that are alike. */
struct pool {
    const json_t *described;
    char *name;
    const char *role, *gpu;
    int32_t replicas, nodes, gpus_per_pod;
};

/* The last part of the model's name, as a DNS label with room for endings. */
static char *name_of(const char *model)
{
    char name[LONGEST_NAME + 1] = "";
    size_t length = 0;
    for (const char *at = basename(model); *at && length < LONGEST_NAME; at++) {
        if (isalpha((unsigned char)*at) || (length && isdigit((unsigned char)*at)))
            name[length++] = (char)tolower(*at);
        else if (length && name[length - 1] != '-')
            name[length++] = '-';
    }
    length -= length && name[length - 1] == '-';
    return length ? wt_format("%.*s", (int)length, name) : wt_format("model");
}

/* Kubernetes would replace $(NAME) and $$ before the shell saw them. */
static json_t *shell_command(const char *script)
{
    WT_ARRAY(char) text = {0};
    for (const char *at = script; *at; at++) {
        if (at[0] == '$' && (at[1] == '(' || at[1] == '$'))
            WT_PUSH(text, '$');
        WT_PUSH(text, *at);
    }
    WT_PUSH(text, 0);
    json_t *command = json_pack("[sso]", "sh", "-c", wt_json_text(text.items));
    free(text.items);
    return command;
}

static json_t *probe(int failures)
{
    return json_pack("{s{ss si} si si si}", "httpGet", "path", "/health", "port", PORT, "periodSeconds",
                     PROBE_PERIOD_S, "timeoutSeconds", PROBE_PERIOD_S, "failureThreshold", failures);
}

static json_t *container(const char *name, const char *image, const char *script, bool listens)
{
    json_t *made = json_pack("{ss ss so}", "name", name, "image", image, "command", shell_command(script));
    if (listens)
        json_object_update_new(made, json_pack("{s[{si}] so so so}", "ports", "containerPort", PORT,
                                               "startupProbe", probe(LONGEST_START_S / PROBE_PERIOD_S),
                                               "readinessProbe", probe(3), "livenessProbe", probe(12)));
    return made;
}

static json_t *labels(const char *name)
{
    return json_pack("{ss}", "app.kubernetes.io/name", name);
}

static void add_object(struct manifest *manifest, const char *version, const char *kind, const char *name,
                       json_t *spec)
{
    json_array_append_new(manifest->documents,
                          json_pack("{ss ss s{ss s{ss}} so}", "apiVersion", version, "kind", kind, "metadata",
                                    "name", name, "labels", "app.kubernetes.io/part-of", manifest->name,
                                    "spec", spec));
}

/* A headless one gives each pod a name, which the nodes of a replica need before it is ready. */
static void add_service(struct manifest *manifest, const char *name, const char *pods, bool headless)
{
    json_t *spec = json_pack("{so s[{si}]}", "selector", labels(pods), "ports", "port", PORT);
    if (headless)
        json_object_update_new(spec,
                               json_pack("{ss sb}", "clusterIP", "None", "publishNotReadyAddresses", true));
    add_object(manifest, "v1", "Service", name, spec);
}

static json_t *pods_spec(const char *name, int32_t count, json_t *pod)
{
    /* Kubernetes makes variables for each service, and one that is named after the engine would set its own.
     */
    json_object_set_new(pod, "enableServiceLinks", json_false());
    return json_pack("{si s{so} s{s{so} so}}", "replicas", count, "selector", "matchLabels", labels(name),
                     "template", "metadata", "labels", labels(name), "spec", pod);
}

static json_t *variable_from(const char *name, const char *field)
{
    return json_pack("{ss s{s{ss}}}", "name", name, "valueFrom", "fieldRef", "fieldPath", field);
}

/* As NVIDIA's GPU feature discovery labels a node. NULL for a GPU of the user's own. */
static json_t *node_selector(const char *id)
{
    struct wt_gpu gpu;
    if (wt_gpu_find(id, &gpu, NULL))
        return NULL;
    for (char *at = gpu.name; (at = strchr(at, ' '));)
        *at = '-';
    return json_pack("{ss}", "nvidia.com/gpu.product", gpu.name);
}

static json_t *engine_pod(const struct manifest *manifest, const struct pool *pool, const char *script,
                          bool leads)
{
    json_t *server = container("engine", manifest->image, script, leads), *variables = json_array();
    if (pool->nodes > 1)
        json_array_append_new(variables, variable_from("POD_NAME", "metadata.name"));
    if (manifest->engine->address_variable && strcmp(pool->role, "serve") != 0)
        json_array_append_new(variables, variable_from(manifest->engine->address_variable, "status.podIP"));
    json_object_update_new(server, json_pack("{so s[{s{ss sb}}] s{s{si} s{si}} s[{ss ss}]}", "env", variables,
                                             "envFrom", "secretRef", "name", manifest->name, "optional", true,
                                             "resources", "requests", "nvidia.com/gpu", pool->gpus_per_pod,
                                             "limits", "nvidia.com/gpu", pool->gpus_per_pod, "volumeMounts",
                                             "name", "shm", "mountPath", "/dev/shm"));
    return json_pack("{so* s[{ss ss}] s[o] s[{ss s{ss}}]}", "nodeSelector", node_selector(pool->gpu),
                     "tolerations", "key", "nvidia.com/gpu", "operator", "Exists", "containers", server,
                     "volumes", "name", "shm", "emptyDir", "medium", "Memory");
}

/* The first node of each replica is in one set, and the others are in a second. */
static void add_set(struct manifest *manifest, const struct pool *pool, bool leads)
{
    char *name = wt_format("%s%s", pool->name, leads ? "" : "-nodes"), *script = NULL;
    int32_t each = leads ? 1 : pool->nodes - 1;
    if (pool->nodes > 1)
        script = wt_format(
            "POD=${POD_NAME##*-} NODES=%d; NODE_RANK=$((%d + POD %% %d)) LEADER=%s-$((POD / %d)).%s;",
            pool->nodes, !leads, each, pool->name, each, pool->name);
    wt_append(&script, " ", "exec %s " LISTEN, wt_text_at(pool->described, WT_KEY(launch)));
    if (pool->nodes > 1)
        wt_append(&script, " ", "%s%s", manifest->engine->node_flags,
                  leads ? "" : manifest->engine->follower_flags);
    json_t *spec = pods_spec(name, pool->replicas * each, engine_pod(manifest, pool, script, leads));
    json_object_update_new(spec,
                           json_pack("{ss ss}", "serviceName", name, "podManagementPolicy", "Parallel"));
    add_service(manifest, name, name, true);
    add_object(manifest, "apps/v1", "StatefulSet", name, spec);
    free(script);
    free(name);
}

static struct pool pool_of(const struct manifest *manifest, const json_t *described)
{
    const char *role = wt_text_at(described, WT_KEY(role));
    struct pool pool = {described, .role = *role ? role : "serve", .gpu = wt_text_at(described, WT_KEY(gpu)),
                        .replicas = (int32_t)wt_number_at(described, WT_KEY(replicas))};
    double gpus = wt_number_at(described, WT_KEY(gpus)) / pool.replicas;
    struct wt_gpu gpu;
    double per_host = wt_gpu_find(pool.gpu, &gpu, NULL) ? 8 : gpu.gpus_per_host;
    pool.nodes =
        (int32_t)ceil(gpus / (manifest->gpus_per_node ? fmin(manifest->gpus_per_node, 8) : per_host));
    while (fmod(gpus, pool.nodes) != 0)
        pool.nodes++;
    pool.gpus_per_pod = (int32_t)gpus / pool.nodes;
    pool.name = wt_format("%s-%s", manifest->name, pool.role);
    return pool;
}

static void add_urls(char **flags, const struct manifest *manifest, const struct pool *pool)
{
    bool serves = strcmp(pool->role, "serve") == 0, prefills = strcmp(pool->role, "prefill") == 0;
    if (serves || prefills)
        wt_append(flags, " ", "%s", serves ? "--worker-urls" : manifest->engine->router_pools_flag);
    for (int32_t i = 0; i < pool->replicas; i++)
        wt_append(flags, " ", "%shttp://%s-%d.%s:%d%s",
                  serves     ? ""
                  : prefills ? "--prefill "
                             : "--decode ",
                  pool->name, i, pool->name, PORT, prefills ? manifest->engine->after_prefill_url : "");
}

static void add_router(struct manifest *manifest, enum wt_routing routing, const char *urls)
{
    const struct wt_containers *engine = manifest->engine;
    char *name = wt_format("%s-router", manifest->name);
    char *script = wt_format(
        "pip install --quiet %s && exec %s " LISTEN " --worker-startup-timeout-secs %d --policy %s %s",
        engine->router_package, engine->router_command, LONGEST_START_S, engine->policies[routing], urls);
    add_object(manifest, "apps/v1", "Deployment", name,
               pods_spec(name, 1,
                         json_pack("{s[o]}", "containers", container("router", ROUTER_IMAGE, script, true))));
    add_service(manifest, manifest->name, name, false);
    free(script);
    free(name);
}

/* A service alone would choose replicas at random, which the plan's latencies do not allow for. */
static void add_fleet(struct manifest *manifest, const json_t *fleet, enum wt_routing routing)
{
    const json_t *pools = json_object_get(fleet, WT_KEY(pools));
    bool is_routed = json_array_size(pools) || wt_number_at(fleet, WT_KEY(replicas)) > 1;
    char *urls = NULL;
    for (size_t i = 0; i < WT_MAX(json_array_size(pools), 1); i++) {
        struct pool pool = pool_of(manifest, json_array_size(pools) ? json_array_get(pools, i) : fleet);
        add_set(manifest, &pool, true);
        if (pool.nodes > 1)
            add_set(manifest, &pool, false);
        if (!is_routed)
            add_service(manifest, manifest->name, pool.name, false);
        add_urls(&urls, manifest, &pool);
        free(pool.name);
    }
    if (is_routed)
        add_router(manifest, routing, urls);
    free(urls);
}

int wt_plan_deploy(const json_t *plan, int32_t gpus_per_node, const char *folder, struct wt_error *err)
{
    const json_t *index = json_object_get(plan, WT_KEY(recommended));
    const struct wt_engine *engine = wt_engine_find(wt_text_at(plan, WT_KEY(engine)), err);
    enum wt_routing routing;
    if (!json_is_integer(index))
        return 0;
    if (!engine || wt_routing_find(wt_text_at(plan, WT_KEY(router)), &routing, err))
        return -1;
    struct manifest manifest = {
        json_array(), engine->containers, name_of(wt_text_at(plan, WT_KEY(model))),
        wt_format("%s%s", engine->containers->image, wt_text_at(plan, WT_KEY(engine_version))),
        gpus_per_node};
    add_fleet(&manifest, json_array_get(json_object_get(plan, WT_KEY(candidates)), json_integer_value(index)),
              routing);
    char *path = wt_format("%s/fleet.yaml", folder);
    int status = wt_folder_make(folder, err) ? -1 : wt_yaml_write(manifest.documents, path, err);
    free(path);
    free(manifest.image);
    free(manifest.name);
    json_decref(manifest.documents);
    return status;
}
