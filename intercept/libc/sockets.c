/* Sockets. */
#include "intercept/libc/real.h"

#include "sim/emulator/clock/outside.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

static int64_t deadline_of(int fd, int option)
{
    struct timeval timeout = {0};
    socklen_t size = sizeof timeout;
    WT_SYS(getsockopt, fd, SOL_SOCKET, option, &timeout, &size);
    struct timespec span;
    TIMEVAL_TO_TIMESPEC(&timeout, &span);
    return wt_deadline_after(timerisset(&timeout) ? &span : NULL);
}

struct transfer {
    int fd, flags;
    bool sends, blocks;
    int64_t deadline_ns;
    struct msghdr *message;
    long result;
};

static bool try_transfer(void *context)
{
    struct transfer *call = context;
    call->result = call->sends ? WT_SYS(sendmsg, call->fd, call->message, call->flags | MSG_DONTWAIT)
                               : WT_SYS(recvmsg, call->fd, call->message, call->flags | MSG_DONTWAIT);
    return call->result != -EAGAIN;
}

static void learn_blocking(struct transfer *call)
{
    call->blocks = !(call->flags & (MSG_DONTWAIT | MSG_ERRQUEUE)) && !wt_is_nonblocking(call->fd);
    call->deadline_ns = call->blocks ? deadline_of(call->fd, call->sends ? SO_SNDTIMEO : SO_RCVTIMEO) : 0;
}

static long transfer_some(struct transfer *call)
{
    struct pollfd fd = {.fd = call->fd, .events = call->sends ? POLLOUT : POLLIN};
    enum wt_wait_outcome outcome = wt_wait(
        &(struct wt_wait){.kind = WT_WAIT_DESCRIPTORS,
                          .gate = call->sends ? WT_GATE_SEND : WT_GATE_RECEIVE,
                          .deadline_ns = call->deadline_ns,
                          .on_signal = call->deadline_ns == WT_NEVER ? WT_SIGNAL_RESTARTS : WT_SIGNAL_ENDS,
                          .fds = &fd,
                          .fd_count = 1,
                          .attempt = try_transfer,
                          .context = call});
    if (outcome == WT_DONE && call->result >= 0) {
        if (call->sends && call->message->msg_name && call->message->msg_namelen)
            wt_outside_note_address(call->fd, call->message->msg_name, call->message->msg_namelen);
        wt_outside_note_traffic(call->fd, call->sends);
        wt_io_done();
    }
    return wt_outcome_result(outcome, call->result, -EAGAIN);
}

/* Goes on after the first `total` bytes of `whole`. */
static long transfer_rest(struct transfer call, const struct msghdr *whole, long total)
{
    struct iovec piece;
    struct msghdr message = {.msg_iov = &piece, .msg_iovlen = 1};
    call.message = &message;
    size_t end = 0;
    for (size_t i = 0; i < whole->msg_iovlen; i++) {
        const struct iovec *part = &whole->msg_iov[i];
        for (end += part->iov_len; (size_t)total < end;) {
            size_t left = end - (size_t)total;
            piece = (struct iovec){(char *)part->iov_base + part->iov_len - left, left};
            long result = transfer_some(&call);
            if (result <= 0)
                return total;
            total += result;
        }
    }
    return total;
}

long wt_socket_transfer(int fd, struct msghdr *message, int flags, bool sends)
{
    struct transfer call = {.fd = fd, .flags = flags, .sends = sends, .message = message};
    learn_blocking(&call);
    long result = transfer_some(&call);
    bool wants_all = sends || ((flags & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
                               wt_socket_option(fd, SO_TYPE) == SOCK_STREAM);
    return result > 0 && call.blocks && wants_all ? transfer_rest(call, message, result) : result;
}

ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    if (!wt_intercepts())
        return wt_real.recvmsg(fd, message, flags);
    return wt_result(wt_socket_transfer(fd, message, flags, false));
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    if (!wt_intercepts())
        return wt_real.sendmsg(fd, message, flags);
    return wt_result(wt_socket_transfer(fd, (struct msghdr *)message, flags, true));
}

