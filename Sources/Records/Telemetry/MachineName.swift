import Glibc

/// This machine's host name, which tells one gateway's records from another's. It holds only the
/// characters that RFC 5424 allows, and is `-` if the machine has no name.
package let machineName: String = {
    var bytes = [UInt8](repeating: 0, count: 256)
    gethostname(&bytes, bytes.count - 1)
    let name = bytes.prefix { $0 > 0x20 && $0 < 0x7F }
    return name.isEmpty ? "-" : String(decoding: name, as: UTF8.self)
}()
