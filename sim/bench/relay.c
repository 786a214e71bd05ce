#include "sim/bench/relay.h"

#include "sim/serving/dispatch.h"
#include "sim/serving/pools.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct use {
    int64_t requests, since_ns;
};

/* Each array's first element is the decode pool's. */
struct wt_relay {
    struct wt_load *load;
    struct wt_dispatch *dispatches[2];
    int64_t loaded_ns[2];
    struct use *uses; /* Of each server. */
};

struct wt_relay *wt_relay_new(struct wt_load *load)
{
    const struct wt_spread *spread = &load->header->spread;
    struct wt_relay *relay = wt_alloc(1, sizeof *relay);
    relay->load = load;
    relay->dispatches[0] =
        wt_dispatch_new(&load->workload, wt_decode_routing(spread->routing), spread->replicas, 0);
    relay->dispatches[1] =
        wt_dispatch_new(&load->workload, spread->routing, spread->prefill_replicas, spread->cache_tokens);
    relay->uses = wt_alloc((size_t)spread->replicas + spread->prefill_replicas, sizeof *relay->uses);
    return relay;
}

void wt_relay_free(struct wt_relay *relay)
{
    if (!relay)
        return;
    struct wt_load_header *header = relay->load->header;
    for (int pool = 0; pool < 2; pool++) {
        int32_t replicas = pool ? header->spread.prefill_replicas : header->spread.replicas;
        header->unloaded_ns[pool] = replicas * header->duration_ns - relay->loaded_ns[pool];
        wt_dispatch_free(relay->dispatches[pool]);
    }
    free(relay->uses);
    free(relay);
}

static void route(struct wt_relay *relay, struct wt_leg *leg, size_t request, int64_t now_ns)
{
    const struct wt_spread *spread = &relay->load->header->spread;
    int32_t replicas = leg->prefilling ? spread->prefill_replicas : spread->replicas;
    int32_t ranks = leg->prefilling ? WT_MIN(spread->prefill_ranks, spread->ranks) : spread->ranks;
    leg->server = wt_dispatch_choose(relay->dispatches[leg->prefilling], (int32_t)request) +
                  (leg->prefilling ? spread->replicas : 0);
    leg->rank = (int32_t)(request / (size_t)replicas % (size_t)WT_MAX(ranks, 1));
    relay->load->outcomes[request].replica = leg->server;
    struct use *use = &relay->uses[leg->server];
    if (use->requests++ == 0)
        use->since_ns = now_ns;
}

/* The request's own object, with more members. Of two with one name, servers take the later. */
static void write_body(struct wt_leg *leg, const struct wt_load *load, size_t request, const char *members,
                       const char *handed)
{
    const struct wt_load_body *own = &load->bodies[request];
    free(leg->body);
    leg->body = wt_format("%.*s,%s\"%s\":%s}", (int)own->bytes - 1, (const char *)load->header + own->offset,
                          members, load->header->spread.handover_key, handed);
}

void wt_relay_begin(struct wt_relay *relay, struct wt_leg *leg, size_t request, int64_t now_ns)
{
    leg->prefilling = true;
    leg->answer.count = 0;
    route(relay, leg, request, now_ns);
    write_body(leg, relay->load, request, "\"max_tokens\":1,\"stream\":false,\"stream_options\":null,",
               relay->load->header->spread.handover_asking);
}

void wt_leg_hear(struct wt_leg *leg, const char *bytes, size_t size)
{
    leg->answer.items = wt_reserve(leg->answer.items, &leg->answer.capacity, leg->answer.count + size, 1);
    memcpy(leg->answer.items + leg->answer.count, bytes, size);
    leg->answer.count += size;
}

/* Without it the decode replica would prefill the request again, unseen. */
static char *take_handed(const struct wt_leg *leg, const char *key)
{
    json_t *answer = json_loadb(leg->answer.items, leg->answer.count, JSON_ALLOW_NUL, NULL);
    const json_t *handed = json_object_get(answer, key);
    char *text = json_object_size(handed) ? json_dumps(handed, JSON_COMPACT) : NULL;
    json_decref(answer);
    return text;
}

bool wt_relay_pass_on(struct wt_relay *relay, struct wt_leg *leg, size_t request, long http_status,
                      const char *transport_error, int64_t now_ns)
{
    const struct wt_spread *spread = &relay->load->header->spread;
    struct use *use = &relay->uses[leg->server];
    wt_dispatch_done(relay->dispatches[leg->prefilling], (int32_t)request,
                     leg->server - (leg->prefilling ? spread->replicas : 0));
    if (--use->requests == 0)
        relay->loaded_ns[leg->prefilling] += now_ns - use->since_ns;
    if (!leg->prefilling || transport_error)
        return false;
    char *handed = http_status == 200 ? take_handed(leg, spread->handover_key) : NULL;
    if (!handed) {
        struct wt_outcome *outcome = &relay->load->outcomes[request];
        snprintf(outcome->error, sizeof outcome->error, "the prefill gave no %s, with HTTP %ld: %.*s",
                 spread->handover_key, http_status, (int)leg->answer.count,
                 leg->answer.count ? leg->answer.items : "");
        return false;
    }
    leg->prefilling = false;
    route(relay, leg, request, now_ns);
    write_body(leg, relay->load, request, "", handed);
    free(handed);
    return true;
}

void wt_leg_release(struct wt_leg *leg)
{
    free(leg->body);
    free(leg->answer.items);
}
