// A bare TCP relay on loopback, to weigh epoll against io_uring with all else equal.
// Usage: relay epoll|uring LISTEN_PORT ORIGIN_PORT
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <liburing.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { DESCRIPTORS = 1024, BATCH = 64, SPACE = 16384 };
// About what the gateway spends on a message outside the kernel. It sets how many events come together.
static const long WORK_NANOSECONDS = 12000;

static int listener, origin_port, partner[DESCRIPTORS];
static char space[DESCRIPTORS][SPACE];

static void require(int holds, const char *what) {
    if (holds) return;
    perror(what);
    exit(1);
}

static long nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

static void work(void) {
    for (long end = nanoseconds() + WORK_NANOSECONDS; nanoseconds() < end;) {}
}

static int open_socket(int port, int (*attach)(int, __CONST_SOCKADDR_ARG, socklen_t)) {
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    int descriptor = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    require(attach(descriptor, (struct sockaddr *)&address, sizeof address) == 0, "bind or connect");
    return descriptor;
}

static void pair_with_origin(int caller) {
    int origin = open_socket(origin_port, connect);
    require(caller >= 0 && caller < DESCRIPTORS && origin < DESCRIPTORS, "accept");
    partner[caller] = origin;
    partner[origin] = caller;
}

static void watch(int poller, int descriptor) {
    epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){EPOLLIN, {.fd = descriptor}});
}

// As the gateway does: every read of a turn, then every write.
static void run_on_epoll(void) {
    int poller = epoll_create1(0);
    watch(poller, listener);
    for (struct epoll_event events[BATCH];;) {
        long lengths[BATCH] = {0};
        int count = epoll_wait(poller, events, BATCH, -1);
        for (int index = 0; index < count; index++) {
            int from = events[index].data.fd;
            if (from == listener) {
                int caller = accept(listener, NULL, NULL);
                pair_with_origin(caller);
                watch(poller, caller);
                watch(poller, partner[caller]);
            } else if ((lengths[index] = recv(from, space[from], SPACE, 0)) > 0) {
                work();
            } else {
                epoll_ctl(poller, EPOLL_CTL_DEL, from, NULL);
            }
        }
        for (int index = 0; index < count; index++) {
            int from = events[index].data.fd;
            if (lengths[index] > 0) send(partner[from], space[from], lengths[index], MSG_NOSIGNAL);
        }
    }
}

static void await_input(struct io_uring *ring, int descriptor) {
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);
    if (descriptor == listener) {
        io_uring_prep_accept(entry, listener, NULL, NULL, 0);
    } else {
        io_uring_prep_recv(entry, descriptor, space[descriptor], SPACE, 0);
        entry->ioprio |= IORING_RECVSEND_POLL_FIRST;
    }
    io_uring_sqe_set_data64(entry, descriptor);
}

// One system call a turn, for all its reads and writes. A small send is done before the next read is armed.
static void run_on_uring(void) {
    struct io_uring ring;
    errno = -io_uring_queue_init(4 * DESCRIPTORS, &ring, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    require(errno == 0, "io_uring");
    await_input(&ring, listener);
    for (struct io_uring_cqe *done;;) {
        io_uring_submit_and_wait(&ring, 1);
        unsigned head, count = 0;
        io_uring_for_each_cqe(&ring, head, done) {
            int from = (int)done->user_data;
            count++;
            if (from == listener) {
                pair_with_origin(done->res);
                await_input(&ring, done->res);
                await_input(&ring, partner[done->res]);
                await_input(&ring, listener);
            } else if (done->res > 0) {
                work();
                struct io_uring_sqe *entry = io_uring_get_sqe(&ring);
                io_uring_prep_send(entry, partner[from], space[from], done->res, MSG_NOSIGNAL);
                io_uring_sqe_set_data64(entry, from);
                entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
                await_input(&ring, from);
            }
        }
        io_uring_cq_advance(&ring, count);
    }
}

int main(int count, char **arguments) {
    if (count != 4) return fputs("usage: relay epoll|uring LISTEN_PORT ORIGIN_PORT\n", stderr), 2;
    listener = open_socket(atoi(arguments[2]), bind);
    origin_port = atoi(arguments[3]);
    require(listen(listener, DESCRIPTORS) == 0, "listen");
    if (strcmp(arguments[1], "uring") == 0) run_on_uring();
    run_on_epoll();
}
