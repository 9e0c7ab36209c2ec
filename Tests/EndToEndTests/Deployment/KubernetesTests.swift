import Foundation
import PKI
import Support
import TestSupport
import Testing

struct KubernetesTests {
    /// With `byJob`, the keys come from first-keychain.yaml, and the pod's own Secrets are absent.
    @Test(arguments: [false, true]) func anApplicationCallsThroughItsSidecarAndThePod(byJob: Bool)
        async throws
    {
        try await Lab.run { lab in
            let cluster = try MockCluster(in: lab)
            let kubelet = try Kubelet(in: lab, apiServerPort: cluster.server.port)
            let gateway = try kubelet.template(in: "deployment.yaml").containers[0]
            let job = try kubelet.template(in: "first-keychain.yaml")
            let caller = try kubelet.pod(in: "caller-pod.yaml")
            let steps = byJob ? (job.initContainers ?? []) + job.containers : []
            let database = try lab.postgres()
            let bank = try lab.nginx(serving: lab.root.server("api.bank.example"), clientsFrom: lab.root)
            let authority = try Issued.root("Egress")
            let identity = try lab.root.issue("payments", as: .client)
            let consoleToken = String(repeating: "8", count: 64)
            var volumes = [
                "key": ["pingate-key": String(repeating: "7", count: 64)],
                "database": ["db-password": PostgresCluster.password],
                "kubernetes": ["token": "own-token", "ca.crt": cluster.authority.certificate.pem],
                "pins": ["bank.yaml": try Project.text(of: "deploy/kubernetes/pins/bank.yaml")],
                "pingate-token": ["token": try cluster.issuer.token()],
                "pingate-ca": ["ca.pem": authority.certificate.pem],
            ]
            if byJob {
                volumes["imports"] = [
                    "authority.pem": authority.chainPEM + authority.keyPEM, "psp.live.eu.secret": "sk",
                    "pingate.console.secret": consoleToken,
                    "payments.pem": identity.chainPEM + identity.keyPEM,
                ]
            } else {
                volumes["ca"] = ["tls.crt": authority.chainPEM, "tls.key": authority.keyPEM]
                volumes["console"] = ["token": consoleToken]
                volumes["declared-0"] = ["tls.crt": identity.chainPEM, "tls.key": identity.keyPEM]
            }
            for (name, files) in volumes { try kubelet.project(files, as: name) }
            let config = try Project.text(of: "deploy/kubernetes/pingate.yaml")
            for container in steps + [gateway] {
                let own = kubelet.stage.localised(config, in: container.name)
                    .replacing(/postgres:\S+/, with: database.url)
                    .replacing("    identity:", with: "    connect_to: \(bank.address)\n    identity:")
                try kubelet.project(
                    ["pingate.yaml": own + kubelet.stage.isolation], as: "config-\(container.name)")
            }

            for container in steps { try kubelet.start(container).succeed() }
            if byJob {
                #expect(
                    try kubelet.start(gateway, ["pingate", "keychain", "get", "psp/live.eu"]).succeed()
                        == "sk")
            }
            let process = try kubelet.startAndProbe(gateway)
            let admin = Admin(port: try kubelet.stage.port(9128))
            #expect(try admin.get("/metrics", authorization: "Bearer \(consoleToken)").status == 200)
            try kubelet.startAndProbe(#require(caller.initContainers?.first))
            func call() throws -> Outcome {
                try kubelet.start(
                    caller.containers[0], ["curl", "--disable", "-sS", "https://api.bank.example/"]
                ).wait()
            }
            #expect(try call().errors.contains("502"))
            let pin = try lab.succeed("pins hash root.pem").trimmed
            try kubelet.project(
                ["bank.yaml": "hosts: {api.bank.example: {pins: {ca: [\(pin)]}}}"], as: "pins")
            try process.waitWhileRunning(for: "the reload") { process.errors.contains(#""reloaded""#) }
            try kubelet.project(["token": cluster.issuer.token(for: "billing:web")], as: "pingate-token")
            #expect(try call().errors.contains("407"))
            #expect(try bank.requests().isEmpty)
            try kubelet.project(["token": cluster.issuer.token()], as: "pingate-token")
            #expect(try call().output == "hello CN=payments")
        }
    }

    @Test(.needs(.helm)) func thePlainManifestsAreWhatTheChartRenders() async throws {
        try await Lab.run { lab in
            let folder = lab.scratch["rendered"]
            try folder.createFolder()
            try lab.scratch.shell("'\(Project.root)/scripts/render-manifests' rendered")
            #expect(try folder.children().count == 6)
            for name in try folder.children().map(\.name) {
                #expect(
                    try lab.scratch.read("rendered/" + name) == Project.text(of: "deploy/kubernetes/" + name),
                    "run `make manifests`")
            }
        }
    }

    @Test(
        .needs(.helm),
        arguments: [
            ("replica=2", "replica"), ("config.callers=null", "name who may call"),
            ("ca.bundle=BEGIN PRIVATE KEY", "holds a private key"), ("identities.a.key=../b", "identities"),
        ])
    func theChartRefusesAMistake(value: String, words: String) async throws {
        try await Lab.run { lab in
            let charts = Project.root.resolving("deploy/helm")
            let outcome = try lab.scratch.run([
                Project.helm.text, "template", "\(charts)/pingate", "-f", "\(charts)/plain-values.yaml",
                "--set", value,
            ])
            #expect(outcome.status == 1)
            #expect(outcome.errors.contains(words))
        }
    }

    @Test(.needs(.helm)) func theChartsAlertsAreTheShippedOnes() async throws {
        try await Lab.run { lab in
            let charts = Project.root.resolving("deploy/helm")
            try lab.scratch.write(
                "compare.py",
                """
                import sys, yaml
                specs = {found["kind"]: found["spec"] for found in yaml.safe_load_all(sys.stdin)}
                print(sorted(specs), specs["PrometheusRule"] == yaml.safe_load(open(sys.argv[1])))
                """)
            let answer = try lab.scratch.shell(
                """
                '\(Project.helm)' template '\(charts)/pingate' -f '\(charts)/plain-values.yaml' -s templates/prometheus.yaml \
                    --set prometheus.rules=true,prometheus.podMonitor=true |
                    \(Lab.systemPython) compare.py '\(Project.root)/deploy/monitoring/alerts.yaml'
                """)
            #expect(answer.trimmed == "['PodMonitor', 'PrometheusRule'] True")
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
