import Support

/// One parser under test. Refusing an input is fine; a trap, a leak or a failed precondition is a finding.
struct Harness: Sendable {
    static let all: [Harness] = [
        .heads, .bodies, .headerBlocks, .hello, .socks, .proxyHeader, .postgres, .smtp, .pinFiles,
        .configuration, .agent, .tokens, .requestPaths, .fields, .signing, .loginFilter, .pinEdits,
        .keyFiles, .renewal, .backups, .sealedBackups, .urls,
    ]

    let name: String
    /// Inputs to start from. Each must be accepted, so that none goes stale unnoticed.
    let seeds: [[UInt8]]
    /// Returns whether the input was accepted.
    let accepts: @Sendable (Bytes) -> Bool
}

extension String {
    /// Latin-1, so that a seed can spell any byte.
    var latin1: [UInt8] { unicodeScalars.map { UInt8($0.value) } }
}

func written(by write: (inout ByteBuffer) -> Void) -> [UInt8] {
    var buffer = ByteBuffer()
    write(&buffer)
    return Array(buffer.bytes)
}
