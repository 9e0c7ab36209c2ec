// Console serves the admin address: health checks, Prometheus metrics, a JSON API and the web page.
// `AdminListener` routes each request once `AccessCheck` has let it in. `StatusReport` is the gateway's
// state at one moment, read from `GatewayStatus` and the key agent, and `Metrics` prints it. `API` reads
// the journal, `PartnerMonitor` follows each partner's traffic, and `Page` holds the page's files. Nothing
// here changes the gateway.

import Addresses
import EventLoop
import HTTP
import Journal
import KeySource
import PKI
import Policy
import Support
import TLS
import Upstream

/// Answers health checks, scrapes and the console, one request a connection. It changes nothing.
package final class AdminListener {
    private static let limits = MessageLimits(headBytes: 16384, fieldCount: 100)
    private static let requestTimeout = Duration.seconds(10)
    private static let connectionLimit = 256

    private let status: GatewayStatus
    private let address: SocketAddress?
    private let keychain: KeychainMonitor
    private let pins: SharedFetch<(hosts: [HostSurvey], expiries: [Expiry])>
    private let authorities: SharedFetch<String?>
    private let partners: PartnerMonitor
    private let api: API
    private var connections = 0

    package static func start(
        _ listener: Socket, on loop: EventLoop, status: GatewayStatus, keys: any IdentitySource,
        journal: JournalLocation
    ) throws(SystemError) -> Acceptor {
        let admin = AdminListener(
            at: listener.localAddress, on: loop, status: status, keys: keys,
            journal: SharedJournal(at: journal))
        return try Channel.accept(from: listener, on: loop) { await admin.serve($0) }
    }

    private init(
        at address: SocketAddress?, on loop: EventLoop, status: GatewayStatus, keys: any IdentitySource,
        journal: SharedJournal
    ) {
        self.address = address
        self.status = status
        keychain = KeychainMonitor(on: loop, status: status, keys: keys)
        authorities = SharedFetch(on: loop) { _ in try? keys.authorityBundle() }
        partners = PartnerMonitor(on: loop, status: status)
        pins = SharedFetch(on: loop) { _ in
            let configuration = status.current.configuration
            let hosts = try? journal.use { store throws(Problem) in
                try HostSurvey.pinned(under: configuration, in: store)
            }
            return (hosts ?? [], Expiry.ofPins(in: configuration, seenAt: hosts ?? []))
        }
        api = API(journal: journal)
    }

    private func serve(_ channel: Channel) async {
        guard connections < Self.connectionLimit else { return channel.close() }
        connections += 1
        defer { connections -= 1 }
        channel.deadline = channel.loop.now + Self.requestTimeout
        var response: LocalResponse
        var method: RequestHead.Method?
        do {
            guard let request = try await channel.requestHead(limits: Self.limits) else {
                return channel.close()
            }
            method = request.method
            response = await respond(to: request)
        } catch {
            response = LocalResponse(status: error.status, reason: "Bad Request", body: error.reason + "\n")
        }
        response.fields += Page.protections
        response.write(to: &channel.output, answering: method)
        channel.finish(timeout: Self.requestTimeout)
    }

    private func respond(to request: RequestHead) async -> LocalResponse {
        let path = request.path
        guard ["GET", "HEAD"].contains(request.methodName) else {
            var refusal = LocalResponse(
                status: 405, reason: "Method Not Allowed", body: "The console is read-only.\n")
            refusal.fields = [("Allow", "GET, HEAD")]
            return refusal
        }
        if path == "/healthz" { return LocalResponse(status: 200, reason: "OK", body: "ok\n") }
        if path == "/readyz" { return await keychain.report(checking: .someIdentities).readiness.response }
        if path == "/ca.pem" { return await authorityBundle() }
        let access = AccessCheck(
            listening: address, settings: status.current.configuration.monitoring.console)
        if let refusal = await access.refusal(of: request, token: { await keychain.consoleToken() }) {
            return refusal
        }

        switch path {
        case "/metrics":
            let metrics = await Metrics(fullReport(), pins: pinExpiries())
            var response = LocalResponse(status: 200, reason: "OK", body: metrics.text)
            response.contentType = "text/plain; version=0.0.4; charset=utf-8"
            return response
        case API.root + "status": return LocalResponse(json: await fullReport().json)
        case API.root + "expiries":
            let all = await fullReport().keyExpiries + pinExpiries()
            let soonest = Array(all.sorted { $0.time < $1.time }.prefix(API.rowLimit))
            return LocalResponse(json: ["total": all.count, "expiries": soonest])
        case API.root + "partners":
            let pins = await pins.read().latest
            let expiries = await fullReport().keyExpiries + (pins?.expiries ?? [])
            return await partners.respond(to: request, pinnedHosts: pins?.hosts ?? [], expiries: expiries)
        case _ where path.hasPrefix(API.root):
            return await api.respond(to: request, under: status.current.configuration)
        default:
            return Page.asset(at: path)
                ?? LocalResponse(
                    status: 404, reason: "Not Found", body: "Try /, /metrics, /ca.pem, /healthz or /readyz.\n"
                )
        }
    }

    /// It needs no token: callers fetch it before they have anything else, and it holds no secret.
    private func authorityBundle() async -> LocalResponse {
        guard case (let bundle??, isFresh: true) = await authorities.read() else {
            return LocalResponse(
                status: 503, reason: "Service Unavailable", body: "The key agent does not give the CA.\n")
        }
        var response = LocalResponse(status: 200, reason: "OK", body: bundle)
        response.contentType = "application/x-pem-file"
        return response
    }

    private func fullReport() async -> StatusReport { await keychain.report(checking: .allIdentities) }

    private func pinExpiries() async -> [Expiry] { await pins.read().latest?.expiries ?? [] }
}
