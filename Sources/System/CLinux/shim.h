// Linux calls that Swift's Glibc module leaves out.
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

static inline int linux_accept(int listener, struct sockaddr *peer, socklen_t *length) {
    return (int)syscall(SYS_accept4, listener, peer, length, SOCK_NONBLOCK | SOCK_CLOEXEC);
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
