/* step_errors MODEL GPU TP BATCHES: how far the quick prices of steps are from the exact ones, and what each
 * costs. Prints a JSON object. */
#include "base/memory.h"
#include "base/random.h"
#include "model/step/step.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_DECODES = 256, MOST_PREFILLS = 6, STEP_TOKENS = 8192, GRAPH_TOKENS = 512, RUN_STEPS = 200 };

struct sample {
    int32_t queries[MOST_DECODES + MOST_PREFILLS], contexts[MOST_DECODES + MOST_PREFILLS];
    struct wt_batch batch;
};

struct errors {
    double count, sum, absolute_sum, worst;
};

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

/* Log-normal around 1,000 tokens, as chat prompts are. */
static int32_t draw_length(struct wt_random *random)
{
    double normal = sqrt(-2 * log(1 - wt_random_unit(random))) * cos(2 * M_PI * wt_random_unit(random));
    return (int32_t)fmin(2 + 1000 * exp(0.8 * normal), 16000);
}

/* From 1 to 256 decodes, evenly on a logarithmic scale. A third of the prefills have a cached part. */
static void draw(struct sample *sample, struct wt_random *random, bool with_prefills)
{
    int32_t count = (int32_t)pow(MOST_DECODES, wt_random_unit(random)), tokens = count;
    for (int32_t i = 0; i < count; i++) {
        sample->queries[i] = 1;
        sample->contexts[i] = draw_length(random);
    }
    int32_t prefills = with_prefills ? (int32_t)pow(MOST_PREFILLS, wt_random_unit(random)) : 0;
    for (; prefills > 0 && tokens < STEP_TOKENS; prefills--, count++) {
        int32_t length = draw_length(random);
        tokens += sample->queries[count] = WT_MIN(length, STEP_TOKENS - tokens);
        sample->contexts[count] =
            sample->queries[count] + (wt_random_below(random, 3) ? 0 : draw_length(random));
    }
    int32_t padded = tokens > 4 && tokens < GRAPH_TOKENS ? (tokens + 7) / 8 * 8 : tokens;
    sample->batch = (struct wt_batch){count, sample->queries, sample->contexts, padded, count, 0};
}

static void note(struct errors *errors, double quick, double exact)
{
    double percent = 100 * (quick / exact - 1);
    errors->count++;
    errors->sum += percent;
    errors->absolute_sum += fabs(percent);
    errors->worst = fmax(errors->worst, fabs(percent));
}

static void print_errors(const char *name, const struct errors *errors)
{
    printf("\"%s\": {\"bias\": %.4f, \"mean\": %.4f, \"worst\": %.4f},\n", name, errors->sum / errors->count,
           errors->absolute_sum / errors->count, errors->worst);
}

static void check_run(struct wt_stepper *stepper, struct sample *sample, struct errors *steps,
                      struct errors *sums)
{
    struct wt_step_run run = wt_step_run(stepper, &sample->batch, RUN_STEPS);
    double exact_ns = 0;
    for (int32_t step = 0; step < run.steps; step++) {
        double step_ns = wt_step_cost(stepper, &sample->batch).total_ns;
        note(steps, run.mean.total_ns * (1 + run.growth * (step - (run.steps - 1) / 2.0)), step_ns);
        exact_ns += step_ns;
        for (int32_t i = 0; i < sample->batch.sequences; i++)
            sample->contexts[i]++;
    }
    note(sums, run.steps * run.mean.total_ns, exact_ns);
}

static double mean_call_ns(struct wt_stepper *stepper, const struct sample *samples, size_t count,
                           struct wt_step_cost (*price)(struct wt_stepper *, const struct wt_batch *),
                           struct wt_step_cost *costs)
{
    double start_ns = cpu_ns();
    for (size_t i = 0; i < count; i++)
        costs[i] = price(stepper, &samples[i].batch);
    return (cpu_ns() - start_ns) / (double)count;
}

static void measure(struct wt_stepper *stepper, size_t count)
{
    struct wt_random random = {1};
    struct sample *samples = wt_alloc(count, sizeof *samples);
    struct wt_step_cost *quick = wt_alloc(2 * count, sizeof *quick), *exact = quick + count;
    for (size_t i = 0; i < count; i++)
        draw(&samples[i], &random, i % 2);
    printf("{\"first_quick_ns\": %.0f, ", mean_call_ns(stepper, samples, count, wt_step_quick, quick));
    printf("\"quick_ns\": %.0f, ", mean_call_ns(stepper, samples, count, wt_step_quick, quick));
    printf("\"exact_ns\": %.0f,\n", mean_call_ns(stepper, samples, count, wt_step_cost, exact));
    struct errors times[2] = {0}, energy = {0}, run_steps = {0}, runs = {0};
    for (size_t i = 0; i < count; i++) {
        note(&times[i % 2], quick[i].total_ns, exact[i].total_ns);
        note(&energy, quick[i].energy_j, exact[i].energy_j);
        if (i % 100 == 0)
            check_run(stepper, &samples[i], &run_steps, &runs);
    }
    print_errors("decodes", &times[0]);
    print_errors("mixed", &times[1]);
    print_errors("energy", &energy);
    print_errors("steps_of_runs", &run_steps);
    print_errors("runs", &runs);
    printf("\"steps_per_run\": %.1f}\n", run_steps.count / runs.count);
    free(quick);
    free(samples);
}

int main(int argc, char **argv)
{
    struct wt_error err = {WT_BAD_INPUT, "usage: step_errors MODEL GPU TP BATCHES"};
    struct wt_llm llm = {0};
    struct wt_gpu gpu;
    struct wt_stepper *stepper = NULL;
    long batches = argc == 5 ? strtol(argv[4], NULL, 10) : 0;
    if (batches >= 2 && !wt_llm_load(&llm, argv[1], &err) && !wt_gpu_find(argv[2], &gpu, &err)) {
        struct wt_layout layout = {.tp = (int32_t)strtol(argv[3], NULL, 10), .routing_skew = -1};
        stepper = wt_stepper_new(&llm, &layout, &gpu, wt_model_shipped(), &err);
    }
    if (stepper)
        measure(stepper, batches);
    else
        wt_say("%s", err.message);
    int status = stepper ? 0 : (int)err.status;
    wt_stepper_free(stepper);
    wt_llm_free(&llm);
    return status;
}
