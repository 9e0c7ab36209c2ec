import Addresses
import Arguments
import Glibc
import Installation
import KeyAgent
import KeySource
import Keychain
import PKI
import Policy
import Support

extension Command {
    static let runProgram = Command(
        "run", summary: "Run a program so that it goes through the gateway and trusts its CA",
        operands: ["COMMAND", "[ARGUMENT…]"], options: [.caller, .callerPassword, .gateway, .authorityFile],
        example: "pingate run -- curl https://api.bank.example/balance"
    ) { invocation in
        let access = ProxyAccess(gateway: try invocation.gateway(), login: try invocation.login())
        try access.requireListening()
        let authorities = try invocation.authorities()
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
        "proxy", "HOST:PORT", "The gateway (default: the configuration's proxy listener)")
    fileprivate static let authorityFile = Option(
        "ca", "FILE", "The gateway's CA (default: ca.pem beside the configuration)")
}

extension Invocation {
    fileprivate func gateway() throws(Problem) -> Endpoint {
        if let written = value(of: .gateway) {
            let url = written.contains("://") ? written : "http://" + written
            // Parsing the authority by itself refuses one without a port.
            return try Endpoint(parsing: AbsoluteURL.Origin(of: url, schemes: [.http]).authority)
        }
        // Java and gRPC cannot speak TLS to a proxy.
        let usable = try Configuration.listeners(configFile).filter {
            $0.kind == .proxy && $0.tls == nil && $0.address.port != 0
        }
        let preferred = usable.first(where: \.balancers.isEmpty) ?? usable.first
        guard let address = preferred?.address else {
            throw Problem(
                "there is no `proxy` listener with a fixed port and without `tls`",
                at: SourceLine(file: configFile),
                hint: "add `- proxy: 127.0.0.1:3128` under `listen`, or give --proxy HOST:PORT")
        }
        let loopback = address.ip.isV4 ? "127.0.0.1" : "[::1]"
        return try Endpoint(
            parsing: address.ip.isUnspecified ? "\(loopback):\(address.port)" : address.description)
    }

    fileprivate func authorities() throws(Problem) -> [Certificate] {
        do {
            let contents = try KeyFile(reading: file(.authorityFile) ?? configFile.folder.resolving("ca.pem"))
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
        guard let item = caller.password else {
            throw Problem(
                "the caller \(name.quoted) has no `password`", at: caller.place,
                hint: "leave out --caller: the gateway recognises it without one")
        }
        do throws(Problem) {
            return [UInt8](storedSecret: try openIdentitySource(for: configFile).secret(named: item))
        } catch {
            throw Problem(
                "cannot read the password of \(name.quoted): \(error)",
                hint: "store it with `pingate keychain set \(item)`, or give --password-file FILE")
        }
    }
}
