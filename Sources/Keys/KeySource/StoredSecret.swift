import Support

extension [UInt8] {
    /// A keychain item's value without what `echo` or an editor added to it: a byte order mark, and one
    /// final line ending. Text that is marked as UTF-16 becomes UTF-8. All other bytes stay as they are.
    package init(storedSecret bytes: [UInt8]) {
        let isUTF16 = bytes.starts(with: [0xFF, 0xFE]) || bytes.starts(with: [0xFE, 0xFF])
        let text = isUTF16 ? Array(String(savedText: bytes).utf8) : bytes
        self = Array(text.trimmingPrefix("\u{FEFF}".utf8))
        guard last == UInt8(ascii: "\n") else { return }
        removeLast()
        if last == UInt8(ascii: "\r") { removeLast() }
    }

    /// A stored token is cleaned like any secret, and blanks at either end are no part of it.
    package init(storedToken bytes: [UInt8]) {
        func isBlank(_ byte: UInt8) -> Bool { " \t\r\n".utf8.contains(byte) }
        self = Array([UInt8](storedSecret: bytes).drop(while: isBlank))
        while let last, isBlank(last) { removeLast() }
    }
}
