/* warptime model-folder: the folder that bench would serve, for starting an engine by hand. */
#include "sim/serving/model_folder.h"

#include "cli/commands.h"
#include "cli/result.h"

#include <stdlib.h>

int wt_command_model_folder(const struct wt_options *options, struct wt_error *err)
{
    if (!options->model)
        return wt_bad_input(err, "model-folder needs --model. See `warptime models`");
    struct wt_llm llm = {0};
    char *folder = wt_llm_load(&llm, options->model, err) ? NULL : wt_model_folder(&llm, err);
    wt_llm_free(&llm);
    if (!folder)
        return -1;
    fprintf(wt_table_stream(options), "%s\n", folder);
    json_t *result = wt_result_new();
    json_object_set_new(result, "folder", json_string(folder));
    int status = wt_result_write(result, options, err);
    json_decref(result);
    free(folder);
    return status;
}
