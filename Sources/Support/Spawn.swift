import Glibc

/// Runs this executable again, with `descriptors` as its 0, 1, 2 and so on, and no signal blocked.
package func spawnSelf(_ arguments: [String], descriptors: [Int32]) throws(SystemError) -> pid_t {
    var (actions, attributes, noSignals) = (posix_spawn_file_actions_t(), posix_spawnattr_t(), sigset_t())
    posix_spawn_file_actions_init(&actions)
    posix_spawnattr_init(&attributes)
    defer { posix_spawn_file_actions_destroy(&actions) }
    for (number, descriptor) in zip(Int32(0)..., descriptors) {
        posix_spawn_file_actions_adddup2(&actions, descriptor, number)
    }
    posix_spawnattr_setsigmask(&attributes, &noSignals)
    posix_spawnattr_setflags(&attributes, Int16(POSIX_SPAWN_SETSIGMASK))
    let words = (["pingate"] + arguments).map { (word: String) in strdup(word) }
    defer { for word in words { free(word) } }
    var id: pid_t = 0
    // Not by its path, where an upgrade may have put another version.
    let failure = posix_spawn(&id, "/proc/self/exe", &actions, &attributes, words + [nil], environ)
    guard failure == 0 else { throw SystemError(failure) }
    return id
}
