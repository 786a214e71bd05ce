/* Finding the installed vLLM. */
#include "sim/serving/vllm.h"

#include "sim/run/places.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

char *wt_vllm_find(struct wt_error *err)
{
    char *program = wt_find_program("vllm", getenv("PATH"));
    if (!program)
        wt_error_set(err, WT_BAD_INPUT,
                     "vllm is not on PATH. Install it in one of these ways:\n"
                     "  export PATH=\"$(./dev engine vllm | tail -n 1):$PATH\"    (in a clone of warptime)\n"
                     "  pip install vllm==" WT_VLLM_VERSION);
    return program;
}

char *wt_vllm_installed_version(const char *program)
{
    char *real = realpath(program, NULL), *version = NULL;
    if (!real)
        return NULL;
    char *pattern = wt_format("%s/../lib/python3*/*-packages/vllm-*.dist-info", dirname(real));
    glob_t found;
    if (glob(pattern, 0, NULL, &found) == 0 && found.gl_pathc == 1) {
        const char *start = strrchr(found.gl_pathv[0], '/') + strlen("/vllm-");
        version = wt_format("%.*s", (int)(strlen(start) - strlen(".dist-info")), start);
    }
    globfree(&found);
    free(pattern);
    free(real);
    return version;
}