ssize_t recvfrom(int fd, void *bytes, size_t size, int flags, __SOCKADDR_ARG address, socklen_t *address_size)
{
    if (!wt_intercepts())
        return wt_real.recvfrom(fd, bytes, size, flags, address, address_size);
    bool wants_address = address.__sockaddr__ && address_size;
    struct msghdr message = {.msg_name = wants_address ? address.__sockaddr__ : NULL,
                             .msg_namelen = wants_address ? *address_size : 0,
                             .msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1};
    long result = wt_socket_transfer(fd, &message, flags, false);
    if (result >= 0 && wants_address)
        *address_size = message.msg_namelen;
    return wt_result(result);
}

ssize_t sendto(int fd, const void *bytes, size_t size, int flags, __CONST_SOCKADDR_ARG address,
               socklen_t address_size)
{
    if (!wt_intercepts())
        return wt_real.sendto(fd, bytes, size, flags, address, address_size);
    struct msghdr message = {.msg_name = (void *)address.__sockaddr__,
                             .msg_namelen = address_size,
                             .msg_iov = &(struct iovec){(void *)bytes, size},
                             .msg_iovlen = 1};
    return wt_result(wt_socket_transfer(fd, &message, flags, true));
}

ssize_t recv(int fd, void *bytes, size_t size, int flags)
{
    return recvfrom(fd, bytes, size, flags, NULL, NULL);
}

ssize_t send(int fd, const void *bytes, size_t size, int flags)
{
    return sendto(fd, bytes, size, flags, NULL, 0);
}

ssize_t __recvfrom_chk(int fd, void *bytes, size_t size, size_t room, int flags, __SOCKADDR_ARG address,
                       socklen_t *address_size)
{
    if (size > room)
        __chk_fail();
    return recvfrom(fd, bytes, size, flags, address, address_size);
}

ssize_t __recv_chk(int fd, void *bytes, size_t size, size_t room, int flags)
{
    return __recvfrom_chk(fd, bytes, size, room, flags, NULL, NULL);
}

/* Nagle's algorithm and delayed acknowledgements hold data back on the kernel's clock, which jumps overtake.
 */
static void send_without_delay(int fd)
{
    int yes = 1;
    WT_SYS(setsockopt, fd, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
}

int accept4(int fd, __SOCKADDR_ARG address, socklen_t *address_size, int flags)
{
    if (!wt_intercepts())
        return wt_real.accept4(fd, address, address_size, flags);
    long error = 0;
    if (wt_is_nonblocking(fd) || !wt_socket_option(fd, SO_ACCEPTCONN))
        wt_gate(WT_GATE_RECEIVE);
    else
        error = wt_await_descriptor(fd, POLLIN, deadline_of(fd, SO_RCVTIMEO));
    int accepted = error ? (int)wt_result(error) : wt_real.accept4(fd, address, address_size, flags);
    if (accepted >= 0) {
        send_without_delay(accepted);
        wt_outside_forget(accepted, accepted);
    }
    return accepted;
}

int accept(int fd, __SOCKADDR_ARG address, socklen_t *address_size)
{
    return accept4(fd, address, address_size, 0);
}

/* Within this machine the kernel connects, or refuses, before the call returns. */
int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    if (!wt_intercepts())
        return wt_real.connect(fd, address, address_size);
    send_without_delay(fd);
    wt_gate(WT_GATE_SEND);
    int result = wt_real.connect(fd, address, address_size);
    int error = errno;
    if (result == 0 || error == EINPROGRESS)
        wt_outside_note_address(fd, address.__sockaddr__, address_size);
    wt_io_done();
    errno = error;
    return result;
}

int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t address_size)
{
    bool notes = wt_intercepts();
    int result = wt_real.bind(fd, address, address_size);
    if (notes && result == 0 && wt_socket_option(fd, SO_TYPE) == SOCK_DGRAM)
        wt_outside_note_server(fd);
    return result;
}

int listen(int fd, int backlog)
{
    if (!wt_intercepts())
        return wt_real.listen(fd, backlog);
    wt_gate(WT_GATE_SEND);
    if (wt_socket_option(fd, SO_DOMAIN) != AF_UNIX)
        wt_page->listening = true;
    int result = wt_real.listen(fd, backlog);
    if (result == 0)
        wt_outside_note_server(fd);
    return result;
}

int shutdown(int fd, int how)
{
    if (!wt_intercepts())
        return wt_real.shutdown(fd, how);
    wt_gate(WT_GATE_SEND);
    int result = wt_real.shutdown(fd, how);
    wt_io_done();
    return result;
}
