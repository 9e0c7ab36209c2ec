// swift-tools-version: 6.2
import PackageDescription

/// The folders of Sources and Tests, from the top down. A module may import only from its own group and
/// those below it, and must declare each import here. scripts/check-imports holds it to both.
enum Group: String {
    case cli = "CLI"
    case processes = "Processes"
    case monitoring = "Monitoring"
    case traffic = "Traffic"
    case records = "Records"
    case rules = "Rules"
    case keys = "Keys"
    case network = "Network"
    case certificates = "Certificates"
    case base = "Base"
}

// CI sets this. A user's build must not fail because a newer compiler or library deprecates something.
let warnings: [SwiftSetting] =
    Context.environment["PINGATE_STRICT"] == nil ? [] : [.treatAllWarnings(as: .error)]

let settings: [SwiftSetting] =
    warnings + [
        .enableUpcomingFeature("ExistentialAny"),
        .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    ]

func module(
    _ name: String, in group: Group, uses imports: [Target.Dependency], embedding files: [String] = []
) -> Target {
    .target(
        name: name, dependencies: imports, path: "Sources/\(group.rawValue)/\(name)",
        resources: files.map(Resource.embedInCode), swiftSettings: settings)
}

func executable(
    _ name: String, in group: Group, uses imports: [Target.Dependency], embedding files: [String] = []
) -> Target {
    .executableTarget(
        name: name, dependencies: imports, path: "Sources/\(group.rawValue)/\(name)",
        resources: files.map(Resource.embedInCode), swiftSettings: settings)
}

func tests(of name: String, in group: Group, uses imports: [Target.Dependency]) -> Target {
    .testTarget(
        name: "\(name)Tests", dependencies: imports, path: "Tests/\(group.rawValue)/\(name)Tests",
        swiftSettings: settings)
}

func library(_ name: String, pkgConfig: String? = nil) -> Target {
    .systemLibrary(name: name, path: "Sources/Base/System/\(name)", pkgConfig: pkgConfig)
}

let consolePage = [
    "index.html", "console.css", "icon.svg", "console.js", "parts.js", "violations.js", "violation.js",
    "inventory.js", "charts.js", "partners.js",
].map { "Page/\($0)" }

let commandScripts = ["Commands/run/node-preload.js"]

