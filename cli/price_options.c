/* The options of `cost`. Those that hold for a fleet of any size serve `plan` too. */
#include "cli/option.h"

enum { COST = WT_FORM_COST, BOTH = WT_FORM_COST | WT_FORM_PLAN };
enum { MOST_GPUS = 10000000, MOST_W = 100000, MOST_USD_PER_UNIT = 1000000 };
#define HUGE_AMOUNT INT64_C(1000000000000)
#define TERM(member) AMOUNT, FIELD(price.terms.member)

const struct wt_option wt_price_options[] = {
    {"--candidate", "N", COST, INTEGER, FIELD(price.candidate),
     "which of a plan's candidates, from 1 (the first that meets the SLO)", 1, INT32_MAX},
    {"--gpu", "ID", COST, TEXT, FIELD(gpu), "an id, or a JSON spec file (the result's)", ANY},
    {"--gpus", "N", COST, INTEGER, FIELD(price.gpus), "GPUs in the fleet (the result's, or 1)", 1, MOST_GPUS},
    {"--output-tokens-per-s", "X", COST, AMOUNT, FIELD(price.output_tokens_per_s),
     "the load on the whole fleet (the result's)", 0, HUGE_AMOUNT},
    {"--input-tokens-per-s", "X", COST, AMOUNT, FIELD(price.input_tokens_per_s),
     "the same for prompts, which an API bills (in the result's proportion)", 0, HUGE_AMOUNT},
    {"--power-per-gpu-w", "W", COST, AMOUNT, FIELD(price.power_per_gpu_w),
     "a GPU's mean draw under that load (the result's, or the TDP)", 0, MOST_W},
    {"--idle-power-per-gpu-w", "W", COST, TERM(idle_power_per_gpu_w), "its draw with no load (predicted)", 0,
     MOST_W},
    {"--utilization", "X", BOTH, TERM(utilization), "the fraction of all hours in which the load runs (1)", 0,
     1},
    {"--prices", "FILE", BOTH, TEXT, FIELD(price.prices), "a price list (the built-in one)", ANY},
    {"--rent-usd-per-gpu-hour", "USD", COST, TERM(rent_usd_per_gpu_hour), "the rent (from the list)", 0,
     MOST_USD_PER_UNIT},
    {"--buy-usd", "USD", COST, TERM(buy_usd), "the price of the whole fleet (from the list)", 0, HUGE_AMOUNT},
    {"--condition", "new|used", BOTH, TEXT, FIELD(price.terms.condition),
     "which of the list's purchase prices (new, or else used)", ANY},
    {"--years", "X", BOTH, TERM(years), "the life of what is bought (3)", 0, 100},
    {"--resale-usd", "USD", COST, TERM(resale_usd), "what the fleet sells for after that (0)", 0,
     HUGE_AMOUNT},
    {"--resale-fraction", "X", BOTH, TERM(resale_fraction), "the same as a fraction of its price", 0, 1},
    {"--discount-rate", "X", BOTH, TERM(discount_rate), "a year's cost of capital: 0.08 is 8% (0)", 0, 1},
    {"--usd-per-kwh", "USD", BOTH, TERM(usd_per_kwh), "the price of electricity (0.12)", 0, 100},
    {"--pue", "X", BOTH, TERM(pue), "the site's draw over the servers' own (1.4)", 1, 10},
    {"--host-power-w", "W", COST, TERM(host_power_w), "the draw of all hosts, without their GPUs", 0,
     HUGE_AMOUNT},
    {"--host-power-per-gpu-w", "W", BOTH, TERM(host_power_per_gpu_w), "the same for each GPU (250)", 0,
     MOST_W},
    {"--hosting-usd-per-kw-month", "USD", BOTH, TERM(hosting_usd_per_kw_month),
     "rack space, by the rated power of GPUs and hosts (0)", 0, MOST_USD_PER_UNIT},
    {"--opex-usd-per-year", "USD", BOTH, TERM(opex_usd_per_year),
     "staff, repairs and all else, for the whole fleet (0)", 0, HUGE_AMOUNT},
    {"--kg-co2-per-kwh", "X", BOTH, TERM(kg_co2_per_kwh), "the grid's carbon intensity (0.4)", 0, 10},
    {"--usd-per-tonne-co2", "USD", BOTH, TERM(usd_per_tonne_co2), "a carbon price, which an owner pays (0)",
     0, MOST_USD_PER_UNIT},
    {"--api-usd-per-million-input", "USD", BOTH, TERM(api_usd_per_million_input),
     "an API's price for prompt tokens (none)", 0, MOST_USD_PER_UNIT},
    {"--api-usd-per-million-output", "USD", BOTH, TERM(api_usd_per_million_output),
     "an API's price for output tokens (none)", 0, MOST_USD_PER_UNIT},
    {0},
};
