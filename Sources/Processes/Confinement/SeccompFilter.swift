import CConfinement
import Glibc
import Support

/// A list of rules about system calls, of which the first that matches decides. A call that matches no rule
/// fails with ENOSYS, as if the kernel lacked it, and libraries know how to fall back from that.
struct SeccompFilter {
    /// The condition that an argument's low 32 bits, masked, equal `value`. The kernel ignores the high
    /// bits of the arguments that these rules test.
    struct Argument {
        let index: UInt32
        var mask = UInt32.max
        let value: Int32
    }

    /// Where the fields of the kernel's `struct seccomp_data` are.
    private enum Offset {
        static let call: UInt32 = 0
        static let architecture: UInt32 = 4

        static func argument(_ index: UInt32) -> UInt32 { 16 + 8 * index }
    }

    private var program: [sock_filter]

    /// Begins by killing a process that calls in another architecture, where the numbers mean other calls.
    init() {
        program = [
            Self.load(offset: Offset.architecture),
            Self.jump(ifEqual: shim_audit_architecture, by: 1, else: 0),
            Self.answer(SECCOMP_RET_KILL_PROCESS),
        ]
    }

    mutating func allow(_ call: Int32, where arguments: Argument...) {
        add(call, arguments, SECCOMP_RET_ALLOW)
    }

    mutating func deny(_ call: Int32, where arguments: Argument...) {
        add(call, arguments, SECCOMP_RET_ERRNO | UInt32(EPERM))
    }

    /// Applies the filter to every thread of the process.
    func install() throws(Problem) {
        let whole = program + [Self.answer(SECCOMP_RET_ERRNO | UInt32(ENOSYS))]
        let status = shim_seccomp_all_threads(whole, UInt16(whole.count))
        guard status <= 0 else { throw Problem("thread \(status) already has another seccomp filter") }
        try require(Int32(status), "seccomp")
    }

    /// Builds the rule backwards, so that each test knows how far to jump to reach the next rule.
    private mutating func add(_ call: Int32, _ arguments: [Argument], _ action: UInt32) {
        var rule = [Self.answer(action)]
        for argument in arguments {
            let masking = sock_filter(code: UInt16(BPF_ALU | BPF_AND | BPF_K), jt: 0, jf: 0, k: argument.mask)
            let test = Self.jump(ifEqual: UInt32(bitPattern: argument.value), by: 0, else: rule.count)
            rule = [Self.load(offset: Offset.argument(argument.index)), masking, test] + rule
        }
        let callTest = Self.jump(ifEqual: UInt32(call), by: 0, else: rule.count)
        program += [Self.load(offset: Offset.call), callTest] + rule
    }

    private static func load(offset: UInt32) -> sock_filter {
        sock_filter(code: UInt16(BPF_LD | BPF_W | BPF_ABS), jt: 0, jf: 0, k: offset)
    }

    private static func jump(ifEqual value: UInt32, by equal: Int, else other: Int) -> sock_filter {
        sock_filter(code: UInt16(BPF_JMP | BPF_JEQ | BPF_K), jt: UInt8(equal), jf: UInt8(other), k: value)
    }

    private static func answer(_ action: UInt32) -> sock_filter {
        sock_filter(code: UInt16(BPF_RET | BPF_K), jt: 0, jf: 0, k: action)
    }
}
