import Addresses
import Arguments
import Glibc
import Installation
import Policy
import Sidecar
import Support
import Telemetry

extension Option {
    fileprivate static let listen = Option(
        "listen", "ADDRESS", "Where the application finds it (default: 127.0.0.1:3128)")
    fileprivate static let gateway = Option("gateway", "HOST:PORT", "The gateway's listener with `tls`")
    fileprivate static let authorityFile = Option(
        "ca", "FILE", "The gateway's CA, read again for each connection")
}

extension Command {
    /// Less than the 30 seconds that Kubernetes allows a pod to stop.
    private static let sidecarDrainTimeout = Duration.seconds(25)

    static let sidecar = Command(
        "sidecar",
        summary: "Be a plain proxy beside an application, and add its token on the way to the gateway",
        options: [.listen, .gateway, .authorityFile, .callerToken, .callerCertificate, .callerKey],
        example: "pingate sidecar --gateway pingate.pingate.svc:3129 --ca ca.pem --token-file token"
    ) { invocation in
        guard let gateway = invocation.value(of: .gateway),
            let authorityFile = invocation.value(of: .authorityFile),
            invocation.has(.callerToken) || invocation.has(.callerCertificate)
        else {
            throw Problem(
                "the sidecar needs --gateway, --ca, and --token-file or --certificate",
                hint: "see `pingate sidecar --help`")
        }
        KeychainSite.guardMemory()
        Descriptor.raiseLimit()
        let endpoint = try Endpoint(parsing: gateway)
        let route = try invocation.route(to: endpoint, trusting: FilePath(authorityFile))
        let address = try SocketAddress(listeningOn: invocation.value(of: .listen) ?? "3128")

        var stopSignals = sigset_t()
        for number in [SIGINT, SIGTERM] { sigaddset(&stopSignals, number) }
        sigprocmask(SIG_BLOCK, &stopSignals, nil)
        let sidecar = try Sidecar(listeningOn: address, to: route) { problem in
            ServerLog.write(.fault, level: .warning, .object(problem.logFields))
        }
        ServerLog.write(.serving, ["listen": [sidecar.address], "gateway": endpoint.description])
        while sigwaitinfo(&stopSignals, nil) < 0 {}
        ServerLog.write(.draining, ["timeout": sidecarDrainTimeout.withUnit])
        sidecar.drain(within: sidecarDrainTimeout)
        ServerLog.write(.stopped)
        ServerLog.flush()
        // `exit` would tear OpenSSL down under the sidecar's thread.
        _exit(0)
    }
}
