// swift-tools-version: 6.2
import PackageDescription

// CI sets this. A user's build must not fail because a newer compiler or library deprecates something.
let warnings: [SwiftSetting] =
    Context.environment["PINGATE_STRICT"] == nil ? [] : [.treatAllWarnings(as: .error)]

let strict: [SwiftSetting] =
    warnings + [
        .enableUpcomingFeature("ExistentialAny"),
        .enableUpcomingFeature("NonisolatedNonsendingByDefault"),
    ]

func module(_ name: String, uses dependencies: [Target.Dependency] = []) -> Target {
    .target(name: name, dependencies: dependencies, swiftSettings: strict)
}

func tests(of name: String) -> Target {
    .testTarget(
        name: "\(name)Tests", dependencies: [.target(name: name), "TestSupport"], swiftSettings: strict)
}

func library(_ name: String) -> Target {
    .systemLibrary(name: name, path: "Sources/System/\(name)")
}

let consolePage: [Resource] = [
    "index.html", "console.css", "icon.svg", "console.js", "parts.js", "violations.js", "violation.js",
    "inventory.js",
].map { .embedInCode("Page/\($0)") }

let package = Package(
    name: "pingate",
    products: [.executable(name: "pingate", targets: ["pingate"])],
    targets: [
        .executableTarget(
            name: "pingate",
            dependencies: ["Arguments", "Supervisor", "Proxy", "KeyAgent"],
            swiftSettings: strict),
        module("Supervisor", uses: ["Sinks", "Console", "Proxy", "KeyAgent", "Confinement"]),
        .target(
            name: "Console", dependencies: ["Upstream"], resources: consolePage, swiftSettings: strict),
        module("Proxy", uses: ["Credentials", "Upstream"]),
        module("Credentials", uses: ["Upstream"]),
        module("Sinks", uses: ["Upstream"]),
        module("Upstream", uses: ["Journal", "Policy", "Trust", "TLS", "HTTP", "DNS"]),
        module("KeyAgent", uses: ["Keychain"]),
        module("Journal", uses: ["Database", "PKI", "EventLoop"]),
        module("Keychain", uses: ["Database", "PKI", "CSodium", "CP11Kit"]),
        module("Policy", uses: ["Trust", "CYAML", "CExpat", "CPSL"]),
        module("Trust", uses: ["PKI"]),
        module("TLS", uses: ["PKI", "EventLoop"]),
        module("HTTP", uses: ["Addresses", "CNgHTTP2"]),
        module("DNS", uses: ["EventLoop", "CAres"]),
        module("PKI", uses: ["Addresses", "COpenSSL"]),
        module("EventLoop", uses: ["Addresses"]),
        module("Database", uses: ["Support", "CSQLite", "CPostgres"]),
        module("Confinement", uses: ["Support", "CConfinement"]),
        module("Arguments", uses: ["Support"]),
        module("Addresses", uses: ["Support", "CIDN2"]),
        module("Support", uses: ["CLinux"]),

        .target(
            name: "TestSupport", dependencies: ["PKI"], path: "Tests/TestSupport", swiftSettings: strict),
        .systemLibrary(name: "CP11Kit", path: "Sources/System/CP11Kit", pkgConfig: "p11-kit-1"),
        .testTarget(name: "EndToEndTests", dependencies: ["TestSupport"], swiftSettings: strict),
    ]
        + [
            "Support", "Addresses", "Arguments", "PKI", "HTTP", "Trust", "Policy", "Keychain", "KeyAgent",
            "Journal", "Confinement", "Credentials", "Sinks", "Console", "Proxy", "EventLoop", "DNS",
            "Upstream",
        ]
        .map(tests(of:))
        + [
            "CAres", "CConfinement", "CExpat", "CIDN2", "CLinux", "CNgHTTP2", "COpenSSL", "CPSL", "CSQLite",
            "CPostgres", "CSodium", "CYAML",
        ]
        .map(library)
)

// Only scripts/fuzz builds this, since it links only with libFuzzer.
if Context.environment["PINGATE_FUZZ"] != nil {
    package.targets.append(
        .executableTarget(
            name: "Fuzz", dependencies: ["Proxy", "KeyAgent"], path: "Tests/Fuzz", swiftSettings: strict,
            // The default linker prints a page of warnings about ASan's symbols.
            linkerSettings: [.unsafeFlags(["-use-ld=lld"])]))
}
