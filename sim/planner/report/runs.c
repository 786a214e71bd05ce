#include "sim/planner/report/runs.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/string.h"
#include "sim/planner/report/document.h"
#include "sim/planner/report/html.h"

#include <stdlib.h>
#include <string.h>

const struct wt_run_column wt_run_columns[] = {
    {"request_throughput", "Served/s", false},
    {"output_throughput_per_gpu", "Tok/s/GPU", false},
    {"output_throughput_per_user", "Tok/s/user", false},
    {"median_ttft_ms", "TTFT", false},
    {"p99_ttft_ms", "p99 TTFT", false},
    {"median_tpot_ms", "TPOT", false},
    {"p99_tpot_ms", "p99 TPOT", false},
    {"rent_usd_per_million_output_tokens", "$/M tokens", true},
    {0},
};

struct wt_figure wt_run_cell(const json_t *run, const struct wt_run_column *column)
{
    return (column->usd ? wt_usd : wt_figure)(wt_figure_at(run, column->key));
}

const char *wt_run_remark(const json_t *run)
{
    return json_object_get(run, "error")                      ? wt_text_at(run, "status")
           : wt_number_at(run, "failed") > 0                  ? "some requests failed"
           : json_is_false(json_object_get(run, "keeps_up"))  ? "does not keep up"
           : json_is_false(json_object_get(run, "meets_slo")) ? "misses the SLO"
                                                              : "";
}

char *wt_value_text(const json_t *value)
{
    if (json_is_string(value) || !value)
        return wt_format("%s", value ? json_string_value(value) : "-");
    return json_is_number(value) ? wt_format("%.15g", json_number_value(value))
                                 : json_dumps(value, JSON_ENCODE_ANY);
}

char *wt_varied_text(const json_t *varied)
{
    char *text = wt_format("%s", "");
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)varied, name, value) {
        char *word = wt_value_text(value);
        wt_append(&text, ", ", "%s %s", name, word);
        free(word);
    }
    return text;
}

void wt_page_deployment(FILE *out, const json_t *run, const json_t *varied)
{
    /* An option, its key, and a value that goes without saying. */
    static const char *const OPTIONS[][3] = {{"engine", "engine", ""},
                                             {"engine-version", "engine_version", ""},
                                             {"gpu", "gpu", ""},
                                             {"tp", "tp", "1"},
                                             {"pp", "pp", "1"},
                                             {"dp", "dp", "1"},
                                             {"ep", "ep", "1"},
                                             {"replicas", "replicas", "1"},
                                             {"prefill-replicas", "prefill_replicas", "0"},
                                             {"prefill-gpu", "prefill_gpu", ""},
                                             {"workload", "workload", "synthetic"},
                                             {"request-rate", "request_rate", "inf"},
                                             {"max-concurrency", "max_concurrency", ""},
                                             {"users", "users", ""}};
    char *text = wt_format("%s", "");
    for (size_t i = 0; i < WT_COUNT(OPTIONS); i++) {
        const json_t *value = json_object_get(run, OPTIONS[i][1]);
        if (!value || json_is_null(value) || json_object_get(varied, OPTIONS[i][0]))
            continue;
        char *word = wt_value_text(value);
        if (strcmp(word, OPTIONS[i][2]) != 0)
            wt_append(&text, ", ", "%s %s", OPTIONS[i][0], word);
        free(word);
    }
    const json_t *flags = varied ? NULL : json_object_get(run, "engine_flags");
    for (size_t i = 0; i < json_array_size(flags); i++)
        wt_append(&text, i ? " " : ", ", "%s", json_string_value(json_array_get(flags, i)));
    if (*text)
        wt_html(out, "<p id=\"deployment\" class=\"note\">%s %s.</p>\n",
                varied ? "The first point has" : "With", text);
    free(text);
}

static void put_remarks(FILE *out, const json_t *runs)
{
    static const char *const KINDS[][2] = {
        {"warnings", ""}, {"assumptions", "Assumed: "}, {"unchecked", "Not confirmed on a real engine: "}};
    json_t *said = json_object(), *run, *sentence;
    size_t index, place;
    for (size_t i = 0; i < WT_COUNT(KINDS); i++)
        json_array_foreach(runs, index, run)
            json_array_foreach(json_object_get(run, KINDS[i][0]), place, sentence) {
                const char *text = json_string_value(sentence);
                if (!text || json_object_get(said, text))
                    continue;
                if (!json_object_size(said))
                    wt_html(out,
                            "<section id=\"remarks\">\n<h2>Keep in mind</h2>\n<ul class=\"sentences\">\n");
                json_object_set(said, text, json_true());
                char *whole = wt_format("%s%s", KINDS[i][1], text);
                wt_html(out, "<li>");
                wt_html_sentence(out, whole);
                wt_html(out, "</li>\n");
                free(whole);
            }
    if (json_object_size(said))
        wt_html(out, "</ul>\n</section>\n");
    json_decref(said);
}

int wt_runs_report_write(const json_t *runs, const char *path, struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    const json_t *first = json_array_get(runs, 0);
    bool is_sweep = json_object_get(first, "varied"), is_measured = false;
    for (size_t i = 0; i < json_array_size(runs); i++)
        is_measured |= *wt_text_at(json_array_get(runs, i), "url") != 0;
    wt_document_begin(output.stream, is_sweep ? "A sweep" : "A run of ",
                      is_sweep ? "" : wt_text_at(first, "model"));
    if (is_sweep)
        wt_page_sweep(output.stream, runs);
    else
        wt_page_run(output.stream, first);
    put_remarks(output.stream, runs);
    wt_document_end(output.stream, !is_measured);
    return wt_output_commit(&output, err);
}
