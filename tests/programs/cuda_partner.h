/* For checks that take two processes. A forked child cannot use CUDA, so the partner is this program started
 * anew, with the name of its part as the argument and a socket as its standard input. */
#ifndef WT_TESTS_PROGRAMS_CUDA_PARTNER_H
#define WT_TESTS_PROGRAMS_CUDA_PARTNER_H

#include "tests/programs/cuda_check.h"

#include <spawn.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static int partner_socket = STDIN_FILENO;
static pid_t partner;

static inline void start_partner(const char *part)
{
    int ends[2];
    posix_spawn_file_actions_t actions;
    OK(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends));
    OK(posix_spawn_file_actions_init(&actions));
    OK(posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO));
    OK(posix_spawn(&partner, "/proc/self/exe", &actions, NULL, (char *[]){"partner", (char *)part, NULL},
                   environ));
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    partner_socket = ends[0];
}

/* Gives its wait status. */
static inline int join_partner(void)
{
    int status;
    close(partner_socket);
    assert_int_equal(waitpid(partner, &status, 0), partner);
    return status;
}

#define SEND(value) assert_int_equal(write(partner_socket, &(value), sizeof(value)), sizeof(value))
#define RECEIVE(value) assert_int_equal(read(partner_socket, &(value), sizeof(value)), sizeof(value))

/* Returns when both have come this far. */
static inline void meet(void)
{
    char token = 0;
    SEND(token);
    RECEIVE(token);
}

/* Sends a descriptor, or with -1 receives one. */
static inline int pass_fd(int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(char[]){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = (struct cmsghdr *)control;
    *rights =
        (struct cmsghdr){.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &fd, sizeof fd);
    assert_int_equal(fd < 0 ? recvmsg(partner_socket, &message, 0) : sendmsg(partner_socket, &message, 0), 1);
    memcpy(&fd, CMSG_DATA(rights), sizeof fd);
    return fd;
}

static inline void send_memory(void *memory)
{
    cudaIpcMemHandle_t handle;
    OK(cudaIpcGetMemHandle(&handle, memory));
    SEND(handle);
}

static inline cudaError_t open_memory(void *memory, cudaIpcMemHandle_t handle)
{
    return cudaIpcOpenMemHandle(memory, handle, cudaIpcMemLazyEnablePeerAccess);
}

static inline void *receive_memory(void)
{
    cudaIpcMemHandle_t handle;
    void *memory;
    RECEIVE(handle);
    OK(open_memory(&memory, handle));
    return memory;
}

static inline void write_cell(void *cell, uint32_t value)
{
    OK(cudaMemcpy(cell, &value, sizeof value, cudaMemcpyHostToDevice));
    OK(cudaDeviceSynchronize());
}

/* Each check is listed once, as X(name), and has a function name(void **) and a function name_partner(void).
 */
#define AS_PART(name)                                                                                        \
    if (argc > 1 && !strcmp(argv[1], #name))                                                                 \
        return name##_partner(), 0;
#define AS_TEST(name) cmocka_unit_test(name),

#endif
