import CPostgres
import Glibc
import Support

/// One of libpq's connection parameters. In a list, a later one overrides an earlier one.
typealias ConnectionParameter = (keyword: String, value: String)

extension LibPQ {
    /// `PQconnectdbParams`, or `PQconnectStartParams`.
    typealias Connector = (
        UnsafePointer<UnsafePointer<CChar>?>?, UnsafePointer<UnsafePointer<CChar>?>?, Int32
    )
        -> OpaquePointer?

    static func load() throws(Problem) -> LibPQ {
        var library = LibPQ()
        guard shim_load_libpq(&library) else {
            throw Problem(
                "`database` needs libpq, which is not installed", hint: "install the package libpq5")
        }
        return library
    }

    /// The caller must end the connection with `PQfinish`, even if it has failed. `dbname` may be a URL.
    func connection(with parameters: [ConnectionParameter], by connect: Connector) -> OpaquePointer? {
        let keywords = parameters.map { UnsafePointer<CChar>(strdup($0.keyword)) }
        let values = parameters.map { UnsafePointer<CChar>(strdup($0.value)) }
        defer { for text in keywords + values { free(UnsafeMutablePointer(mutating: text)) } }
        return connect(keywords + [nil], values + [nil], 1)
    }

    /// The first line of one of libpq's messages.
    static func reason(in message: UnsafePointer<CChar>?) -> Substring {
        message.map { String(cString: $0) }?.prefix { !$0.isNewline } ?? ""
    }
}
