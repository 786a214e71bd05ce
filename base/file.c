#include "base/file.h"

#include "base/memory.h"

#include <errno.h>
#include <ftw.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void release(struct wt_output *output)
{
    free(output->path);
    free(output->temporary_path);
    *output = (struct wt_output){0};
}

static FILE *open_temporary(struct wt_output *output)
{
    /* Not mkstemp, whose mode ignores the umask. A name may be taken by a process of another container. */
    static atomic_uint serial;
    FILE *stream;
    do {
        free(output->temporary_path);
        output->temporary_path = wt_format("%s.%d-%u.tmp", output->path, (int)getpid(), serial++);
        stream = fopen(output->temporary_path, "wxe");
    } while (!stream && errno == EEXIST);
    return stream;
}

int wt_output_begin(struct wt_output *output, const char *path, struct wt_error *err)
{
    struct stat status;
    bool in_place = stat(path, &status) == 0 && !S_ISREG(status.st_mode);
    /* Renaming onto a link would replace the link rather than the file that it names. */
    char *target = in_place ? NULL : realpath(path, NULL);
    *output = (struct wt_output){.path = target ? target : wt_format("%s", path)};
    output->stream = in_place ? fopen(path, "we") : open_temporary(output);
    if (output->stream)
        return 0;
    wt_error_set(err, WT_BAD_INPUT, "cannot write %s: %s", path, strerror(errno));
    release(output);
    return -1;
}

int wt_output_commit(struct wt_output *output, struct wt_error *err)
{
    bool failed = ferror(output->stream);
    /* The cause of an earlier failure is lost, unless the last flush has a byte with which to meet it again.
     */
    if (failed && output->temporary_path)
        fputc(0, output->stream);
    errno = EIO;
    failed |= fclose(output->stream) != 0;
    output->stream = NULL;
    if (failed || (output->temporary_path && rename(output->temporary_path, output->path))) {
        wt_error_set(err, WT_FAILED, "cannot write %s: %s", output->path, strerror(errno));
        wt_output_discard(output);
        return -1;
    }
    release(output);
    return 0;
}

void wt_output_discard(struct wt_output *output)
{
    if (output->stream)
        fclose(output->stream);
    if (output->temporary_path)
        unlink(output->temporary_path);
    release(output);
}

int wt_file_write(const char *path, const void *bytes, size_t size, struct wt_error *err)
{
    struct wt_output output;
    if (wt_output_begin(&output, path, err))
        return -1;
    if (fwrite(bytes, 1, size, output.stream) == size)
        return wt_output_commit(&output, err);
    wt_error_set(err, WT_FAILED, "cannot write %s: %s", path, strerror(errno));
    wt_output_discard(&output);
    return -1;
}

static int make_one_folder(const char *path, struct wt_error *err)
{
    if (mkdir(path, 0777) == 0)
        return 0;
    int cause = errno;
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return 0;
    return wt_fail(err, "cannot make the folder %s: %s", path, strerror(cause));
}

int wt_folder_make(const char *path, struct wt_error *err)
{
    char *parent = wt_format("%s", path);
    int result = 0;
    for (char *slash = parent; !result && *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        result = make_one_folder(parent, err);
        *slash = '/';
    }
    free(parent);
    return result ? result : make_one_folder(path, err);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path) && errno != ENOENT ? -1 : 0;
}

int wt_folder_remove(const char *path, struct wt_error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) && errno != ENOENT)
        return wt_fail(err, "cannot remove %s: %s", path, strerror(errno));
    return 0;
}

char *wt_path_from_environment(const char *variable, const char *below)
{
    const char *folder = getenv(variable);
    return folder && *folder ? wt_format("%s%s", folder, below) : NULL;
}

char *wt_cache_folder(const char *below, struct wt_error *err)
{
    char *root = wt_path_from_environment("WARPTIME_CACHE", "");
    root = root ? root : wt_path_from_environment("XDG_CACHE_HOME", "/warptime");
    root = root ? root : wt_path_from_environment("HOME", "/.cache/warptime");
    if (!root) {
        wt_error_set(err, WT_FAILED, "there is no cache folder: set WARPTIME_CACHE or HOME");
        return NULL;
    }
    char *path = wt_format("%s/%s", root, below ? below : "");
    char *absolute = NULL;
    struct wt_error cause;
    if (wt_folder_make(path, &cause))
        wt_error_set(err, WT_FAILED, "%s; set WARPTIME_CACHE to a folder that you can write", cause.message);
    else if (!(absolute = realpath(path, NULL)))
        wt_error_set(err, WT_FAILED, "cannot open %s: %s", path, strerror(errno));
    free(path);
    free(root);
    return absolute;
}

bool wt_same_file(const char *a, const char *b)
{
    struct stat left, right;
    if (stat(a, &left) != 0 || stat(b, &right) != 0)
        return strcmp(a, b) == 0;
    return S_ISREG(left.st_mode) && left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}
