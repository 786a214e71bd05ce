/* For programs with a process for each rank. tests/test_collectives.py starts them. */
#ifndef WT_TESTS_PROGRAMS_NCCL_CHECK_H
#define WT_TESTS_PROGRAMS_NCCL_CHECK_H

#include "tests/programs/cuda_check.h"

#include <nccl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

static int rank, ranks;
static ncclUniqueId world_id;

static inline void *shared_memory(size_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static inline void *on_gpu(size_t bytes)
{
    void *memory;
    OK(cudaMalloc(&memory, bytes));
    return memory;
}

static inline ncclComm_t join_world(void)
{
    ncclComm_t comm;
    OK(cudaSetDevice(rank));
    OK(ncclCommInitRank(&comm, ranks, world_id, rank));
    return comm;
}

/* Returns how many of the ranks failed. */
static inline int run_ranks(int count, void (*body)(void))
{
    setenv("CMOCKA_TEST_ABORT", "1", 1); /* Or a failed assertion outside a test says nothing. */
    now_ms();
    OK(ncclGetUniqueId(&world_id));
    ranks = count;
    for (rank = 0; rank < ranks; rank++) {
        if (fork() == 0) {
            body();
            fflush(stdout);
            _exit(0);
        }
    }
    int failed = 0;
    for (int status; wait(&status) > 0;)
        failed += status != 0;
    return failed;
}

#endif
