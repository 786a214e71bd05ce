#include "cli/learned_files.h"

#include "base/release.h"
#include "base/string.h"
#include "sim/serving/engine.h"

#include <stdlib.h>
#include <string.h>

/* Whether that mention counts, and may change a figure. */
static bool matters(const struct wt_flags *flags, const struct wt_given_flag *given)
{
    return wt_flag_given(flags, given->name) == given && strcmp(given->name, "--config") != 0 &&
           !(given->flag && (given->flag->kind == WT_FLAG_HARMLESS || wt_flag_is_usual(given)));
}

/* These change which steps there are and how large the cache is, but not what a step launches. The layout and
 * the quantisation choose among the files. */
static bool may_differ(const struct wt_flag *flag)
{
    static const size_t FREE[] = {WT_SETTING(context_tokens),     WT_SETTING(step_tokens),
                                  WT_SETTING(prompt_step_tokens), WT_SETTING(running_requests),
                                  WT_SETTING(kv_bytes),           WT_SETTING(kv_blocks),
                                  WT_SETTING(kv_tokens),          WT_SETTING(memory_fraction),
                                  WT_SETTING(api_servers),        WT_SETTING(stream_tokens),
                                  WT_SETTING(intake_steps),       WT_SETTING(conservativeness),
                                  WT_SETTING(no_prefix_cache),    WT_SETTING(no_chunks),
                                  WT_SETTING(no_overlap),         WT_SETTING(nodes),
                                  WT_SETTING(no_growing_cache),   WT_SETTING(quantization)};
    for (size_t i = 0; flag && flag->kind > WT_FLAG_BY_NAME && i < WT_COUNT(FREE); i++)
        if (flag->offset == FREE[i] || flag->kind == WT_FLAG_DEGREE)
            return true;
    return false;
}

static void spell(const struct wt_given_flag *given, struct wt_words *words)
{
    bool takes_values = !given->flag || given->flag->form >= WT_VALUE;
    bool opposite = !takes_values && strcmp(given->values[0], "false") == 0;
    char *name = wt_format("--%s%s", opposite ? "no-" : "", given->name + strspn(given->name, "-"));
    wt_words_add(words, name);
    free(name);
    if (takes_values && *given->values[0])
        wt_words_add_all(words, given->values);
}

char **wt_flags_to_store(const struct wt_flags *flags)
{
    struct wt_words words = {0};
    WT_EACH(given, flags->given)
        if (matters(flags, given))
            spell(given, &words);
    return wt_words_end(&words);
}

/* NULL unless the flag is given and binds a file. */
static char *binding_text(const struct wt_flags *flags, const char *name)
{
    const struct wt_given_flag *given = wt_flag_given(flags, name);
    if (!given || !matters(flags, given) || may_differ(given->flag) ||
        strcmp(name, flags->engine->role_flag) == 0)
        return NULL;
    struct wt_words words = {0};
    spell(given, &words);
    char **all = wt_words_end(&words), *text = NULL;
    for (char **word = all; *word; word++)
        wt_append_quoted(&text, *word);
    wt_words_free(all);
    return text;
}

static int compare_flag(const char *name, const struct wt_flags *now, const struct wt_flags *then,
                        const char *path, struct wt_error *err)
{
    char *given = binding_text(now, name), *learned = binding_text(then, name);
    int status = 0;
    if (learned && (!given || strcmp(given, learned) != 0))
        status = wt_bad_input(err,
                              "%s was learned with the engine flag %s. Give that after `--` here too, or run "
                              "`warptime learn` with this deployment's flags",
                              path, learned);
    else if (given && !learned)
        status = wt_bad_input(err,
                              "%s was learned without the engine flag %s, which may change what the engine "
                              "launches. Run `warptime learn` with it",
                              path, given);
    free(given);
    free(learned);
    return status;
}

static int check_flags(const struct wt_profile *profile, const struct wt_flags *now, struct wt_error *err)
{
    struct wt_flags then;
    int status = wt_flags_read(&then, now->engine, profile->engine_flags, err);
    if (status)
        wt_error_set(err, WT_BAD_INPUT, "%s: %s", profile->path, err->message);
    for (size_t i = 0; status == 0 && i < then.given.count + now->given.count; i++)
        status = compare_flag(
            (i < then.given.count ? &then.given.items[i] : &now->given.items[i - then.given.count])->name,
            now, &then, profile->path, err);
    wt_flags_release(&then);
    return status;
}

static int check_origin(const struct wt_profile *profile, const struct wt_options *options,
                        const struct wt_engine *engine, const struct wt_llm *llm, struct wt_error *err)
{
    const char *version = options->engine_version ? options->engine_version : engine->version;
    if (strcmp(profile->engine, engine->name) != 0)
        return wt_bad_input(
            err,
            "%s was learned with --engine %s. Give that here too, or run `warptime learn` with "
            "--engine %s",
            profile->path, profile->engine, engine->name);
    if (wt_release_of(profile->engine_version) != wt_release_of(version))
        return wt_bad_input(err,
                            "%s was learned from %s %s. Give --engine-version %s, or run `warptime learn` "
                            "with %s %s on PATH",
                            profile->path, engine->title, profile->engine_version, profile->engine_version,
                            engine->title, version);
    char *digest = wt_config_digest(llm);
    bool same = strcmp(digest, profile->config_digest) == 0;
    free(digest);
    return same ? 0
                : wt_bad_input(err,
                               "%s was learned from a config, that of %s, that differs from this of %s. Run "
                               "`warptime learn` with this one",
                               profile->path, profile->model, llm->name);
}

int wt_learned_files_load(struct wt_learned_files *files, const struct wt_options *options,
                          const struct wt_flags *flags, struct wt_llm *llm, struct wt_error *err)
{
    *files = (struct wt_learned_files){0};
    WT_EACH(path, options->learned) {
        WT_PUSH(files->profiles.list, (struct wt_profile){0});
        struct wt_profile *profile = &files->profiles.list.items[files->profiles.list.count - 1];
        /* Flags come before the config, which they may change. */
        if (wt_profile_load(profile, *path, err) ||
            (strcmp(profile->engine, flags->engine->name) == 0 && check_flags(profile, flags, err)) ||
            check_origin(profile, options, flags->engine, llm, err))
            return -1;
    }
    if (files->profiles.list.count) {
        wt_profile_shape(files->profiles.list.items, &files->shape);
        llm->profiles = &files->profiles;
        llm->profiled_shape = &files->shape;
    }
    return 0;
}

int wt_learned_files_check_more(const struct wt_learned_files *files, const struct wt_flags *flags,
                                char *const *more, struct wt_error *err)
{
    if (!more || !files->profiles.list.count)
        return 0;
    struct wt_words words = {0};
    wt_flags_spell(flags, &words);
    wt_words_add_all(&words, more);
    char **all = wt_words_end(&words);
    struct wt_flags together;
    int status = wt_flags_read(&together, flags->engine, all, err);
    if (status == 0)
        status = check_flags(files->profiles.list.items, &together, err);
    wt_flags_release(&together);
    wt_words_free(all);
    return status;
}

void wt_learned_files_release(struct wt_learned_files *files)
{
    WT_EACH(profile, files->profiles.list)
        wt_profile_release(profile);
    free(files->profiles.list.items);
}
