/* The keys of the JSON that plans, costs, the report and their commands pass to each other. */
#ifndef WT_SIM_PLANNER_KEYS_H
#define WT_SIM_PLANNER_KEYS_H

// clang-format off
#define WT_KEYS(X) \
    X(age_days) X(api) X(assumptions) X(bare_gpu_price) X(bench) X(best_guess) X(blend) X(bound_ms) \
    X(break_even) X(break_even_months) X(buy) X(cached_input_fraction) X(candidates) X(cause) X(caveats) \
    X(cheapest) X(closest) X(committed_gpus) X(completed) X(condition) X(confidence) \
    X(confident_request_rate) X(config_file) X(confirmation) X(confirmed) X(cost) X(curve) X(date) \
    X(discount_rate) X(dp) X(draft) X(duration) X(duration_s) X(e2els) X(end_s) X(energy) X(engine) \
    X(engine_flags) X(engine_version) X(ep) X(estimated) X(estimated_ms) X(failed) X(fixed_usd_per_hour) \
    X(gave_up) X(gpu) X(gpus) X(gpus_needed) X(gpus_range) X(growth) X(headroom_requests_per_s) X(highest) \
    X(host_speed) X(ignored_flags) X(input_lens) X(input_tokens_per_s) X(keeps_up) X(kg_co2_per_year) \
    X(kind) X(kv_cache_tokens) X(kwh_per_year) X(label) X(launch) X(layout) X(limit_ms) X(line) \
    X(load_curve) X(lowest) X(margin) X(max_concurrency) X(max_concurrent_requests) X(max_kw) \
    X(max_request_rate) X(mean_e2el_ms) X(mean_gpus) X(mean_input_tokens) X(mean_kw) X(mean_output_tokens) \
    X(mean_request_rate) X(measured_ms) X(measured_runs) X(median_tpot_ms) X(median_ttft_ms) X(meets_slo) \
    X(met) X(metric) X(min_replicas) X(model) X(months) X(name) X(new_replicas) X(num_prompts) X(of) \
    X(on_demand) X(on_demand_gpus) X(offload_gib_per_gpu) X(offload_hit_rate) X(out_of_memory) X(output_lens) X(output_throughput) \
    X(output_tokens_per_s) X(over_time) X(owned) X(p90_ttft_ms) X(p99_e2el_ms) X(p99_itl_ms) X(p99_tpot_ms) \
    X(p99_ttft_ms) X(passed_over) X(peak) X(peak_kw) X(peak_request_rate) X(peak_usd_per_hour) \
    X(planned_request_rate) X(pool_replicas) X(pools) X(power_per_gpu_w) X(pp) X(prefill_replicas) \
    X(prefix_cache_hit_rate) X(prices) X(prompt_tokens) X(purchase_usd) X(quantization) X(rank_by) \
    X(rated_kw) X(read_as) X(reason) X(recommended) X(rejected) X(rent) X(replica_gpus) X(replicas) \
    X(request_rate) X(request_rates) X(requests) X(requests_per_s) X(reserve) X(reserved) X(reused) X(role) X(router) X(rows) \
    X(runs) X(scaled_ms) X(scaling) X(schedule) X(schedule_checked) X(schema_version) X(seed) X(seller) \
    X(server_usd) X(share) X(simulator) X(slo_at_risk) X(slos) X(slowdown) X(software) X(source) X(spare) \
    X(spare_replicas) X(stale) X(stale_price) X(start_s) X(startup_s) X(statistic) X(status) X(step_s) \
    X(sustained_input_throughput) X(sustained_output_throughput) X(sustained_power_per_gpu_w) X(term_months) \
    X(time) X(total_input_tokens) X(total_output_tokens) X(total_usd) X(tipping_points) X(tp) X(trace) X(trace_read_as) \
    X(tried) X(ttfts) X(unchecked) X(unit) X(usage) X(usd) X(usd_per_hour) X(usd_per_million_output_tokens) \
    X(usd_per_month) X(value) X(value_ms) X(variables) X(warnings) X(ways_to_narrow) X(weighed) X(window) \
    X(workload) X(worst_window) X(years)
// clang-format on

#define WT_DECLARE_KEY(name) WT_LISTED_KEY_##name,
enum { WT_KEYS(WT_DECLARE_KEY) };

/* The key as a string. One that is not listed does not compile. */
#define WT_KEY(name) (&#name[0 * WT_LISTED_KEY_##name])

#endif
