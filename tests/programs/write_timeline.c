/* write_timeline OUT ORIGIN_NS NAME...: turns the spool on standard input into a timeline. */
#include "traces/timeline.h"

#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc < 3)
        return WT_BAD_INPUT;
    struct wt_timeline_source source = {STDIN_FILENO, (const char *const *)argv + 3, argc - 3, "h100-sxm",
                                        strtoll(argv[2], NULL, 10)};
    struct wt_error err;
    if (wt_timeline_write(argv[1], &source, &err) == 0)
        return 0;
    wt_say("%s", err.message);
    return err.status;
}
