/* The processes that descend from this one. As it is a subreaper, that includes orphans and daemons. */
#ifndef WT_SIM_EMULATOR_RUN_TREE_H
#define WT_SIM_EMULATOR_RUN_TREE_H

#include <jansson.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Sends a signal (0 for none) to each, and returns how many there were. Janitors are the helpers of Python
 * and PyTorch that remove a program's shared memory once all its other processes are gone. */
size_t wt_tree_signal(int signal_number, bool janitors_too);
/* False unless that process is one of them, and alive. */
bool wt_tree_signal_one(pid_t pid, int signal_number);

/* Their summed proportional set size. It walks their page tables, which takes milliseconds a gigabyte. */
int64_t wt_tree_memory_bytes(void);

/* The summed CPU time, in clock ticks, of this process's own children or of all the others. */
int64_t wt_tree_cpu_ticks(bool of_children);

/* Whether a process is gone or dead. For one that is yet to be reaped, it also gives the signal that ended
 * it, or 0. */
bool wt_tree_has_ended(pid_t pid, int *signal_number);

/* How long the threads of a process have run or waited for a core. */
int64_t wt_tree_runnable_ns(pid_t pid);

/* Adds the paths that start with `prefix` of the files that they have mapped, as keys of the object `paths`.
 * A NULL prefix matches none. */
void wt_tree_mapped_files(const char *prefix, json_t *paths);

/* Confines all their threads to a core. */
void wt_tree_pin(int core_of_children, int core_of_others);

#endif
