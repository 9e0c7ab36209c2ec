import Foundation
import Support
import TestSupport
import Testing

struct ComposeTests {
    private struct ComposeFile: Decodable {
        struct Service: Decodable {
            let entrypoint: [String]?
            let command: [String]?
            let environment: [String: String]?
            let volumes: [String]?
            let secrets: [String]?
            let networks: [String]?
        }

        struct Network: Decodable { let `internal`: Bool? }

        let services: [String: Service]
        let networks: [String: Network]
        let secrets: [String: [String: String]]
    }

    /// The files that Compose needs, as a new clone has them after `prepare`.
    private static func prepareClone(in lab: Lab) throws {
        try lab.scratch.shell(
            """
            mkdir clone
            tar -C '\(Project.root)' -c --exclude=certs/dev --exclude='*.key' \
                certs config deploy docker-compose.yml Dockerfile | tar -C clone -x
            clone/deploy/compose/prepare
            """)
    }

    @Test(.needs(.compose))
    func composeAcceptsTheFile() async throws {
        try await Lab.run { lab in
            try Self.prepareClone(in: lab)
            let outcome = try lab.scratch.run([
                Project.compose.text, "--project-directory", "clone", "config", "--quiet",
            ])
            #expect(outcome.status == 0, "\(outcome)")
            #expect(outcome.errors.isEmpty, "\(outcome)")
        }
    }

    @Test func theServicesWorkTogetherAsPlainProcesses() async throws {
        try await Lab.run { lab in
            try Self.prepareClone(in: lab)
            let stage = try Stage(in: lab)
            let image = try Image()
            let file: ComposeFile = try lab.decoded("docker-compose.yml")
            try lab.scratch.write(
                "clone/config/compose.yaml", Project.text(of: "config/compose.yaml") + stage.isolation)
            for (name, service) in file.services {
                for parts in (service.volumes ?? []).map({ $0.components(separatedBy: ":") }) {
                    if parts[0].hasPrefix("./") {
                        try stage.copy(lab.scratch["clone/" + parts[0]], to: parts[1], in: name)
                    } else {
                        try stage.link("volumes/" + parts[0], to: parts[1], in: name)
                    }
                }
                for secret in service.secrets ?? [] {
                    let source = try #require(file.secrets[secret]?["file"])
                    try stage.copy(lab.scratch["clone/" + source], to: "/run/secrets/" + secret, in: name)
                    // Compose mounts it with the mode that it has in the clone.
                    try lab.scratch.shell("chmod --reference=clone/\(source) \(name)/run/secrets/\(secret)")
                }
            }
            func start(_ name: String, _ command: [String]? = nil) throws -> Subprocess {
                let service = try #require(file.services[name])
                return try stage.start(
                    command ?? service.entrypoint.map { $0 + (service.command ?? []) } ?? image.command,
                    in: name,
                    environment: image.environment.merging(service.environment ?? [:]) { $1 })
            }
            func isHealthy() throws -> Bool { try start("gateway", image.healthCheck).wait().status == 0 }

            let partner = try start("partner")
            let prometheus = try start("prometheus")
            try start("provision").succeed()
            let authority = try lab.scratch.read("volumes/ca/ca.pem")
            try start("provision").succeed()
            #expect(try lab.scratch.read("volumes/ca/ca.pem") == authority)
            #expect(try !isHealthy())
            try start("gateway").waitWhileRunning(for: "the health check", isHealthy)
            try partner.waitWhileRunning(for: "the partner") { (try? Wire(port: stage.port(8443))) != nil }
            #expect(try start("client").succeed() == "The bank knows you as CN=payments\n")
            #expect(
                try lab.scratch.shell("find gateway -name '*.p12' -o -name '*.key' -o -name '*.password'")
                    == "")
            try start("gateway", ["pingate", "doctor"]).succeed()
            try start("gateway", ["pingate", "audit"]).succeed()

            try prometheus.waitWhileRunning(for: "Prometheus to scrape the gateway") {
                let answer = try? Wire(port: stage.port(9090)).get("/api/v1/query?query=up==1")
                usleep(200_000)
                return answer?.body.contains(#""job":"pingate""#) == true
            }
            // The name that Prometheus uses in a container.
            let token = try lab.scratch.read("clone/deploy/compose/console.key").trimmed
            let scrape =
                "curl --disable -sf --oauth2-bearer \(token) -H 'Host: gateway:9128' 127.0.0.1:\(try stage.port(9128))/metrics"
            #expect(try lab.scratch.shell(scrape).contains("pingate_"))
            #expect(file.services["client"]?.networks?.map { file.networks[$0]?.internal } == [true])
        }
    }
}
