#include "sim/emulator/run/tree.h"

#include "base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

struct process {
    pid_t pid, parent;
};
typedef WT_ARRAY(struct process) process_list;

/* The start of /proc/PID/NAME, and its length. A process that has gone gives an empty text. */
static size_t read_proc(pid_t pid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, size - 1);
    if (fd >= 0)
        close(fd);
    length = WT_MAX(length, 0);
    text[length] = '\0';
    return (size_t)length;
}

static process_list all_processes(void)
{
    process_list all = {0};
    DIR *proc = opendir("/proc");
    for (struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        char stat[256];
        /* "PID (NAME) STATE PARENT ...", where the name may hold anything. */
        const char *name_end =
            pid > 0 && read_proc(pid, "stat", stat, sizeof stat) ? strrchr(stat, ')') : NULL;
        if (name_end && strlen(name_end) > 4)
            WT_PUSH(all, (struct process){pid, (pid_t)strtol(name_end + 4, NULL, 10)});
    }
    if (proc)
        closedir(proc);
    return all;
}

/* Parents come before their children. */
static process_list descendants(void)
{
    process_list list = all_processes();
    size_t found = 0;
    for (size_t visited = 0; visited <= found; visited++) {
        pid_t parent = visited ? list.items[visited - 1].pid : getpid();
        for (size_t i = found; i < list.count; i++) {
            struct process process = list.items[i];
            if (process.parent == parent) {
                list.items[i] = list.items[found];
                list.items[found++] = process;
            }
        }
    }
    list.count = found;
    return list;
}

static bool is_janitor(pid_t pid)
{
    static const char *const MARKS[] = {".resource_tracker import main", "torch_shm_manager"};
    char command[4096];
    size_t length = read_proc(pid, "cmdline", command, sizeof command);
    for (size_t i = 0; i < WT_COUNT(MARKS); i++)
        if (memmem(command, length, MARKS[i], strlen(MARKS[i])))
            return true;
    return false;
}

size_t wt_tree_signal(int signal_number, bool janitors_too)
{
    process_list list = descendants();
    size_t count = 0;
    WT_EACH(process, list)
        if ((janitors_too || !is_janitor(process->pid)) && kill(process->pid, signal_number) == 0)
            count++;
    free(list.items);
    return count;
}

bool wt_tree_signal_one(pid_t pid, int signal_number)
{
    process_list list = descendants();
    bool ours = false;
    WT_EACH(process, list)
        ours |= process->pid == pid;
    free(list.items);
    return ours && !wt_tree_has_ended(pid, &(int){0}) && kill(pid, signal_number) == 0;
}

int64_t wt_tree_memory_bytes(void)
{
    static const char FIELD[] = "\nPss:";
    process_list list = descendants();
    int64_t kib = 0;
    WT_EACH(process, list) {
        char rollup[2048];
        read_proc(process->pid, "smaps_rollup", rollup, sizeof rollup);
        const char *field = strstr(rollup, FIELD);
        if (field)
            kib += strtoll(field + strlen(FIELD), NULL, 10);
    }
    free(list.items);
    return kib * 1024;
}

void wt_tree_mapped_files(const char *prefix, json_t *paths)
{
    process_list list = prefix ? descendants() : (process_list){0};
    WT_EACH(process, list) {
        char line[512];
        snprintf(line, sizeof line, "/proc/%d/maps", (int)process->pid);
        FILE *maps = fopen(line, "re");
        while (maps && fgets(line, sizeof line, maps)) {
            char *path = strchr(line, '/');
            if (path && strncmp(path, prefix, strlen(prefix)) == 0 && !strpbrk(path, " \t"))
                json_object_setn_new(paths, path, strcspn(path, "\n"), json_null());
        }
        if (maps)
            fclose(maps);
    }
    free(list.items);
}

int64_t wt_tree_cpu_ticks(bool of_children)
{
    enum { FIELDS_FROM_NAME_TO_USER_TIME = 12 };
    process_list list = descendants();
    int64_t ticks = 0;
    WT_EACH(process, list) {
        if ((process->parent == getpid()) != of_children)
            continue;
        char stat[512];
        read_proc(process->pid, "stat", stat, sizeof stat);
        char *at = strrchr(stat, ')');
        for (int field = 0; at && field < FIELDS_FROM_NAME_TO_USER_TIME; field++)
            at = strchr(at + 1, ' ');
        for (int field = 0; at && field < 2; field++) /* User, then system. */
            ticks += strtoll(at, &at, 10);
    }
    free(list.items);
    return ticks;
}

bool wt_tree_has_ended(pid_t pid, int *signal_number)
{
    char stat[1024];
    const char *name_end = read_proc(pid, "stat", stat, sizeof stat) ? strrchr(stat, ')') : NULL;
    if (!name_end)
        return true;
    if (strncmp(name_end, ") Z ", 4) != 0)
        return false;
    int status = (int)strtol(strrchr(name_end, ' '), NULL, 10); /* The last field. */
    *signal_number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return true;
}

typedef WT_ARRAY(pid_t) thread_list;

static thread_list threads_of(pid_t pid)
{
    thread_list list = {0};
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *threads = opendir(path);
    for (struct dirent *entry; threads && (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            WT_PUSH(list, (pid_t)strtol(entry->d_name, NULL, 10));
    if (threads)
        closedir(threads);
    return list;
}

int64_t wt_tree_runnable_ns(pid_t pid)
{
    thread_list threads = threads_of(pid);
    int64_t sum_ns = 0;
    WT_EACH(thread, threads) {
        char stat[128], *at; /* "RUNNING WAITING TURNS" */
        read_proc(*thread, "schedstat", stat, sizeof stat);
        sum_ns += strtoll(stat, &at, 10);
        sum_ns += strtoll(at, NULL, 10);
    }
    free(threads.items);
    return sum_ns;
}

void wt_tree_pin(int core_of_children, int core_of_others)
{
    process_list list = descendants();
    WT_EACH(process, list) {
        cpu_set_t only;
        CPU_ZERO(&only);
        CPU_SET(process->parent == getpid() ? core_of_children : core_of_others, &only);
        thread_list threads = threads_of(process->pid);
        WT_EACH(thread, threads)
            sched_setaffinity(*thread, sizeof only, &only);
        free(threads.items);
    }
    free(list.items);
}
