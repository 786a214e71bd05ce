/* Clocks, sleeps, locks and timers on the virtual clock: nothing ends early, and nothing takes real time. */
#include "tests/programs/clock_check.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <threads.h>

static void clocks(void)
{
    const clockid_t ids[] = {CLOCK_REALTIME,        CLOCK_MONOTONIC,        CLOCK_MONOTONIC_RAW, CLOCK_TAI,
                             CLOCK_REALTIME_COARSE, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME};
    for (size_t i = 0; i < sizeof ids / sizeof ids[0]; i++) {
        int64_t start_ns = read_ns(ids[i]);
        sleep_ns(HOUR);
        CHECK_BETWEEN(read_ns(ids[i]) - start_ns, HOUR, HOUR + LATE_NS);
    }
    int64_t start_s = read_ns(CLOCK_REALTIME) / SECOND;
    struct timeval coarse;
    struct timespec fine, raw;
    CHECK(gettimeofday(&coarse, NULL) == 0 && timespec_get(&fine, TIME_UTC) == TIME_UTC);
    CHECK(syscall(SYS_clock_gettime, CLOCK_REALTIME, &raw) == 0);
    const int64_t readings_s[] = {coarse.tv_sec, fine.tv_sec, raw.tv_sec, time(NULL)};
    for (int i = 0; i < 4; i++)
        CHECK_BETWEEN(readings_s[i], start_s, start_s + 1);
    CHECK(read_ns(CLOCK_PROCESS_CPUTIME_ID) < MINUTE && read_ns(CLOCK_THREAD_CPUTIME_ID) < MINUTE);
    CHECK(FAILS(clock_gettime(99, &fine), EINVAL));
}

static void sleeps(void)
{
    TAKES(HOUR, sleep(3600) == 0);
    TAKES(HOUR, usleep(3600000000U) == 0);
    TAKES(HOUR, thrd_sleep(SPAN(HOUR), NULL) == 0);
    TAKES(HOUR, syscall(SYS_nanosleep, SPAN(HOUR), NULL) == 0);
    TAKES(HOUR, clock_nanosleep(CLOCK_BOOTTIME, 0, SPAN(HOUR), NULL) == 0);
    TAKES(HOUR, clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, after(CLOCK_REALTIME, HOUR), NULL) == 0);
    TAKES(0, clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, SPAN(1), NULL) == 0);
    CHECK(FAILS(nanosleep(&(struct timespec){0, SECOND}, NULL), EINVAL));
}

static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;

static void signal_later(void)
{
    sleep_ns(MINUTE);
    CHECK(pthread_cond_signal(&condition) == 0);
}

static void conditions(void)
{
    CHECK(pthread_cond_wait(&condition, &mutex) == EPERM);
    pthread_mutex_lock(&mutex);
    TAKES(HOUR, pthread_cond_timedwait(&condition, &mutex, after(CLOCK_REALTIME, HOUR)) == ETIMEDOUT);
    TAKES(0, pthread_cond_timedwait(&condition, &mutex, SPAN(0)) == ETIMEDOUT);
    TAKES(HOUR, pthread_cond_clockwait(&condition, &mutex, CLOCK_MONOTONIC, after(CLOCK_MONOTONIC, HOUR)) ==
                    ETIMEDOUT);
    WOKEN_BY_THREAD(signal_later, pthread_cond_wait(&condition, &mutex) == 0);

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    CHECK(pthread_cond_destroy(&condition) == 0 && pthread_cond_init(&condition, &monotonic) == 0);
    TAKES(HOUR, pthread_cond_timedwait(&condition, &mutex, after(CLOCK_MONOTONIC, HOUR)) == ETIMEDOUT);
    WOKEN_BY_THREAD(signal_later,
                    pthread_cond_timedwait(&condition, &mutex, after(CLOCK_MONOTONIC, HOUR)) == 0);
    CHECK(pthread_mutex_unlock(&mutex) == 0);

    mtx_t c11_mutex;
    cnd_t c11_condition;
    CHECK(mtx_init(&c11_mutex, mtx_plain) == thrd_success && cnd_init(&c11_condition) == thrd_success);
    CHECK(mtx_lock(&c11_mutex) == thrd_success);
    TAKES(HOUR, cnd_timedwait(&c11_condition, &c11_mutex, after(CLOCK_REALTIME, HOUR)) == thrd_timedout);
}