let modules: [Target] = [
    module("Arguments", in: .cli, uses: ["Support"]),
    module(
        "Demo", in: .cli,
        uses: ["Addresses", "COpenSSL", "EventLoop", "HTTP", "PKI", "Support", "TLS", "Trust", "Upstream"]),
    module(
        "Inspection", in: .cli,
        uses: [
            "Addresses", "Confinement", "EventLoop", "HTTP", "Installation", "Journal", "KeyAgent",
            "KeySource",
            "Keychain", "PKI", "PinLifecycle", "Policy", "Support", "Telemetry", "Trust", "Upstream",
        ]),
    executable(
        "pingate", in: .cli,
        uses: [
            "Addresses", "Arguments", "Credentials", "Demo", "EventLoop", "HTTP", "Inspection",
            "Installation", "Journal", "KeyAgent", "KeySource", "Keychain", "PKI", "PinLifecycle", "Policy",
            "Renewal", "Sidecar", "Supervisor", "Support", "TLS", "Telemetry", "Trust", "Upstream",
        ], embedding: commandScripts),

    module("Confinement", in: .processes, uses: ["CConfinement", "CLinux", "Support"]),
    module(
        "Installation", in: .processes,
        uses: [
            "CLinux", "Confinement", "Database", "Journal", "KeyAgent", "KeySource", "Keychain", "PKI",
            "Policy", "Support", "Telemetry", "Trust",
        ]),
    module(
        "Renewal", in: .processes,
        uses: [
            "Addresses", "CLinux", "EventLoop", "HTTP", "KeyAgent", "KeySource", "Keychain", "PKI", "Policy",
            "Support", "Telemetry", "Upstream",
        ]),
    module(
        "Supervisor", in: .processes,
        uses: [
            "Addresses", "CLinux", "Cluster", "Confinement", "Console", "DNS", "Database", "EventLoop",
            "Installation",
            "Journal", "KeyAgent", "KeySource", "Keychain", "PKI", "PinProbing", "Policy", "Proxy", "Renewal",
            "Sinks", "Support", "Telemetry", "Upstream",
        ]),

    module(
        "Console", in: .monitoring,
        uses: [
            "Addresses", "Cluster", "EventLoop", "HTTP", "Journal", "KeySource", "PKI", "PinLifecycle",
            "Policy",
            "Support", "TLS", "Telemetry", "Trust", "Upstream",
        ], embedding: consolePage),
    module(
        "PinProbing", in: .monitoring,
        uses: [
            "Addresses", "EventLoop", "Journal", "PKI", "PinLifecycle", "Policy", "Support", "Telemetry",
            "Upstream",
        ]),
    module(
        "Sinks", in: .monitoring,
        uses: [
            "Addresses", "EventLoop", "HTTP", "Journal", "KeySource", "PKI", "Policy", "Support", "Telemetry",
            "Upstream",
        ]),

    module(
        "Cluster", in: .traffic,
        uses: [
            "Addresses", "EventLoop", "HTTP", "KeySource", "PKI", "Policy", "Support", "Telemetry",
            "Upstream",
        ]),
    module(
        "Credentials", in: .traffic,
        uses: [
            "Addresses", "EventLoop", "HTTP", "Journal", "KeySource", "PKI", "Policy", "Support", "TLS",
            "Telemetry", "Upstream",
        ]),
    module(
        "Proxy", in: .traffic,
        uses: [
            "Addresses", "CLinux", "Cluster", "Credentials", "EventLoop", "HTTP", "Journal", "KeySource",
            "PKI",
            "Policy", "Support", "TLS", "Telemetry", "Upstream",
        ]),
    module(
        "Sidecar", in: .traffic,
        uses: [
            "Addresses", "DNS", "EventLoop", "HTTP", "KeySource", "PKI", "Proxy", "Support", "TLS", "Trust",
            "Upstream",
        ]),
    module(
        "Upstream", in: .traffic,
        uses: [
            "Addresses", "DNS", "EventLoop", "HTTP", "Journal", "KeySource", "PKI", "Policy", "Support",
            "TLS", "Telemetry", "Trust",
        ]),

    module(
        "Journal", in: .records,
        uses: ["Addresses", "COpenSSL", "Database", "EventLoop", "PKI", "Support", "Telemetry"]),
    module("Telemetry", in: .records, uses: ["Addresses", "EventLoop", "Policy", "Support"]),

    module("PinLifecycle", in: .rules, uses: ["Addresses", "CYAML", "PKI", "Policy", "Support", "Trust"]),
    module("Policy", in: .rules, uses: ["Addresses", "CExpat", "CPSL", "CYAML", "PKI", "Support", "Trust"]),

    module("KeyAgent", in: .keys, uses: ["CLinux", "COpenSSL", "KeySource", "Keychain", "PKI", "Support"]),
    module("KeySource", in: .keys, uses: ["EventLoop", "PKI", "Support"]),
    module(
        "Keychain", in: .keys,
        uses: ["Addresses", "COpenSSL", "CP11Kit", "CSodium", "Database", "PKI", "Support"]),

    module("DNS", in: .network, uses: ["Addresses", "CAres", "EventLoop", "Support"]),
    module("EventLoop", in: .network, uses: ["Addresses", "CLinux", "Support"]),
    module("HTTP", in: .network, uses: ["CNgHTTP2", "Support"]),
    module("TLS", in: .network, uses: ["Addresses", "COpenSSL", "EventLoop", "PKI", "Support"]),

    module("PKI", in: .certificates, uses: ["Addresses", "COpenSSL", "Support"]),
    module("Trust", in: .certificates, uses: ["Addresses", "COpenSSL", "PKI", "Support"]),

    module("Addresses", in: .base, uses: ["CIDN2", "Support"]),
    module("Database", in: .base, uses: ["CPostgres", "CSQLite", "Support"]),
    module("Support", in: .base, uses: ["CLinux"]),
]

let libraries: [Target] =
    [
        "CAres", "CConfinement", "CExpat", "CIDN2", "CLinux", "CNgHTTP2", "COpenSSL", "CPSL", "CPostgres",
        "CSQLite", "CSodium", "CYAML",
    ].map { library($0) } + [library("CP11Kit", pkgConfig: "p11-kit-1")]

