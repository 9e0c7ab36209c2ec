import Addresses
import EventLoop
import HTTP
import KeySource
import PKI
import Policy
import Support
import TLS
import TestSupport
import Upstream

@testable import Proxy

/// A worker, a cleartext origin for `a.test` and their callers, all on one loop in this process.
final class InProcessProxy {
    private struct NoKeys: IdentitySource {
        func identity(named name: String) throws(Problem) -> Identity {
            throw Problem("there is no keychain")
        }
        func authority() throws(Problem) -> Identity { throw Problem("there is no keychain") }
        func secret(named name: String) throws(Problem) -> [UInt8] { throw Problem("there is no keychain") }
        func revision() -> Int { 0 }
    }

    let loop: EventLoop
    let worker: Worker
    private let listeners: [Socket]
    private var acceptor: Acceptor?
    private var accepted: [Channel] = []

    init(steps: [any RequestStep] = []) throws {
        loop = try EventLoop()
        listeners = try (0..<2).map { _ in try Socket(listeningOn: SocketAddress(ip: .loopback, port: 0)) }
        let scratch = try Scratch()
        let rule =
            "{connect_to: \"127.0.0.1:\(listeners[1].localAddress?.port ?? 0)\", transport: {cleartext: true}}"
        let configuration = try Configuration.load(scratch.write("pingate.yaml", "hosts: {a.test: \(rule)}"))
        let services = Upstream.Services(identities: NoKeys(), journal: nil, ownListeners: [])
        worker = try Worker(
            Upstream(on: loop, configuration: configuration, services: services),
            listeners: [BoundListener(configuration.listeners[0], on: listeners[0])],
            issuer: LeafIssuer(identities: NoKeys()), quotas: Quotas(), recipe: { _, _ in steps })
        acceptor = try Channel.accept(from: listeners[1], on: loop) { [self] in accepted.append($0) }
    }

    /// Runs the loop for as long as `body` takes.
    func run(_ body: @escaping () async throws -> Void) throws {
        var failure: (any Error)?
        loop.run { do { try await body() } catch { failure = error } }
        worker.stopAccepting()
        acceptor?.stop()
        for listener in listeners { listener.close() }
        if let failure { throw failure }
    }

    var originConnections: Int { accepted.count }

    /// A new caller's connection, on which `text` has been sent.
    func call(_ text: String) async throws -> Channel {
        let addresses = [listeners[0].localAddress].compactMap(\.self)
        let channel = try Channel(await loop.dial(addresses, timeout: .seconds(30)).socket, on: loop)
        channel.write(Array(text.utf8))
        return channel
    }

    /// The origin's end of the first connection that the proxy makes to it.
    func origin() async throws -> Channel {
        try await wait(for: "a connection to the origin") { !self.accepted.isEmpty }
        return accepted[0]
    }

    func wait(for what: String, _ holds: () -> Bool) async throws {
        let deadline = loop.now + .seconds(30)
        while !holds() {
            guard loop.now < deadline else { throw Problem("gave up waiting for \(what)") }
            await loop.sleep(.milliseconds(5))
        }
    }
}

extension Channel {
    /// Takes the input, once it ends in `ending`.
    func text(endingIn ending: String) async throws -> String {
        deadline = loop.now + .seconds(30)
        try await wait { self.input.bytes.suffix(ending.utf8.count).elementsEqual(ending.utf8) }
        defer { discardInput(input.count) }
        return String(decoding: input.bytes, as: UTF8.self)
    }
}
