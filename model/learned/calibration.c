#include "model/learned/calibration.h"

#include "base/file.h"
#include "base/json.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char FORMAT[] = "warptime-calibration";
enum { VERSION = 1 };

json_t *wt_calibration_json(const struct wt_calibration_file *file)
{
    const struct wt_own_conditions *own = &file->own;
    json_t *constants = json_pack("{sf}", "host_speed", file->host_speed);
#define X(name, usual, least, most) json_object_set_new(constants, #name, json_real(own->conditions.name));
    WT_CONDITIONS(X)
#undef X
    return json_pack("{ss si so so sI so so si so si sf so}", "format", FORMAT, "version", VERSION, "gpu",
                     wt_json_text(own->gpu), "model", wt_json_text(file->model), "parameters",
                     (json_int_t)own->parameters, "engine", wt_json_text(own->engine), "engine_version",
                     wt_json_text(file->engine_version), "tp", own->tp, "cost_model",
                     wt_json_text(*file->cost_model_path ? file->cost_model_path : NULL), "loads", own->loads,
                     "scatter", own->scatter, "constants", constants);
}

static int read_number(double *number, const json_t *object, const char *key, double least, double most,
                       struct wt_error *err)
{
    const json_t *value = json_object_get(object, key);
    if (!value)
        return 0;
    *number = json_number_value(value);
    return json_is_number(value) && *number >= least && *number <= most
               ? 0
               : wt_bad_input(err, "\"%s\" must be a number from %g to %g", key, least, most);
}

static int read_text(char *text, size_t size, const json_t *object, const char *key, struct wt_error *err)
{
    const json_t *value = json_object_get(object, key);
    if (value && !json_is_null(value) && (!json_is_string(value) || json_string_length(value) >= size))
        return wt_bad_input(err, "\"%s\" must be a string of under %zu bytes", key, size);
    snprintf(text, size, "%s", wt_text_at(object, key));
    return 0;
}

static int read_constant(struct wt_calibration_file *file, const json_t *constants, const char *key,
                         struct wt_error *err)
{
    if (!strcmp(key, "host_speed"))
        return read_number(&file->host_speed, constants, key, 0.01, 100, err);
#define X(name, usual, least, most)                                                                          \
    if (!strcmp(key, #name))                                                                                 \
        return read_number(&file->own.conditions.name, constants, key, least, most, err);
    WT_CONDITIONS(X)
#undef X
    return wt_bad_input(err, "there is no constant \"%s\"", key);
}

static int read_members(struct wt_calibration_file *file, json_t *json, struct wt_error *err)
{
    struct wt_own_conditions *own = &file->own;
    json_t *constants = json_object_get(json, "constants"), *value;
    double parameters = 0, tp = 0, loads = 0;
    const char *key;
    if (strcmp(wt_text_at(json, "format"), FORMAT) != 0)
        return wt_bad_input(err, "this is no calibration. `warptime calibrate` makes one from results");
    if (wt_number_at(json, "version") != VERSION)
        return wt_bad_input(err, "this warptime reads calibrations of version %d only", VERSION);
    if (!json_is_object(constants) || !*wt_text_at(json, "gpu"))
        return wt_bad_input(err, "a calibration needs \"gpu\" and \"constants\"");
    json_object_foreach(constants, key, value)
        if (read_constant(file, constants, key, err))
            return -1;
    if (read_text(own->gpu, sizeof own->gpu, json, "gpu", err) ||
        read_text(own->engine, sizeof own->engine, json, "engine", err) ||
        read_text(file->model, sizeof file->model, json, "model", err) ||
        read_text(file->engine_version, sizeof file->engine_version, json, "engine_version", err) ||
        read_text(file->cost_model_path, sizeof file->cost_model_path, json, "cost_model", err) ||
        read_number(&parameters, json, "parameters", 0, 1e18, err) ||
        read_number(&tp, json, "tp", 1, 1024, err) || read_number(&loads, json, "loads", 0, 1e6, err) ||
        read_number(&own->scatter, json, "scatter", 0, 10, err))
        return -1;
    own->parameters = (int64_t)parameters;
    own->tp = (int32_t)tp;
    own->loads = (int32_t)loads;
    return 0;
}

int wt_calibration_read(struct wt_calibration_file *file, const char *path, struct wt_error *err)
{
    *file = (struct wt_calibration_file){.own.conditions = wt_usual_conditions, .host_speed = 1};
    char *text = wt_file_read(path, NULL, err);
    if (!text)
        return -1;
    json_error_t syntax;
    json_t *json = json_loads(text, JSON_REJECT_DUPLICATES, &syntax);
    free(text);
    if (!json)
        return wt_bad_input(err, "%s:%d: a calibration is JSON, and this is not: %s", path, syntax.line,
                            syntax.text);
    int status = read_members(file, json, err) ? wt_bad_input(err, "%s: %s", path, err->message) : 0;
    json_decref(json);
    return status;
}

/* A cost model starts with a string of msgpack, whose first byte no text in UTF-8 or UTF-16 starts with. */
bool wt_is_calibration(const char *path)
{
    struct stat info;
    FILE *stream = stat(path, &info) == 0 && S_ISREG(info.st_mode) ? fopen(path, "rbe") : NULL;
    int first = stream ? fgetc(stream) : EOF;
    if (stream)
        fclose(stream);
    return first > 0 && strchr("{ \t\r\n\xef\xfe\xff", first);
}

struct wt_model *wt_model_load(const char *path, struct wt_error *err)
{
    struct wt_calibration_file file;
    if (!wt_is_calibration(path))
        return wt_model_load_fitted(path, err);
    if (wt_calibration_read(&file, path, err))
        return NULL;
    struct wt_model *model =
        *file.cost_model_path ? wt_model_load_fitted(file.cost_model_path, err) : wt_model_copy_of_shipped();
    if (model)
        wt_model_calibrate(model, &file.own);
    return model;
}
