import Glibc
import Support

extension Timestamp {
    /// RFC 9110, section 5.6.7.
    var httpDate: String { formatted("%a, %d %b %Y %H:%M:%S GMT") }

    /// In UTC, by a format of `strftime`. The process never leaves the C locale.
    func formatted(_ format: String) -> String {
        var time = seconds
        var fields = tm()
        gmtime_r(&time, &fields)
        var text = [CChar](repeating: 0, count: 64)
        let count = strftime(&text, 64, format, &fields)
        return String(decoding: text.prefix(count).map(UInt8.init(truncatingIfNeeded:)), as: UTF8.self)
    }
}
