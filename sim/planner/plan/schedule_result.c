/* A schedule in the plan's result. */
#include "sim/planner/plan/schedule.h"

#include "base/json.h"
#include "sim/planner/keys.h"

#include <string.h>

void wt_schedule_describe(const struct wt_fleet *fleet)
{
    const struct wt_plan_request *request = fleet->parts[0].rig->request;
    struct wt_bill bill;
    wt_schedule_bill(fleet, &bill);
    json_t *cost =
        bill.fleet.output_tokens_per_s > 0 ? wt_cost_compare(request->pricing, &bill.fleet) : json_null();
    const json_t *way = json_object_get(cost, wt_rank_by_name(request));
    json_object_update_new(
        fleet->candidate,
        json_pack("{so so so so sb so}", WT_KEY(peak_usd_per_hour), wt_json_number(wt_fleet_price(fleet)),
                  WT_KEY(usd_per_hour), wt_json_number(fleet->usd_per_hour),
                  WT_KEY(usd_per_million_output_tokens),
                  wt_json_number(wt_number_at(way, WT_KEY(usd_per_million_output_tokens))),
                  WT_KEY(output_throughput), wt_json_number(bill.fleet.output_tokens_per_s),
                  WT_KEY(schedule_checked), fleet->schedule->checked, WT_KEY(cost), cost));
}

static json_int_t on_demand_gpus(const struct wt_fleet *then, const json_t *blend)
{
    struct wt_bill bill;
    wt_fleet_list_pools(then, &bill);
    json_int_t rented = 0;
    const json_t *type;
    size_t index;
    json_array_foreach(json_object_get(blend, WT_KEY(pools)), index, type) {
        json_int_t gpus = -json_integer_value(json_object_get(type, WT_KEY(committed_gpus)));
        for (const struct wt_cost_pool *pool = bill.pools; pool < bill.pools + bill.fleet.pool_count; pool++)
            gpus += strcmp(pool->gpu->id, wt_text_at(type, WT_KEY(gpu))) == 0 ? pool->gpus : 0;
        rented += WT_MAX(gpus, 0);
    }
    return rented;
}

/* Counts have their spares, and mean what a candidate's do. */
static json_t *describe_row(const struct wt_fleet *fleet, size_t index, const json_t *blend)
{
    const struct wt_plan_request *request = fleet->parts[0].rig->request;
    const struct wt_load_curve *curve = request->scaling.curve;
    const struct wt_load_row *row = &curve->rows.items[index];
    struct wt_fleet then = wt_fleet_in_row(fleet, index),
                    before = wt_fleet_in_row(fleet, index + curve->rows.count - 1);
    json_t *pools = json_array();
    json_int_t replicas = 0, started = 0;
    for (size_t i = 0; i < fleet->part_count; i++) {
        struct wt_size now = then.parts[i].size, earlier = before.parts[i].size;
        replicas += now.replicas + request->spare;
        started += WT_MAX(now.replicas - earlier.replicas, 0) +
                   WT_MAX(now.prefill_replicas - earlier.prefill_replicas, 0);
        json_array_append_new(pools, json_integer(now.replicas + request->spare));
    }
    json_t *item =
        json_pack("{sO sf sI sf sI sI so}", WT_KEY(time), row->time, WT_KEY(request_rate), row->request_rate,
                  WT_KEY(replicas), replicas, WT_KEY(start_s), row->start_s, WT_KEY(new_replicas), started,
                  WT_KEY(gpus), (json_int_t)wt_fleet_gpus(&then), WT_KEY(on_demand_gpus),
                  json_is_object(blend) ? json_integer(on_demand_gpus(&then, blend)) : json_null());
    if (fleet->parts[0].size.prefill_replicas)
        json_object_set_new(item, WT_KEY(prefill_replicas),
                            json_integer(then.parts[0].size.prefill_replicas + request->spare));
    if (fleet->part_count > 1)
        json_object_set(item, WT_KEY(pool_replicas), pools);
    json_decref(pools);
    return item;
}

static json_t *describe_scaling(const struct wt_scaling *scaling)
{
    const struct wt_load_curve *curve = scaling->curve;
    return json_pack("{so ss sI sf sf sf sf sf si}", WT_KEY(load_curve), wt_json_text(curve->path),
                     WT_KEY(read_as), curve->read_as, WT_KEY(rows), (json_int_t)curve->rows.count,
                     WT_KEY(step_s), curve->rows.items[0].duration_s, WT_KEY(duration_s), curve->duration_s,
                     WT_KEY(mean_request_rate), curve->mean_request_rate, WT_KEY(peak_request_rate),
                     curve->peak_request_rate, WT_KEY(startup_s), scaling->startup_s, WT_KEY(min_replicas),
                     scaling->min_replicas);
}

static void add_assumptions(const struct wt_scaling *scaling, json_t *list)
{
    if (scaling->curve->path)
        json_array_append_new(list, json_string("Each rate of the load curve holds until the next row, with "
                                                "no higher peak between them. The curve then repeats."));
    json_array_append_new(
        list, wt_sentence("Replicas follow the schedule, and do not react to the load. They take %s to "
                          "start, and are paid for "
                          "from then on, by the second. GPUs on demand are there when they are asked for.",
                          wt_duration(scaling->startup_s).text));
    json_array_append_new(
        list,
        json_string(
            "The cold cache of a new replica, and the last requests of one that stops, are not counted."));
}

void wt_schedule_conclude(const struct wt_plan_request *request, const struct wt_fleet *best, json_t *result)
{
    const struct wt_load_curve *curve = request->scaling.curve;
    json_t *blend =
        json_object_get(json_object_get(best ? best->candidate : NULL, WT_KEY(cost)), WT_KEY(blend));
    json_t *rows = best && curve ? json_array() : NULL;
    for (size_t i = 0; rows && i < curve->rows.count; i++)
        json_array_append_new(rows, describe_row(best, i, blend));
    json_object_update_new(result, json_pack("{so? so? sO?}", WT_KEY(scaling),
                                             curve ? describe_scaling(&request->scaling) : NULL,
                                             WT_KEY(schedule), rows, WT_KEY(blend), blend));
    if (curve)
        add_assumptions(&request->scaling, json_object_get(result, WT_KEY(assumptions)));
    if (rows && best->schedule->missing_hours)
        json_array_append_new(
            json_object_get(result, WT_KEY(warnings)),
            wt_sentence("%zu of the trace's hours, taken alone, miss an objective even on the peak's fleet, "
                        "though the trace "
                        "meets it in every window: they have too few requests to hide their slowest",
                        best->schedule->missing_hours));
}
