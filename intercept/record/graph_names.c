#include "intercept/record/graph_names.h"

#include "base/memory.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static WT_ARRAY(const void *) graphs; /* In the order of their first launches. */

const char *wt_graph_name(const void *graph)
{
    static _Thread_local char name[64];
    size_t index = 0;
    pthread_mutex_lock(&lock);
    while (index < graphs.count && graphs.items[index] != graph)
        index++;
    if (index == graphs.count)
        WT_PUSH(graphs, graph);
    pthread_mutex_unlock(&lock);
    snprintf(name, sizeof name, "graph %zu of process %d", index + 1, (int)getpid());
    return name;
}

void wt_graph_forget(const void *graph)
{
    pthread_mutex_lock(&lock);
    WT_EACH(known, graphs)
        if (*known == graph)
            *known = NULL;
    pthread_mutex_unlock(&lock);
}