static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;

static void hold_locks(void)
{
    CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_rwlock_wrlock(&rwlock) == 0);
    CHECK(pthread_mutex_lock(&mutex) == EDEADLK && pthread_rwlock_rdlock(&rwlock) == EDEADLK);
    sleep_ns(HOUR);
    pthread_mutex_unlock(&mutex);
    sleep_ns(HOUR);
    pthread_rwlock_unlock(&rwlock);
    sleep_ns(HOUR);
}

static void locks(void)
{
    int64_t start_ns = now_ns();
    pthread_t holder = start_thread(hold_locks);
    sleep_ns(SECOND);
    TAKES(MINUTE, pthread_mutex_timedlock(&mutex, after(CLOCK_REALTIME, MINUTE)) == ETIMEDOUT);
    TAKES(MINUTE, pthread_rwlock_timedrdlock(&rwlock, after(CLOCK_REALTIME, MINUTE)) == ETIMEDOUT);
    TAKES(MINUTE,
          pthread_rwlock_clockwrlock(&rwlock, CLOCK_MONOTONIC, after(CLOCK_MONOTONIC, MINUTE)) == ETIMEDOUT);
    TAKES(MINUTE, pthread_timedjoin_np(holder, NULL, after(CLOCK_REALTIME, MINUTE)) == ETIMEDOUT);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK_BETWEEN(now_ns() - start_ns, HOUR, HOUR + LATE_NS);
    CHECK(pthread_rwlock_rdlock(&rwlock) == 0);
    CHECK_BETWEEN(now_ns() - start_ns, 2 * HOUR, 2 * HOUR + LATE_NS);
    finish_thread(holder);
    CHECK_BETWEEN(now_ns() - start_ns, 3 * HOUR, 3 * HOUR + LATE_NS);
}

static sem_t *semaphore;
static char semaphore_name[64];

static void post_later(void)
{
    sleep_ns(MINUTE);
    CHECK(sem_post(semaphore) == 0);
}

/* Opened afresh, and so at another address than the parent's. */
static void post_by_name_later(void)
{
    CHECK(sem_close(semaphore) == 0);
    CHECK(mmap(semaphore, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == semaphore);
    semaphore = sem_open(semaphore_name, 0);
    CHECK(semaphore != SEM_FAILED && sem_unlink(semaphore_name) == 0);
    post_later();
}

static void semaphores(void)
{
    static sem_t private;
    CHECK(sem_init(semaphore = &private, 0, 0) == 0);
    TAKES(HOUR, FAILS(sem_timedwait(semaphore, after(CLOCK_REALTIME, HOUR)), ETIMEDOUT));
    TAKES(HOUR, FAILS(sem_clockwait(semaphore, CLOCK_MONOTONIC, after(CLOCK_MONOTONIC, HOUR)), ETIMEDOUT));
    CHECK(FAILS(sem_trywait(semaphore), EAGAIN));
    WOKEN_BY_THREAD(post_later, sem_wait(semaphore) == 0);

    snprintf(semaphore_name, sizeof semaphore_name, "/warptime-test-%d", getpid());
    semaphore = sem_open(semaphore_name, O_CREAT | O_EXCL, 0600, 0);
    CHECK(semaphore != SEM_FAILED);
    WOKEN_BY_PROCESS(post_by_name_later, sem_timedwait(semaphore, after(CLOCK_REALTIME, HOUR)) == 0);
}

static _Atomic uint32_t *word;
static int futex_flag;

static void wake_futex_later(void)
{
    sleep_ns(MINUTE);
    ++*word;
    CHECK(syscall(SYS_futex, word, FUTEX_WAKE | futex_flag, 1) == 1);
}

static void futexes(void)
{
    word = shared_memory(sizeof *word);
    CHECK(FAILS(syscall(SYS_futex, word, FUTEX_WAIT, 7, NULL), EAGAIN));
    TAKES(HOUR, FAILS(syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 0, SPAN(HOUR)), ETIMEDOUT));
    TAKES(HOUR, FAILS(syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, 0, after(CLOCK_MONOTONIC, HOUR),
                              NULL, FUTEX_BITSET_MATCH_ANY),
                      ETIMEDOUT));
    WOKEN_BY_PROCESS(wake_futex_later, syscall(SYS_futex, word, FUTEX_WAIT, 0, SPAN(HOUR)) == 0);
    futex_flag = FUTEX_PRIVATE_FLAG;
    WOKEN_BY_THREAD(wake_futex_later, syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, 1, NULL) == 0);
}

