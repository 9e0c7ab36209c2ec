import Addresses
import Arguments
import Glibc
import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Sidecar
import Support

extension Command {
    static let runProgram = Command(
        "run", summary: "Run a program so that it goes through the gateway and trusts its CA",
        operands: ["COMMAND", "[ARGUMENT…]"],
        options: [
            .caller, .callerPassword, .callerCertificate, .callerKey, .callerToken, .gateway, .authorityFile,
        ],
        example: "pingate run -- curl https://api.bank.example/balance"
    ) { invocation in
        let gateway = try invocation.gateway()
        var access = ProxyAccess(gateway: gateway.endpoint, login: try invocation.login())
        try access.requireListening()
        let authorities = try invocation.authorities()
        if gateway.usesTLS { access = try invocation.startSidecar(for: access) }
        if access.exemptions.contains("*") {
            Terminal.warning("NO_PROXY is *, so nothing will go through the gateway", hint: "unset it")
        }
        // The runner blocks signals from here on, so that none can end this process before the folder is removed.
        let runner = ProgramRunner()
        // The files hold no secret, and the program may change its user before it reads them.
        let folder = try TemporaryFolder(prefix: "pingate-run", permissions: 0o755)
        let ending: ProgramRunner.Ending
        do {
            defer { folder.remove() }
            let settings = try ClientSettings(access, trusting: authorities, keptIn: folder.path)
            for warning in settings.warnings.distinct { Terminal.warning(warning) }
            for (name, value) in settings.variables { setenv(name, value, 1) }
            ending = runner.run(invocation.operands)
        }
        ending.imitate()
    }
}

extension Option {
    fileprivate static let caller = Option("caller", "NAME", "Log in to the gateway as this caller")
    fileprivate static let callerPassword = Option(
        "password-file", "FILE", "The caller's password (default: its item in the keychain)")
    fileprivate static let gateway = Option(
        "proxy", "HOST:PORT",
        "The gateway, after https:// if it has `tls` (default: the configuration's proxy listener)")
    fileprivate static let authorityFile = Option(
        "ca", "FILE", "The gateway's CA (default: ca.pem beside the configuration)")
}

extension Invocation {
    private var trustFile: FilePath { file(.authorityFile) ?? configFile.folder.resolving("ca.pem") }

    fileprivate func gateway() throws(Problem) -> (endpoint: Endpoint, usesTLS: Bool) {
        let needsTLS = has(.callerCertificate) || has(.callerKey) || has(.callerToken)
        if let written = value(of: .gateway) {
            let url = written.contains("://") ? written : (needsTLS ? "https://" : "http://") + written
            let origin = try AbsoluteURL.Origin(of: url, schemes: needsTLS ? [.https] : [.http, .https])
            // Parsing the authority by itself refuses one without a port.
            return (try Endpoint(parsing: origin.authority), origin.scheme == .https)
        }
        let usable = try Configuration.listeners(configFile).filter { listener in
            listener.kind == .proxy && listener.address.port != 0 && (!needsTLS || listener.tls != nil)
                && (!has(.callerCertificate) || listener.tls?.clientAnchors.isEmpty == false)
        }
        let ranked = usable.filter { $0.tls == nil } + usable
        guard let listener = ranked.first(where: \.balancers.isEmpty) ?? ranked.first else {
            let tls = has(.callerCertificate) ? " and `tls.client_anchors`" : needsTLS ? " and `tls`" : ""
            throw Problem(
                "there is no `proxy` listener with a fixed port\(tls)", at: SourceLine(file: configFile),
                hint: "add one under `listen`, like `- proxy: 127.0.0.1:3128`, or give --proxy HOST:PORT")
        }
        let address = listener.address
        let loopback = address.ip.isV4 ? "127.0.0.1" : "[::1]"
        let text = address.ip.isUnspecified ? "\(loopback):\(address.port)" : address.description
        return (try Endpoint(parsing: text), listener.tls != nil)
    }

    /// Few programs can speak TLS to a proxy, and fewer can show it a certificate, so this process does both for
    /// them. A password that only the program is told keeps the machine's other users off that port.
    fileprivate func startSidecar(for access: ProxyAccess) throws(Problem) -> ProxyAccess {
        guard access.login == nil || !has(.callerToken) else {
            throw Problem("a request cannot carry both a password and a token", hint: "leave out --caller")
        }
        KeychainSite.guardMemory()
        var route = try route(to: access.gateway, trusting: trustFile)
        if let login = access.login { route.login = .password(login.password, user: login.user) }
        try Sidecar.check(route)
        let own = ProxyAccess.Login(user: "run", password: Array(Secret(randomCount: 16).exposed.hex.utf8))
        let sidecar = try Sidecar(
            listeningOn: SocketAddress(ip: .loopback, port: 0), to: route,
            requiring: .password(own.password, user: own.user)
        ) { Terminal.warning($0) }
        return ProxyAccess(gateway: try Endpoint(parsing: sidecar.address.description), login: own)
    }

    fileprivate func authorities() throws(Problem) -> [Certificate] {
        do {
            let contents = try KeyFile(reading: trustFile)
            let certificates = try contents.certificates()
            for entry in contents.entriesBesidesCertificates { Terminal.warning(entry.passedOver) }
            return certificates
        } catch {
            throw Problem(
                error.message, at: error.place,
                hint: "give --ca a file with what `pingate ca` prints on the gateway's machine")
        }
    }

    fileprivate func login() throws -> ProxyAccess.Login? {
        guard let name = value(of: .caller) else {
            guard has(.callerPassword) else { return nil }
            throw Problem("--password-file needs --caller", hint: "add --caller NAME")
        }
        let given = try file(.callerPassword).map { try Secret.contents(of: $0).asSavedLine.exposed }
        let password = try given ?? storedPassword(of: name)
        // curl ignores a proxy whose URL holds such a password, and connects directly.
        guard !password.contains(where: { $0 < 0x20 }) else {
            throw Problem(
                "the password of \(name.quoted) has a control character, or more than one line",
                hint: "store it again as one line of text")
        }
        return ProxyAccess.Login(user: name, password: password)
    }

    private func storedPassword(of name: String) throws -> [UInt8] {
        KeychainSite.guardMemory()
        let callers = try Configuration.load(configFile).callers
        guard let caller = callers[CallerName(name)] else {
            let guess = name.nearest(among: callers.all.map(\.name.text))
            throw Problem(
                "no caller is named \(name.quoted)", at: SourceLine(file: configFile),
                hint: guess.map { "did you mean \($0.quoted)?" } ?? "define it under `callers`")
        }
        guard let item = caller.passwords.last else {
            throw Problem(
                "the caller \(name.quoted) has no `password`", at: caller.place,
                hint: "leave out --caller: the gateway recognises it without one")
        }
        do throws(Problem) {
            let keychain = try openIdentitySource(for: configFile)
            // During a rotation, any one of the items may be missing.
            for name in caller.passwords.dropLast() {
                if let stored = try? keychain.secret(named: name) { return [UInt8](storedSecret: stored) }
            }
            return [UInt8](storedSecret: try keychain.secret(named: item))
        } catch {
            throw Problem(
                "cannot read the password of \(name.quoted): \(error)",
                hint: "store it with `pingate keychain set \(item)`, or give --password-file FILE")
        }
    }
}
