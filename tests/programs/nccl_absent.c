/* Three ranks hold one collective. Instead of coming to the next, rank 1 does what the argument says, while
 * every process has a thread that ticks and one that spins. */
#include "tests/programs/nccl_check.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>

/* Longer than the launcher waits for a rank that is blocked. */
enum { SLOW_S = 5 };

static const char *excuse;

static bool is(const char *name)
{
    return rank == 1 && !strcmp(excuse, name);
}

static void *tick(void *unused)
{
    while (!usleep(100000))
        continue;
    return unused;
}

static void *spin(void *unused)
{
    while (!sched_yield())
        continue;
    return unused;
}

/* At either pace. */
static double real_s(void)
{
    double seconds = 0;
    FILE *uptime = fopen("/proc/uptime", "r");
    assert_int_equal(fscanf(uptime, "%lf", &seconds), 1);
    fclose(uptime);
    return seconds;
}

/* As a compiler that the rank waits for. */
static void compile(void)
{
    pid_t child = fork();
    if (!child) {
        for (double end_s = real_s() + SLOW_S; real_s() < end_s;)
            continue;
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void stay_away(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    if (is("killed"))
        raise(SIGKILL);
    if (is("stopped"))
        raise(SIGSTOP);
    if (is("blocked"))
        sem_wait(&never);
    if (is("spinning"))
        spin(NULL);
    while (is("dozing") || is("timed_out"))
        sleep(1);
    if (is("asleep"))
        sleep(SLOW_S);
    if (is("compiling"))
        compile();
}

static void body(void)
{
    pthread_t thread;
    ncclComm_t other;
    OK(pthread_create(&thread, NULL, tick, NULL));
    if (rank == 0)
        OK(pthread_create(&thread, NULL, spin, NULL));
    if (is("unborn"))
        return;
    ncclComm_t comm = join_world();
    OK(ncclCommSplit(comm, 0, 0, &other, NULL));
    float *cells = on_gpu(MIB);
    OK(ncclAllReduce(cells, cells, 1, ncclFloat32, ncclSum, comm, NULL));
    OK(cudaDeviceSynchronize());
    stay_away();
    bool crossed = !strcmp(excuse, "crossed");
    if (is("crossed"))
        OK(ncclAllReduce(cells, cells, MIB / 2, ncclBfloat16, ncclSum, other, NULL));
    if (is("kind"))
        OK(ncclBroadcast(cells, cells, 16, ncclFloat32, 0, comm, NULL));
    else if (crossed)
        OK(ncclAllReduce(cells, cells, MIB / 2, ncclBfloat16, ncclSum, comm, NULL));
    else
        OK(ncclAllReduce(cells, cells, is("size") ? 32 : 16, ncclFloat32, ncclSum, comm, NULL));
    if (crossed && rank != 1)
        OK(ncclAllReduce(cells, cells, MIB / 2, ncclBfloat16, ncclSum, other, NULL));
    OK(cudaDeviceSynchronize());
}

int main(int argc, char **argv)
{
    excuse = argc == 2 ? argv[1] : "";
    if (!strcmp(excuse, "timed_out"))
        alarm(30); /* The parent gives up, and leaves its ranks as they are. */
    return run_ranks(3, body);
}
