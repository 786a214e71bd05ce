/* Finished runs of an engine, a file each in the cache, so that a plan or a sweep that is started again
 * repeats none. */
#ifndef WT_SIM_PLANNER_PLAN_STORE_H
#define WT_SIM_PLANNER_PLAN_STORE_H

#include "base/error.h"
#include "base/hash.h"

#include <jansson.h>
#include <stdint.h>

int wt_digest_file(uint64_t *digest, const char *path, struct wt_error *err);
uint64_t wt_digest_key(const json_t *key);
json_t *wt_digest_json(uint64_t digest);

/* A key is an object with all that the outcome depends on. Returns a new reference, or NULL if there is no
 * such outcome. A file that cannot be used gets a warning. */
json_t *wt_store_find(const char *folder, const json_t *key);
int wt_store_keep(const char *folder, json_t *key, json_t *outcome, struct wt_error *err);
void wt_store_remove(const char *folder, const json_t *key);

#endif
