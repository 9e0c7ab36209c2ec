import Foundation
import PKI
import Support
import TestSupport
import Testing

struct KubernetesTests {
    private struct Deployment: Decodable {
        struct Container: Decodable {
            struct Mount: Decodable { let name, mountPath: String }
            struct Variable: Decodable { let name, value: String }
            struct Probe: Decodable { let httpGet: [String: String] }

            let name: String
            let command: [String]?
            let env: [Variable]?
            let volumeMounts: [Mount]
            let startupProbe, readinessProbe, livenessProbe: Probe?
        }

        struct Pod: Decodable {
            let initContainers: [Container]?
            let containers: [Container]
        }
        struct Template: Decodable { let spec: Pod }
        struct Spec: Decodable { let template: Template }

        let spec: Spec
    }

    /// Fills a volume as the kubelet does: a new hidden folder, and one link swapped.
    private static func project(_ files: [String: String], as volume: String, in lab: Lab) throws {
        let version = "..\(UUID())"
        for (name, text) in files { try lab.scratch.write("volumes/\(volume)/\(version)/\(name)", text) }
        try lab.scratch.shell(
            "cd volumes/\(volume); ln -s \(version) ..new; mv -T ..new ..data; "
                + files.keys.map { "[ -e \($0) ] || ln -s ..data/\($0) \($0)" }.joined(separator: "; "))
    }

    @Test func aPodServesUnderTheSharedCAAndFollowsItsConfigMap() async throws {
        try await Lab.run { lab in
            let stage = try Stage(in: lab)
            let image = try Image()
            let pod = (try lab.decoded("deploy/kubernetes/deployment.yaml") as Deployment).spec.template.spec
            let job = (try lab.decoded("deploy/kubernetes/first-keychain.yaml") as Deployment).spec.template
                .spec
            let steps = (job.initContainers ?? []) + job.containers
            let database = try lab.postgres()
            let bank = try lab.nginx(serving: lab.root.server("api.bank.example"), clientsFrom: lab.root)
            let authority = try Issued.root("Egress")
            let identity = try lab.root.issue("payments", as: .client)
            let config = try Project.text(of: "deploy/kubernetes/pingate.yaml")
            let volumes = [
                "key": ["pingate-key": String(repeating: "7", count: 64)],
                "database": ["db-password": PostgresCluster.password],
                "imports": [
                    "authority.pem": authority.chainPEM + authority.keyPEM, "psp.live.eu.secret": "sk",
                    "pingate.console.secret": String(repeating: "8", count: 64),
                    "payments.pem": identity.chainPEM + identity.keyPEM,
                ],
                "pins": ["bank.yaml": try Project.text(of: "deploy/kubernetes/pins/bank.yaml")],
            ]
            for (name, files) in volumes { try Self.project(files, as: name, in: lab) }
            for container in steps + pod.containers {
                // Its paths lead into this container's root.
                let own = stage.localised(config, in: container.name).replacing(
                    /postgres:[^"]+/, with: database.url)
                try Self.project(
                    ["pingate.yaml": own + "    connect_to: \(bank.address)\n" + stage.isolation],
                    as: "config-\(container.name)", in: lab)
                for mount in container.volumeMounts {
                    let volume = mount.name == "config" ? "config-\(container.name)" : mount.name
                    try stage.link("volumes/" + volume, to: mount.mountPath, in: container.name)
                }
            }
            func start(_ container: Deployment.Container, _ command: [String]? = nil) throws -> Subprocess {
                var environment = image.environment
                environment["SSL_CERT_FILE"] = "../root.pem"
                for variable in container.env ?? [] { environment[variable.name] = variable.value }
                return try stage.start(
                    command ?? container.command ?? image.command, in: container.name,
                    environment: environment)
            }
            for container in steps { try start(container).succeed() }
            let container = try #require(pod.containers.first)
            #expect(try start(container, ["pingate", "keychain", "get", "psp/live.eu"]).succeed() == "sk")
            let gateway = try start(container)
            for probe in [container.startupProbe, container.readinessProbe, container.livenessProbe] {
                let path = try #require(probe?.httpGet["path"])
                try gateway.waitWhileRunning(for: path) {
                    (try? Wire(port: stage.port(9128)).get(path).status) == 200
                }
            }

            let curl = [
                "curl", "--disable", "-sS", "--proxy", "127.0.0.1:\(try stage.port(3128))", "--cacert",
                try lab.file(authority.certificate.pem), "https://api.bank.example/",
            ]
            #expect(try lab.scratch.run(curl).errors.contains("502"))
            #expect(try bank.requests().isEmpty)
            let pin = try lab.succeed("pins hash root.pem").trimmed
            try Self.project(
                ["bank.yaml": "hosts: {api.bank.example: {pins: {ca: [\(pin)]}}}"], as: "pins", in: lab)
            try gateway.waitWhileRunning(for: "the reload") { gateway.errors.contains(#""reloaded""#) }
            #expect(try lab.scratch.run(curl).output == "hello CN=payments")
        }
    }

    @Test func provisioningMakesNoKeychainWhoseKeyWouldBeLost() throws {
        let scratch = try Scratch()
        let outcome = try scratch.run([
            Project.root.resolving("packaging/container/pingate-provision").text, ".", ".",
        ])
        #expect(outcome.status == 2)
        #expect(outcome.errors.contains("no pingate-key"))
        #expect(try scratch.path.children().isEmpty)
    }
}