let unitTests: [Target] = [
    tests(of: "Arguments", in: .cli, uses: ["Arguments", "Support", "TestSupport"]),
    tests(
        of: "Inspection", in: .cli,
        uses: ["Addresses", "HTTP", "Inspection", "PKI", "Policy", "Support", "Telemetry", "TestSupport"]),
    tests(of: "Confinement", in: .processes, uses: ["Confinement", "Support", "TestSupport"]),
    tests(of: "Installation", in: .processes, uses: ["Installation"]),
    tests(
        of: "Supervisor", in: .processes, uses: ["Console", "Policy", "Supervisor", "Support", "TestSupport"]),
    tests(
        of: "Console", in: .monitoring,
        uses: [
            "Addresses", "Console", "EventLoop", "HTTP", "KeySource", "PKI", "Policy", "Support", "Telemetry",
            "TestSupport",
        ]),
    tests(
        of: "Sinks", in: .monitoring,
        uses: ["EventLoop", "Journal", "Sinks", "Support", "Telemetry", "TestSupport"]),
    tests(of: "Cluster", in: .traffic, uses: ["Cluster", "PKI", "Policy", "Support", "TestSupport"]),
    tests(of: "Sidecar", in: .traffic, uses: ["Proxy", "Sidecar", "Support"]),
    tests(
        of: "Credentials", in: .traffic,
        uses: ["Credentials", "EventLoop", "Policy", "Support", "TestSupport"]),
    tests(
        of: "Proxy", in: .traffic,
        uses: [
            "Addresses", "EventLoop", "HTTP", "KeySource", "PKI", "Policy", "Proxy", "Support", "TLS",
            "TestSupport", "Upstream",
        ]),
    tests(
        of: "Upstream", in: .traffic,
        uses: ["Addresses", "EventLoop", "Policy", "Support", "Telemetry", "TestSupport", "Upstream"]),
    tests(
        of: "Journal", in: .records,
        uses: ["Addresses", "CSQLite", "Database", "Journal", "Support", "Telemetry", "TestSupport"]),
    tests(of: "Telemetry", in: .records, uses: ["EventLoop", "Policy", "Telemetry"]),
    tests(
        of: "Policy", in: .rules,
        uses: ["Addresses", "PKI", "PinLifecycle", "Policy", "Support", "TestSupport", "Trust"]),
    tests(
        of: "KeyAgent", in: .keys,
        uses: ["Addresses", "COpenSSL", "KeyAgent", "Keychain", "PKI", "Support", "TestSupport"]),
    tests(of: "KeySource", in: .keys, uses: ["KeySource"]),
    tests(
        of: "Keychain", in: .keys,
        uses: ["Addresses", "Database", "Keychain", "PKI", "Support", "TestSupport"]),
    tests(of: "DNS", in: .network, uses: ["Addresses", "DNS"]),
    tests(of: "EventLoop", in: .network, uses: ["EventLoop", "Support", "TestSupport"]),
    tests(of: "HTTP", in: .network, uses: ["HTTP", "Support", "TestSupport"]),
    tests(of: "TLS", in: .network, uses: ["Addresses", "PKI", "Support", "TLS", "TestSupport"]),
    tests(of: "PKI", in: .certificates, uses: ["Addresses", "PKI", "Support", "TestSupport"]),
    tests(
        of: "Trust", in: .certificates,
        uses: ["Addresses", "COpenSSL", "PKI", "Support", "TestSupport", "Trust"]),
    tests(of: "Addresses", in: .base, uses: ["Addresses", "Support", "TestSupport"]),
    tests(of: "Support", in: .base, uses: ["Support", "TestSupport"]),
]

let otherTests: [Target] = [
    .target(
        name: "TestSupport", dependencies: ["Addresses", "COpenSSL", "PKI", "Support"],
        path: "Tests/TestSupport", swiftSettings: settings),
    .testTarget(
        name: "EndToEndTests", dependencies: ["Addresses", "COpenSSL", "PKI", "Support", "TestSupport"],
        swiftSettings: settings),
]

let package = Package(
    name: "pingate",
    products: [.executable(name: "pingate", targets: ["pingate"])],
    targets: modules + libraries + unitTests + otherTests)

// Only scripts/fuzz builds this, since it links only with libFuzzer.
if Context.environment["PINGATE_FUZZ"] != nil {
    package.targets.append(
        .executableTarget(
            name: "Fuzz",
            dependencies: [
                "Addresses", "COpenSSL", "Cluster", "Credentials", "HTTP", "Inspection", "Installation",
                "KeyAgent", "Keychain", "PKI", "PinLifecycle", "Policy", "Proxy", "Renewal", "Sidecar",
                "Support", "TLS", "Telemetry", "Upstream",
            ],
            path: "Tests/Fuzz", swiftSettings: settings,
            // The default linker prints a page of warnings about ASan's symbols.
            linkerSettings: [.unsafeFlags(["-use-ld=lld"])]))
}
