// Support holds the small types that every other module uses, and knows nothing of proxying.
//
// `Problem` is the error that people read. `FilePath` and `Descriptor` reach files, `Timestamp` is wall-clock
// time, `JSON` is ordered output, and `ByteBuffer` queues bytes on the request path. `Guarded` is the lock for
// state that threads share, and `Watchdog` notices work that is stuck.

import Glibc

/// A place in a file that a person wrote.
package struct SourceLine: Hashable, Sendable, CustomStringConvertible {
    package let file: FilePath
    /// Nil where the file has no lines, or the whole of it is meant.
    package let line: Int?

    package init(file: FilePath, line: Int? = nil) {
        self.file = file
        self.line = line
    }

    package var description: String { line.map { "\(file):\($0)" } ?? file.text }
}

/// Something wrong that a person can mend: what, where, and how.
package struct Problem: Error, Hashable, Sendable, CustomStringConvertible {
    package var message: String
    package var place: SourceLine?
    package var hint: String?

    package init(_ message: String, at place: SourceLine? = nil, hint: String? = nil) {
        self.message = message
        self.place = place
        self.hint = hint
    }

    /// Fills in the place, for code that knows where a value came from when its parser did not.
    package func located(at place: SourceLine) -> Problem {
        Problem(message, at: self.place ?? place, hint: hint)
    }

    package var description: String { place.map { "\($0): \(message)" } ?? message }
}

/// An `errno` value.
package struct SystemError: Error, Hashable, Sendable, CustomStringConvertible {
    package let code: Int32

    package init(_ code: Int32) { self.code = code }

    package static var last: SystemError { SystemError(errno) }

    package var description: String { String(cString: strerror(code)).lowercased() }
}
