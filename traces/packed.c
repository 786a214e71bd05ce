#include "traces/packed.h"

#define WHOLE_FORM "[Iibbboo]"
#define REQUEST_FORM "[IiiiIiiibo]"
#define PASSAGE_FORM "[iib]"

json_t *wt_workload_pack(const struct wt_workload *workload)
{
    json_t *rows = json_array(), *passages = json_array();
    for (const struct wt_request *one = workload->requests; one < workload->requests + workload->count;
         one++) {
        json_t *ids = json_array();
        for (size_t i = 0; i < one->block_count; i++)
            json_array_append_new(ids, json_integer(workload->block_ids[one->first_block + i]));
        json_array_append_new(rows, json_pack(REQUEST_FORM, (json_int_t)one->arrival_ns, one->prompt_tokens,
                                              one->output_tokens, one->session, (json_int_t)one->think_ns,
                                              one->after, one->passage, (int)one->copy,
                                              one->thinks_from_sending, ids));
    }
    WT_EACH(passage, workload->passages)
        json_array_append_new(passages,
                              json_pack(PASSAGE_FORM, passage->parent, passage->end_tokens, passage->common));
    return json_pack(WHOLE_FORM, (json_int_t)workload->users, workload->sessions, workload->turns_wait,
                     workload->reading.timed, workload->reading.some_untimed, rows, passages);
}

static void unpack_requests(json_t *rows, struct wt_workload *workload)
{
    WT_ARRAY(int64_t) block_ids = {0};
    workload->count = json_array_size(rows);
    workload->requests = wt_alloc(workload->count, sizeof *workload->requests);
    for (size_t index = 0; index < workload->count; index++) {
        struct wt_request *one = &workload->requests[index];
        json_int_t arrival_ns = 0, think_ns = 0;
        int copy = 0, from_sending = 0;
        json_t *ids = NULL;
        json_unpack(json_array_get(rows, index), REQUEST_FORM, &arrival_ns, &one->prompt_tokens,
                    &one->output_tokens, &one->session, &think_ns, &one->after, &one->passage, &copy,
                    &from_sending, &ids);
        one->arrival_ns = arrival_ns;
        one->think_ns = think_ns;
        one->copy = (uint32_t)copy;
        one->thinks_from_sending = from_sending;
        one->first_block = block_ids.count;
        one->block_count = (uint32_t)json_array_size(ids);
        for (size_t i = 0; i < one->block_count; i++)
            WT_PUSH(block_ids, json_integer_value(json_array_get(ids, i)));
    }
    workload->block_ids = block_ids.items;
}

void wt_workload_unpack(json_t *packed, struct wt_workload *workload)
{
    json_t *rows = NULL, *passages = NULL;
    json_int_t users = 0;
    int waits = 0, timed = 0, some_untimed = 0;
    json_unpack(packed, WHOLE_FORM, &users, &workload->sessions, &waits, &timed, &some_untimed, &rows,
                &passages);
    workload->users = users;
    workload->turns_wait = waits;
    workload->reading.timed = timed;
    workload->reading.some_untimed = some_untimed;
    unpack_requests(rows, workload);
    for (size_t i = 0; i < json_array_size(passages); i++) {
        int parent = 0, end_tokens = 0, common = 0;
        json_unpack(json_array_get(passages, i), PASSAGE_FORM, &parent, &end_tokens, &common);
        WT_PUSH(workload->passages, (struct wt_passage){parent, end_tokens, common});
    }
}
