/* What the programs that check virtual time share. Each has a table of named cases, and runs the one that its
 * first argument names. */
#ifndef WT_TESTS_CLOCK_CHECK_H
#define WT_TESTS_CLOCK_CHECK_H

#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MS INT64_C(1000000)
#define SECOND (1000 * MS)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
/* The host time that a case may spend on top of its waits. The waits are minutes, so this can be generous. */
#define LATE_NS (500 * MS)

#define CHECK(condition)                                                                                     \
    do {                                                                                                     \
        if (!(condition)) {                                                                                  \
            fprintf(stderr, "%s:%d: %s is false (errno %d)\n", __FILE__, __LINE__, #condition, errno);       \
            exit(1);                                                                                         \
        }                                                                                                    \
    } while (0)

#define CHECK_BETWEEN(value, low, high) check_between(value, low, high, __FILE__, __LINE__)

/* Checks `condition`, and that finding it out takes `span_ns`: never less. */
#define TAKES(span_ns, condition)                                                                            \
    do {                                                                                                     \
        int64_t began_ns = now_ns();                                                                         \
        CHECK(condition);                                                                                    \
        CHECK_BETWEEN(now_ns() - began_ns, span_ns, (span_ns) + LATE_NS);                                    \
    } while (0)

#define FAILS(call, error) ((call) == -1 && errno == (error))

static inline void check_between(int64_t value, int64_t low, int64_t high, const char *file, int line)
{
    if (value >= low && value <= high)
        return;
    fprintf(stderr, "%s:%d: %ld is not between %ld and %ld\n", file, line, value, low, high);
    exit(1);
}

static inline int64_t read_ns(clockid_t clock)
{
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return read_ns(CLOCK_MONOTONIC);
}

/* The machine's uptime, which the run's clock does not touch. In steps of 10 ms. */
static inline int64_t wall_ns(void)
{
    char text[64];
    FILE *file = fopen("/proc/uptime", "r");
    CHECK(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    return (int64_t)(atof(text) * SECOND);
}

#define SPAN(ns) (&(struct timespec){(ns) / SECOND, (ns) % SECOND})

static inline const struct timespec *after(clockid_t clock, int64_t span_ns)
{
    static _Thread_local struct timespec time;
    int64_t time_ns = read_ns(clock) + span_ns;
    time = *SPAN(time_ns);
    return &time;
}

static inline void sleep_ns(int64_t span_ns)
{
    CHECK(nanosleep(SPAN(span_ns), NULL) == 0);
}

static inline void burn_cpu(int64_t span_ns)
{
    for (int64_t end_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) + span_ns;
         read_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns;) {
        for (volatile int i = 0; i < 1000; i++)
            continue;
    }
}

static inline void *shared_memory(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(memory != MAP_FAILED);
    return memory;
}

static inline pid_t start_process(void (*function)(void))
{
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        function();
        _exit(0);
    }
    return child;
}

static inline void finish_process(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

static inline void *call_function(void *function)
{
    ((void (*)(void))function)();
    return NULL;
}

static inline pthread_t start_thread(void (*function)(void))
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, call_function, (void *)function) == 0);
    return thread;
}

/* Checks that `condition`, a wait, ends when `action`, a thread or process, has slept for a minute. */
#define WOKEN_BY(start, finish, action, condition)                                                           \
    TAKES(MINUTE, ({                                                                                         \
              int64_t started_ns = now_ns();                                                                 \
              __auto_type helper = start(action);                                                            \
              CHECK(condition);                                                                              \
              CHECK_BETWEEN(now_ns() - started_ns, MINUTE, MINUTE + LATE_NS);                                \
              finish(helper);                                                                                \
              1;                                                                                             \
          }))
#define WOKEN_BY_THREAD(action, condition) WOKEN_BY(start_thread, finish_thread, action, condition)
#define WOKEN_BY_PROCESS(action, condition) WOKEN_BY(start_process, finish_process, action, condition)

static inline void finish_thread(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

struct test_case {
    const char *name;
    void (*function)(void);
};

#define CASE(function)                                                                                       \
    {                                                                                                        \
#function, function                                                                                  \
    }
#define RUN_CASES(...)                                                                                       \
    int main(int argc, char **argv)                                                                          \
    {                                                                                                        \
        return run_case((const struct test_case[]){__VA_ARGS__, {0}}, argc > 1 ? argv[1] : NULL);            \
    }

static inline int run_case(const struct test_case *cases, const char *name)
{
    for (; cases->name; cases++) {
        if (name && strcmp(name, cases->name) == 0) {
            cases->function();
            return puts("passed") < 0;
        }
    }
    fprintf(stderr, "no such case\n");
    return 2;
}

#endif
