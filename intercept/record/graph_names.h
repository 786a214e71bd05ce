/* Tells a recorded program's graphs apart, although a new one may get the address of one that is gone. */
#ifndef WT_INTERCEPT_RECORD_GRAPH_NAMES_H
#define WT_INTERCEPT_RECORD_GRAPH_NAMES_H

/* Such as "graph 3 of process 1200". It lasts until this thread's next call. */
const char *wt_graph_name(const void *graph);
void wt_graph_forget(const void *graph);

#endif
