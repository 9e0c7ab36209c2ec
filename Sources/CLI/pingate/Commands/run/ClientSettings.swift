import Addresses
import Glibc
import PKI
import Support
import Trust

/// The environment that sends a program through the gateway, and the files that it names.
struct ClientSettings {
    private static let proxyVariables = ["HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy"]
    private static let bundleVariables = [
        "SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO",
        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "AWS_CA_BUNDLE", "PIP_CERT",
    ]

    private static let plainLabel = "CERTIFICATE"
    /// What OpenSSL takes from a bundle as certificates.
    private static let certificateLabels: Set = [plainLabel, "X509 CERTIFICATE", "TRUSTED CERTIFICATE"]

    private(set) var variables: [String: String] = [:]
    /// One for each thing in the user's bundles that the program will not get.
    private(set) var warnings: [Problem] = []
    private let folder: FilePath

    init(_ access: ProxyAccess, trusting authorities: [Certificate], keptIn folder: FilePath) throws(Problem)
    {
        self.folder = folder
        for name in Self.proxyVariables { variables[name] = access.url }
        variables["grpc_proxy"] = access.grpcURL
        if !access.exemptions.isEmpty {
            for name in ["NO_PROXY", "no_proxy"] {
                variables[name] = access.exemptions.joined(separator: ",")
            }
        }
        // Otherwise git first tries without the password, which the gateway records as an unknown caller.
        if access.login != nil { variables["GIT_HTTP_PROXY_AUTHMETHOD"] = "basic" }

        // A passthrough host shows its own chain, so each client also keeps the roots that it had.
        let systemRoots = try? SystemRoots.file()
        let authorityBlocks = authorities.map { PEMBlock(label: Self.plainLabel, der: $0.der) }
        let trusted = try authorityBlocks + certificates(in: systemRoots)
        let common = try writeBundle("roots.pem", of: trusted)
        for name in Self.bundleVariables {
            variables[name] = common.text
            // If the user had named a bundle of their own, its roots take the place of the system's.
            guard let own = environmentVariable(name).map({ FilePath($0) }), own != systemRoots, !own.isFolder
            else { continue }
            let blocks = try authorityBlocks + certificates(in: own)
            variables[name] = try writeBundle("\(name).pem", of: blocks).text
        }

        variables["NODE_USE_ENV_PROXY"] = "1"
        append(
            ["--require", try write("proxy.cjs", PackageResources.node_preload_js).text], to: "NODE_OPTIONS")
        let store = try write("roots.jks", JavaTrustStore.bytes(trusting: Self.anchors(among: trusted)))
        append(Self.javaProperties(access, trustStore: store).map { "-D" + $0 }, to: "JAVA_TOOL_OPTIONS")
    }

    /// Java prints these when it starts, so the password is not among them.
    private static func javaProperties(_ access: ProxyAccess, trustStore: FilePath) -> [String] {
        var properties: [String] = []
        for scheme in ["http", "https"] {
            properties.append("\(scheme).proxyHost=\(access.gateway.host.text)")
            properties.append("\(scheme).proxyPort=\(access.gateway.port)")
        }
        let directHosts = access.exemptions.flatMap(javaPatterns).joined(separator: "|")
        properties += [
            "http.nonProxyHosts=\(directHosts)",
            "javax.net.ssl.trustStore=\(trustStore)",
            "javax.net.ssl.trustStoreType=JKS",
            "javax.net.ssl.trustStorePassword=\(JavaTrustStore.password)",
        ]
        // By default Java refuses to send a Basic login with CONNECT.
        if access.login != nil { properties.append("jdk.http.auth.tunneling.disabledSchemes=") }
        return properties
    }

    /// One entry of NO_PROXY, as Java's `http.nonProxyHosts` writes it.
    private static func javaPatterns(for exemption: String) -> [String] {
        if exemption == "*" { return [exemption] }
        let isBareIPv6 = exemption.count(where: { $0 == ":" }) > 1 && !exemption.hasPrefix("[")
        if isBareIPv6 { return ["[\(exemption)]"] }
        let name = String(exemption.drop { $0 == "." || $0 == "*" })
        return [name, "*." + name]
    }

    /// The file's certificates, with any trust settings. Parsing a system's roots would delay every start, so they
    /// are not parsed.
    private mutating func certificates(in file: FilePath?) throws(Problem) -> [PEMBlock] {
        guard let file else { return [] }
        let bytes = try file.read(limit: Certificate.fileSizeLimit)
        let selection = try PEMSelection(labelled: Self.certificateLabels, in: bytes, from: file)
        warnings += selection.others.map(\.passedOver)
        if !bytes.isEmpty, selection.blocks.isEmpty, selection.others.isEmpty {
            warnings.append(
                Problem(
                    "passed over this bundle, which is not PEM", at: SourceLine(file: file),
                    hint: "save its certificates as PEM"))
        }
        return selection.blocks
    }

    /// As DER, for Java, whose store has no trust settings. Only the blocks that may have some are parsed.
    private static func anchors(among blocks: [PEMBlock]) -> [[UInt8]] {
        let plain = blocks.filter { $0.label == plainLabel }.map(\.der)
        let others = blocks.filter { $0.label != plainLabel }.map(\.text).joined()
        let pool = try? CertificatePool(KeyFile(Array(others.utf8), from: ""))
        return plain + (pool?.certificates ?? []).map(\.der)
    }

    private mutating func append(_ options: [String], to name: String) {
        let quoted = options.map { $0.contains { $0.isWhitespace || $0 == "'" } ? "\"\($0)\"" : $0 }
        variables[name] = ([environmentVariable(name)].compactMap { $0 } + quoted).joined(separator: " ")
    }

    private func writeBundle(_ name: String, of blocks: [PEMBlock]) throws(Problem) -> FilePath {
        try write(name, Array(blocks.map(\.text).joined().utf8))
    }

    private func write(_ name: String, _ bytes: [UInt8]) throws(Problem) -> FilePath {
        let file = folder.resolving(name)
        try file.create(bytes)
        chmod(file.text, 0o644)
        return file
    }
}
