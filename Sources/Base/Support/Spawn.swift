import Glibc

/// Runs this executable again, through /proc: an upgrade may have put another version at its path.
package func spawnSelf(
    _ arguments: [String], descriptors: [Int32], adding variables: [String] = [],
    withholding names: [String] = []
) throws(SystemError) -> pid_t {
    try spawn(
        "/proc/self/exe", as: ["pingate"] + arguments, descriptors: descriptors, adding: variables,
        withholding: names)
}

/// Runs a program with `descriptors` as its 0, 1, 2 and so on, and no signal blocked. One that `isDetached`
/// leads a process group of its own, and does not inherit this process's ignoring of SIGPIPE.
package func spawn(
    _ program: String, as command: [String], descriptors: [Int32], adding variables: [String] = [],
    withholding names: [String] = [], isDetached: Bool = false
)
    throws(SystemError) -> pid_t
{
    var actions = posix_spawn_file_actions_t()
    var attributes = posix_spawnattr_t()
    var noSignals = sigset_t()
    posix_spawn_file_actions_init(&actions)
    posix_spawnattr_init(&attributes)
    defer { posix_spawn_file_actions_destroy(&actions) }
    for (number, descriptor) in zip(Int32(0)..., descriptors) {
        posix_spawn_file_actions_adddup2(&actions, descriptor, number)
    }
    posix_spawnattr_setsigmask(&attributes, &noSignals)
    var brokenPipe = sigset_t()
    sigaddset(&brokenPipe, SIGPIPE)
    posix_spawnattr_setsigdefault(&attributes, &brokenPipe)
    let detaching = isDetached ? POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF : 0
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK | detaching))
    let words = command.map { (word: String) in strdup(word) }
    let added = variables.map { (text: String) in strdup(text) }
    defer { for word in words + added { free(word) } }
    let inherited = sequence(first: environ) { $0 + 1 }.lazy.map(\.pointee).prefix { $0 != nil }
    let passedOn = Array(inherited).filter { assignment in
        !names.contains { name in assignment.map { strncmp($0, name + "=", name.utf8.count + 1) } == 0 }
    }
    var id: pid_t = 0
    let failure = posix_spawnp(
        &id, program, &actions, &attributes, words + [nil], added + passedOn + [nil])
    guard failure == 0 else { throw SystemError(failure) }
    return id
}
