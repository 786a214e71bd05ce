/* Fetches a model's configs from Hugging Face, and nothing else of it. */
#ifndef WT_CLI_HUB_H
#define WT_CLI_HUB_H

#include "base/error.h"

/* A wt_llm_fetcher. The files stay in the cache, and are fetched only once. It fails with WT_BAD_INPUT if the
 * model cannot be had, and with WT_FAILED if the hub does not answer properly. */
char *wt_hub_fetch(const char *name, struct wt_error *err);

#endif
