import CConfinement
import CLinux
import Glibc

extension SeccompFilter {
    /// Only what is listed works. So there is no exec, fork, ptrace, process_vm_readv, pidfd_getfd,
    /// io_uring, mount, namespace, module, bpf or keyring call, nor any that a later kernel adds.
    init(for role: ConfinementProfile.Role) {
        self.init()
        let groups = [Self.inputOutput, Self.waiting, Self.memory, Self.files, Self.ownProcess, Self.older]
        for call in groups.joined() { allow(call) }
        allowOnlyItsOwnProcess()
        allowSockets(for: role)
        // Landlock does not govern modes and owners. Only the agent may set them, for its socket.
        if role == .agent { for call in Self.permissions { allow(call) } }
    }

    private mutating func allowOnlyItsOwnProcess() {
        // clone3 keeps its flags where a filter cannot see them; glibc falls back to clone.
        let cloneThread: Int32 = 0x10000
        allow(SYS_clone, where: Argument(index: 0, mask: UInt32(cloneThread), value: cloneThread))
        for call in [SYS_kill, SYS_tgkill] { allow(call, where: Argument(index: 0, value: getpid())) }
        allow(SYS_prlimit64, where: Argument(index: 0, value: 0))
        for call in [SYS_clone, SYS_kill, SYS_tgkill, SYS_prlimit64] { deny(call) }

        allow(SYS_prctl, where: Argument(index: 0, value: PR_SET_DUMPABLE), Argument(index: 1, value: 0))
        for option in [PR_SET_DUMPABLE, PR_SET_PTRACER] {
            deny(SYS_prctl, where: Argument(index: 0, value: option))
        }
        allow(SYS_prctl)

        // These two would type into the terminal that the gateway was started from.
        for request in [TIOCSTI, TIOCLINUX] { deny(SYS_ioctl, where: Argument(index: 1, value: request)) }
        // Setting a descriptor's owner would let this process send any signal to another. The numbers are
        // F_SETOWN, F_SETSIG and F_SETOWN_EX, then FIOSETOWN and SIOCSPGRP, on both architectures.
        for command: Int32 in [8, 10, 15] { deny(SYS_fcntl, where: Argument(index: 1, value: command)) }
        for request: Int32 in [0x8901, 0x8902] { deny(SYS_ioctl, where: Argument(index: 1, value: request)) }
        for call in [SYS_ioctl, SYS_fcntl] { allow(call) }
    }

    private mutating func allowSockets(for role: ConfinementProfile.Role) {
        func family(_ value: Int32) -> Argument { Argument(index: 0, value: value) }
        func kind(_ type: __socket_type) -> Argument {
            Argument(index: 1, mask: 0xF, value: Int32(type.rawValue))
        }
        func proto(_ value: Int) -> Argument { Argument(index: 2, value: Int32(value)) }
        switch role {
        case .agent: allow(SYS_socket, where: family(AF_UNIX))
        case .proxy, .fleet, .vault:
            let kinds = [
                (SOCK_STREAM, 0), (SOCK_STREAM, IPPROTO_TCP), (SOCK_DGRAM, 0), (SOCK_DGRAM, IPPROTO_UDP),
            ]
            for (type, number) in kinds {
                for version in [AF_INET, AF_INET6] {
                    allow(SYS_socket, where: family(version), kind(type), proto(number))
                }
            }
            // NETLINK_ROUTE, to list this machine's addresses.
            allow(SYS_socket, where: family(AF_NETLINK), proto(0))
        }
        // Unlike a datagram pair, these cannot be pointed at another socket.
        for type in [SOCK_STREAM, SOCK_SEQPACKET] {
            allow(SYS_socketpair, where: family(AF_UNIX), kind(type))
        }
        for call in [SYS_socket, SYS_socketpair] { deny(call) }
    }

    private static let inputOutput: [Int32] = [
        SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_recvfrom, SYS_sendto, SYS_recvmsg, SYS_sendmsg,
        SYS_recvmmsg, SYS_sendmmsg, SYS_splice, SYS_close, SYS_close_range, SYS_accept, SYS_accept4,
        SYS_connect,
        SYS_bind, SYS_listen, SYS_shutdown, SYS_getsockopt, SYS_setsockopt, SYS_getsockname, SYS_getpeername,
        SYS_dup, SYS_dup3, SYS_pipe2,
    ]

    private static let waiting: [Int32] = [
        SYS_futex, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2, SYS_ppoll,
        SYS_pselect6,
        SYS_eventfd2, SYS_signalfd4, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime,
        SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch, SYS_nanosleep, SYS_clock_nanosleep,
        SYS_clock_gettime, SYS_clock_getres, SYS_gettimeofday, SYS_setitimer, SYS_sched_yield,
        SYS_restart_syscall,
        SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigtimedwait, SYS_rt_sigpending,
        SYS_rt_sigsuspend, SYS_sigaltstack,
    ]

    private static let memory: [Int32] = [
        SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_brk, SYS_mlock,
        SYS_mlock2,
        SYS_mlockall, SYS_munlock, SYS_munlockall, SYS_membarrier,
    ]

    /// Landlock decides which files these reach.
    private static let files: [Int32] = [
        SYS_openat, SYS_pread64, SYS_pwrite64, SYS_lseek, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs,
        SYS_fstatfs, SYS_faccessat, SYS_faccessat2, SYS_readlinkat, SYS_getdents64, SYS_getcwd, SYS_fsync,
        SYS_fdatasync, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_flock, SYS_mkdirat, SYS_unlinkat,
        SYS_renameat, SYS_renameat2, SYS_linkat, SYS_umask,
    ]

    private static let ownProcess: [Int32] = [
        SYS_getpid, SYS_getppid, SYS_gettid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid, SYS_getresuid,
        SYS_getresgid, SYS_getgroups, SYS_getrandom, SYS_getrusage, SYS_getrlimit, SYS_getpriority,
        SYS_getcpu,
        SYS_times, SYS_uname, SYS_sysinfo, SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler,
        SYS_sched_get_priority_min, SYS_sched_get_priority_max, SYS_set_robust_list, SYS_set_tid_address,
        SYS_rseq, SYS_exit, SYS_exit_group,
    ]

    #if arch(x86_64)
        /// Earlier forms of calls above, which arm64 never had.
        private static let older: [Int32] = [
            SYS_epoll_wait, SYS_epoll_create, SYS_poll, SYS_select, SYS_pause, SYS_alarm, SYS_time, SYS_pipe,
            SYS_dup2,
            SYS_open, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_mkdir, SYS_rmdir, SYS_unlink,
            SYS_rename,
            SYS_link,
        ]
        private static let permissions: [Int32] = [
            SYS_fchmod, SYS_fchown, SYS_fchmodat, SYS_fchownat, SYS_chmod, SYS_chown,
        ]
    #else
        private static let older: [Int32] = []
        private static let permissions: [Int32] = [SYS_fchmod, SYS_fchown, SYS_fchmodat, SYS_fchownat]
    #endif
}
