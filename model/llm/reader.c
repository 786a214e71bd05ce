#include "model/llm/reader.h"

const json_t *wt_config_given(const struct wt_config_reader *reader, const char *key)
{
    const json_t *value = json_object_get(reader->settings, key);
    return json_is_null(value) ? NULL : value;
}

int32_t wt_config_size(struct wt_config_reader *reader, const char *key, int32_t otherwise, int32_t most)
{
    const json_t *value = wt_config_given(reader, key);
    json_int_t number = json_integer_value(value), least = otherwise == 0 ? 0 : 1;
    if (reader->status)
        return 1;
    if (!value && otherwise != WT_REQUIRED)
        return otherwise;
    if (json_is_integer(value) && number >= least && number <= most)
        return (int32_t)number;
    reader->status = value ? wt_bad_input(reader->err, "\"%s\" must be a whole number from %d to %d", key,
                                          (int)least, most)
                           : wt_bad_input(reader->err, "the config has no \"%s\"", key);
    return 1;
}

bool wt_config_flag(struct wt_config_reader *reader, const char *key, bool otherwise)
{
    const json_t *value = wt_config_given(reader, key);
    if (value && !json_is_boolean(value) && !reader->status)
        reader->status = wt_bad_input(reader->err, "\"%s\" must be true or false", key);
    return value ? json_is_true(value) : otherwise;
}
