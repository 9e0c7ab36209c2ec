import CConfinement
import Glibc
import Support

/// A list of rules about system calls, of which the first that fits decides. A call that none fits fails
/// as if the kernel lacked it, which libraries know how to fall back from.
struct SeccompFilter {
    /// That the low 32 bits of an argument, masked, have a value. The kernel reads no more of these.
    struct Argument {
        let index: UInt32
        var mask = UInt32.max
        let value: Int32
    }

    private var program: [sock_filter]

    init() {
        program = [
            Self.load(offset: 4), Self.jump(ifEqual: shim_audit_architecture, by: 1, else: 0),
            Self.answer(SECCOMP_RET_KILL_PROCESS),
        ]
    }

    mutating func allow(_ call: Int32, where arguments: Argument...) {
        add(call, arguments, SECCOMP_RET_ALLOW)
    }

    mutating func deny(_ call: Int32, where arguments: Argument...) {
        add(call, arguments, SECCOMP_RET_ERRNO | UInt32(EPERM))
    }

    /// Binds every thread of the process.
    func install() throws(Problem) {
        let whole = program + [Self.answer(SECCOMP_RET_ERRNO | UInt32(ENOSYS))]
        let status = shim_seccomp_all_threads(whole, UInt16(whole.count))
        guard status <= 0 else { throw Problem("thread \(status) already has another seccomp filter") }
        try require(Int32(status), "seccomp")
    }

    /// Built from its end, so that each test knows how far it is to the next rule.
    private mutating func add(_ call: Int32, _ arguments: [Argument], _ action: UInt32) {
        var rule = [Self.answer(action)]
        for argument in arguments {
            let masking = sock_filter(code: UInt16(BPF_ALU | BPF_AND | BPF_K), jt: 0, jf: 0, k: argument.mask)
            let test = Self.jump(ifEqual: UInt32(bitPattern: argument.value), by: 0, else: rule.count)
            rule = [Self.load(offset: 16 + 8 * argument.index), masking, test] + rule
        }
        program += [Self.load(offset: 0), Self.jump(ifEqual: UInt32(call), by: 0, else: rule.count)] + rule
    }

    /// From `struct seccomp_data`: the call's number, the architecture, an address, then the arguments.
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
