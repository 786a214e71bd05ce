/* How an engine and its router run in containers. Flags and commands here are text for a shell. */
#ifndef WT_SIM_SERVING_CONTAINERS_H
#define WT_SIM_SERVING_CONTAINERS_H

#include "sim/serving/router.h"

struct wt_containers {
    const char *image; /* The release's number follows it. */
    /* For a replica on several nodes, with the variables NODES, NODE_RANK and LEADER. All nodes but the first
     * get the second too. */
    const char *node_flags, *follower_flags;
    const char
        *address_variable; /* Tells a server the address at which the other pool finds it. May be NULL. */

    const char *router_package, *router_command;
    const char *router_pools_flag;
    const char *after_prefill_url;
    const char *policies[WT_ROUTING_COUNT]; /* The router's nearest to each of ours. */
};

#endif