static void await_condition_for_ever(void)
{
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push((void (*)(void *))(void (*)(void))pthread_mutex_unlock, &mutex);
    for (;;)
        pthread_cond_wait(&condition, &mutex);
    pthread_cleanup_pop(0);
}

static void sleep_for_an_hour(void)
{
    sleep_ns(HOUR);
}

static void cancellation(void)
{
    pthread_t threads[] = {start_thread(await_condition_for_ever), start_thread(sleep_for_an_hour)};
    sleep_ns(MINUTE);
    for (int i = 0; i < 2; i++) {
        void *result;
        TAKES(0, pthread_cancel(threads[i]) == 0 && pthread_join(threads[i], &result) == 0);
        CHECK(result == PTHREAD_CANCELED);
    }
    CHECK(pthread_mutex_trylock(&mutex) == 0);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int number)
{
    alarms += number == SIGALRM;
}

static void timers(void)
{
    signal(SIGALRM, count_alarm);
    CHECK(alarm(7200) == 0);
    TAKES(HOUR, alarm(3600) == 7200 && FAILS(pause(), EINTR) && alarms == 1);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{60, 0}, {60, 0}}, NULL) == 0);
    for (int64_t end_ns = now_ns() + HOUR + SECOND; now_ns() < end_ns;)
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, SPAN(end_ns), NULL);
    CHECK(alarms == 61 && alarm(0) == 59);

    timer_t timer;
    CHECK(timer_create(CLOCK_REALTIME, NULL, &timer) == 0);
    TAKES(MINUTE, timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = 60}, NULL) == 0 &&
                      sleep(3600) > 3500);
    CHECK(alarms == 62 && timer_delete(timer) == 0);

    int fd = timerfd_create(CLOCK_MONOTONIC, 0);
    uint64_t expiries;
    TAKES(MINUTE,
          timerfd_settime(fd, TFD_TIMER_ABSTIME,
                          &(struct itimerspec){{60, 0}, *after(CLOCK_MONOTONIC, MINUTE)}, NULL) == 0 &&
              poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1) == 1);
    sleep_ns(HOUR + SECOND);
    CHECK(read(fd, &expiries, sizeof expiries) == sizeof expiries && expiries == 61 && close(fd) == 0);
}

static long counter;
static int64_t last_ns;

static void count_under_lock(void)
{
    for (int i = 0; i < 20000; i++) {
        CHECK(pthread_mutex_lock(&mutex) == 0);
        int64_t time_ns = now_ns();
        CHECK(time_ns >= last_ns);
        last_ns = time_ns;
        counter++;
        CHECK(pthread_mutex_unlock(&mutex) == 0);
    }
}

static void contention(void)
{
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        threads[i] = start_thread(count_under_lock);
    for (int i = 0; i < 8; i++)
        finish_thread(threads[i]);
    CHECK(counter == 8 * 20000);
}

RUN_CASES(CASE(clocks), CASE(sleeps), CASE(conditions), CASE(locks), CASE(semaphores), CASE(futexes),
          CASE(cancellation), CASE(timers), CASE(contention))
