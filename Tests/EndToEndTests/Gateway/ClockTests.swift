import Support
import TestSupport
import Testing

@Suite struct ClockTests {
    /// Sets the wall clock forward by the number of days in a file, which is read through shared memory
    /// because the sandbox lets the proxy open no such file.
    private static let shiftedClock = """
        #include <fcntl.h>
        #include <sys/mman.h>
        #include <sys/syscall.h>
        #include <time.h>
        #include <unistd.h>
        static const volatile char *days;
        __attribute__((constructor)) static void map(void) {
            days = mmap(NULL, 1, PROT_READ, MAP_SHARED, open("days", O_RDONLY | O_CLOEXEC), 0);
        }
        int clock_gettime(clockid_t clock, struct timespec *time) {
            long result = syscall(SYS_clock_gettime, clock, time);
            if (clock == CLOCK_REALTIME && days && days != MAP_FAILED) time->tv_sec += (*days - '0') * 86400;
            return result;
        }
        """

    @Test func aCertificateMintedUnderAWrongClockGoesWhenItIsPutRight() async throws {
        try await Lab.run { lab in
            try lab.scratch.write("clock.c", Self.shiftedClock)
            try lab.scratch.shell("clang -shared -fPIC -o clock.so clock.c && printf 3 >days")
            let gateway = try lab.gateway(
                environment: ["LD_PRELOAD": lab.scratch["clock.so"].text],
                "hosts: {a.test: {connect_to: \(lab.origin().address)}}")
            #expect(try gateway.curl("https://a.test/").errors.contains("not yet valid"))
            try lab.scratch.shell("printf 0 | dd of=days conv=notrunc")
            #expect(try gateway.curl("https://a.test/").output == "ok")
        }
    }
}
