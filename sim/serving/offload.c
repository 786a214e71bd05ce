#include "sim/serving/offload.h"

#include "base/json.h"

#include <math.h>

void wt_report_offload_hits(double hit_tokens, double prompt_tokens, json_t *result)
{
    json_object_update_new(result,
                           json_pack("{so so}", "offload_hit_tokens",
                                     isfinite(hit_tokens) ? json_integer(llround(hit_tokens)) : json_null(),
                                     "offload_hit_rate",
                                     wt_json_number(prompt_tokens > 0 ? hit_tokens / prompt_tokens : NAN)));
    json_array_append_new(
        json_object_get(result, "assumptions"),
        json_string("an offloaded cache's pages cross PCIe as fast as one large copy, and each GPU "
                    "has its link to itself"));
}
