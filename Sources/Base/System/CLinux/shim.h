// Linux calls that Swift's Glibc module leaves out.
#include <fcntl.h>
#include <linux/stat.h>
#include <malloc.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

// accept4, giving a socket that does not block and is closed on exec.
static inline int linux_accept(int listener, struct sockaddr *peer, socklen_t *length) {
    return (int)syscall(SYS_accept4, listener, peer, length, SOCK_NONBLOCK | SOCK_CLOEXEC);
}

// Whether something is mounted at this path. Linux tells from 5.8 on.
static inline int linux_is_mount_root(const char *path) {
    struct statx status;
    return syscall(SYS_statx, AT_FDCWD, path, 0, 0, &status) == 0 && (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

// The cores that this process may run on, which in a container can be fewer than the machine has.
static inline int linux_usable_cores(void) {
    unsigned long mask[64] = {0};
    long length = syscall(SYS_sched_getaffinity, 0, sizeof mask, mask);
    int cores = 0;
    for (long word = 0; word < length / (long)sizeof *mask; word++) cores += __builtin_popcountl(mask[word]);
    return cores > 0 ? cores : 1;
}

static inline int linux_prctl(int option, unsigned long value) { return prctl(option, value, 0, 0, 0); }

enum { linux_descriptor_limit = 64 };

// Aligned room for an SCM_RIGHTS control message.
typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(linux_descriptor_limit * sizeof(int))];
} linux_rights;

// Sends bytes on a Unix socket, with up to linux_descriptor_limit descriptors attached.
static inline long linux_send_descriptors(int socket, const void *bytes, size_t length, const int *descriptors,
                                          size_t count) {
    linux_rights rights = {0};
    struct iovec data = {(void *)bytes, length};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    if (count > linux_descriptor_limit) return -1;
    if (count > 0) {
        rights.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&rights.header), descriptors, count * sizeof(int));
        message.msg_control = &rights;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL);
}

// Receives exactly `length` bytes. `descriptors` needs room for linux_descriptor_limit.
static inline long linux_receive_descriptors(int socket, void *bytes, size_t length, int *descriptors,
                                             size_t *count) {
    linux_rights rights = {0};
    struct iovec data = {bytes, length};
    struct msghdr message = {
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = &rights, .msg_controllen = sizeof rights};
    long received = recvmsg(socket, &message, MSG_WAITALL | MSG_CMSG_CLOEXEC);
    *count = rights.header.cmsg_type == SCM_RIGHTS ? (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(descriptors, CMSG_DATA(&rights.header), *count * sizeof(int));
    return received;
}

// POLLRDHUP: the peer has finished sending, though what it sent may still be waiting to be read.
static const short linux_peer_finished = 0x2000;

// Reads TCP_INFO at the offsets of the kernel's struct tcp_info, since glibc's copy stops short of them.
// Both results are 0 for a socket that is not TCP.
static inline void linux_tcp_progress(int socket, uint64_t *acknowledged_bytes, int *has_undelivered) {
    enum { ipproto_tcp = 6, tcp_info = 11, unacked = 24, bytes_acked = 120, notsent_bytes = 144 };
    uint32_t info[38] = {0};
    socklen_t length = sizeof info;
    getsockopt(socket, ipproto_tcp, tcp_info, info, &length);
    memcpy(acknowledged_bytes, &info[bytes_acked / 4], sizeof *acknowledged_bytes);
    *has_undelivered = info[unacked / 4] > 0 || info[notsent_bytes / 4] > 0;
}

static inline int linux_name_process(const char *name) { return prctl(PR_SET_NAME, name, 0, 0, 0); }

// Moves bytes between a socket and a pipe inside the kernel.
static inline long linux_splice(int from, int to, size_t length) {
    const unsigned move_without_blocking = 1 | 2;
    return syscall(SYS_splice, from, NULL, to, NULL, length, move_without_blocking);
}

// A non-blocking pipe. Where the kernel refuses the capacity, it keeps its default.
static inline int linux_pipe(int *ends, int capacity) {
    const int set_pipe_size = 1031;
    if (syscall(SYS_pipe2, ends, SOCK_NONBLOCK | SOCK_CLOEXEC) != 0) return -1;
    syscall(SYS_fcntl, ends[1], set_pipe_size, capacity);
    return 0;
}

// Gives the kernel every free page of the heap, which free() does only for those at its end.
static inline void linux_return_memory(void) { malloc_trim(0); }

static const uint32_t linux_readable = EPOLLIN, linux_writable = EPOLLOUT, linux_ended = EPOLLERR | EPOLLHUP;
static const uint32_t linux_on_edge = EPOLLET, linux_once = EPOLLONESHOT;

static inline int linux_make_poller(void) { return epoll_create1(EPOLL_CLOEXEC); }
static inline int linux_make_bell(void) { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }
static inline void linux_ring(int bell) { eventfd_write(bell, 1); }

static inline int linux_watch(int poller, int operation, int descriptor, uint32_t events, uint64_t tag) {
    return epoll_ctl(poller, operation, descriptor, &(struct epoll_event){events, {.u64 = tag}});
}
