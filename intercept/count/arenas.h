#ifndef WT_INTERCEPT_COUNT_ARENAS_H
#define WT_INTERCEPT_COUNT_ARENAS_H

/* The caller holds the interpreter's lock. */
void wt_quicken_arenas(void);

#endif
