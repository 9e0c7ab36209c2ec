import Support
import TestSupport
import Testing

@testable import Keychain

/// A store whose bytes a test can change at will.
final class MemoryStore: KeychainStore {
    let data = Guarded<(head: StoreHead, rows: [RowID: [UInt8]])>(
        (StoreHead(revision: 0, keyring: [], catalog: []), [:]))
    let rowsRead = Guarded(0)

    var rows: [RowID: [UInt8]] {
        get { data.withLock { $0.rows } }
        set { data.withLock { $0.rows = newValue } }
    }

    func revision() -> Int { data.withLock { $0.head.revision } }
    func head() -> StoreHead { data.withLock { $0.head } }

    func row(_ id: RowID) -> [UInt8]? {
        rowsRead.withLock { $0 += 1 }
        return rows[id]
    }

    func contents() -> (head: StoreHead, rows: [RowID: [UInt8]]) {
        let contents = data.withLock { $0 }
        rowsRead.withLock { $0 += contents.rows.count }
        return contents
    }

    func commit(_ head: StoreHead, rows: [RowID: [UInt8]?]) -> Bool {
        data.withLock { data in
            guard data.head.revision == head.revision - 1 else { return false }
            data.head = head
            for (id, body) in rows { data.rows[id] = body }
            return true
        }
    }
}

struct Fixture {
    let store = MemoryStore()
    let secret: UnlockSecret
    let device = Secret(randomCount: 32)
    let keychain: Keychain

    init(under secret: UnlockSecret = .newKey) throws {
        self.secret = secret
        keychain = try Keychain(creatingIn: store, under: secret, deviceSecret: device)
    }

    /// As another process would see it.
    func reopened(with other: UnlockSecret? = nil) throws -> Keychain {
        try Keychain(opening: store, with: other ?? secret, deviceSecret: device)
    }
}

extension UnlockSecret {
    static var newKey: UnlockSecret { UnlockSecret(.keyFile, Secret(randomCount: 32)) }
}

extension Query {
    static func password(_ account: String) -> Query {
        Query(.genericPassword, [.service: "s", .account: account])
    }
}

extension Keychain {
    func add(
        _ account: String, _ value: String, as access: Access = .owner, proof: Secret? = nil,
        _ adjust: (inout Attributes) -> Void = { _ in }
    ) throws {
        var attributes = Attributes(.genericPassword, Query.password(account).fields)
        adjust(&attributes)
        try add(Item(attributes, value: Secret(value.utf8)), for: access, proof: proof)
    }

    func value(_ account: String, as access: Access = .owner, proof: Secret? = nil) throws -> String {
        String(
            decoding: try item(matching: .password(account), for: access, proof: proof).value.exposed,
            as: UTF8.self)
    }
}

/// The status that `body` fails with; nil if it succeeds.
func status(_ body: () throws -> Any) -> KeychainError.Status? {
    do {
        _ = try body()
        return nil
    } catch {
        if !(error is KeychainError) { Issue.record(error) }
        return (error as? KeychainError)?.status
    }
}
