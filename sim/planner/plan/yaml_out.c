#include "sim/planner/plan/yaml_out.h"

#include "base/file.h"

#include <stdlib.h>
#include <yaml.h>

static int add_scalar(yaml_document_t *document, const char *text, yaml_scalar_style_t style)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text, -1, style);
}

/* Returns the node's number. */
static int add_node(yaml_document_t *document, json_t *value)
{
    const char *key;
    size_t index;
    json_t *item;
    int node;
    if (json_is_object(value)) {
        node = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
        json_object_foreach(value, key, item) {
            int name = add_scalar(document, key, YAML_ANY_SCALAR_STYLE);
            yaml_document_append_mapping_pair(document, node, name, add_node(document, item));
        }
    } else if (json_is_array(value)) {
        node = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
        json_array_foreach(value, index, item)
            yaml_document_append_sequence_item(document, node, add_node(document, item));
    } else if (json_is_string(value)) {
        node = add_scalar(document, json_string_value(value), YAML_DOUBLE_QUOTED_SCALAR_STYLE);
    } else {
        char *text = json_dumps(value, JSON_ENCODE_ANY);
        node = add_scalar(document, text, YAML_PLAIN_SCALAR_STYLE);
        free(text);
    }
    return node;
}

int wt_yaml_write(const json_t *documents, const char *path, struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    yaml_emitter_t emitter;
    int written = yaml_emitter_initialize(&emitter);
    yaml_emitter_set_output_file(&emitter, output.stream);
    yaml_emitter_set_width(&emitter, -1);
    for (size_t i = 0; written && i < json_array_size(documents); i++) {
        yaml_document_t document;
        written = yaml_document_initialize(&document, NULL, NULL, NULL, 0, 1) &&
                  add_node(&document, json_array_get(documents, i)) && yaml_emitter_dump(&emitter, &document);
    }
    written = written && yaml_emitter_close(&emitter);
    if (!written) {
        wt_error_set(err, WT_FAILED, "cannot write %s: %s", path,
                     emitter.problem ? emitter.problem : "out of memory");
        wt_output_discard(&output);
    }
    yaml_emitter_delete(&emitter);
    return written ? wt_output_commit(&output, err) : -1;
}
