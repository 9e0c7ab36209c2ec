// System calls that glibc does not wrap, or wraps as variadic functions, which Swift does not import.
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdint.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

// Landlock's structures are spelled out, since the headers of a build machine lag behind kernels.
static inline int shim_landlock_version(void) { return (int)syscall(SYS_landlock_create_ruleset, 0, 0, 1); }

static inline int shim_landlock_create(uint64_t handled_files, uint64_t scoped) {
    uint64_t attributes[3] = {handled_files, 0, scoped};
    return (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof attributes, 0);
}

static inline int shim_landlock_allow(int ruleset, int beneath, uint64_t access) {
    struct __attribute__((packed)) { uint64_t access; int32_t beneath; } rule = {access, beneath};
    return (int)syscall(SYS_landlock_add_rule, ruleset, 1, &rule, 0);
}

static inline int shim_landlock_restrict(int ruleset) {
    return (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

// Returns 0, -1, or the id of a thread that could not take the filter.
static inline long shim_seccomp_all_threads(const struct sock_filter *program, unsigned short length) {
    struct sock_fprog filter = {length, (struct sock_filter *)program};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &filter);
}

static inline int shim_seccomp_has_filters(void) {
    uint32_t action = SECCOMP_RET_ERRNO;
    return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

// Drops every capability of the calling thread that is not in the mask.
static inline int shim_keep_capabilities(uint32_t mask) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct held[2] = {{0}}, kept[2] = {{0}};
    if (syscall(SYS_capget, &header, held) != 0) return -1;
    kept[0].effective = held[0].effective & mask;
    kept[0].permitted = held[0].permitted & mask;
    return (int)syscall(SYS_capset, &header, kept);
}

static inline int shim_never_had_threads(void) { return __libc_single_threaded; }

#if defined(__x86_64__)
static const uint32_t shim_audit_architecture = AUDIT_ARCH_X86_64;
#elif defined(__aarch64__)
static const uint32_t shim_audit_architecture = AUDIT_ARCH_AARCH64;
#else
#error "pingate's seccomp filter is written for x86-64 and arm64"
#endif
