import Foundation
import Support
import TestSupport
import Testing

/// Runs the containers of the manifests in deploy/kubernetes on a `Stage`. Each volume is a folder of the lab's,
/// and `config` is one for each container, since its paths lead into that container's root.
final class Kubelet {
    struct Container: Decodable {
        struct Mount: Decodable { let name, mountPath: String }
        struct Variable: Decodable { let name, value: String }
        struct Probe: Decodable {
            let httpGet: [String: String]?
            let exec: [String: [String]]?
        }

        let name: String
        let command, args: [String]?
        let env: [Variable]?
        let volumeMounts: [Mount]
        let startupProbe, readinessProbe, livenessProbe: Probe?
    }

    struct Pod: Decodable {
        let initContainers: [Container]?
        let containers: [Container]
    }

    private struct Object<Spec: Decodable>: Decodable { let spec: Spec }
    private struct Controller: Decodable { let template: Object<Pod> }

    let stage: Stage
    private let lab: Lab
    private let image: Image
    private let apiServerPort: UInt16
    /// In a cluster the sidecar and the gateway are in two pods, and both can have port 3128.
    private let sidecarPort: UInt16
    private var mounted: Set<String> = []

    init(in lab: Lab, apiServerPort: UInt16) throws {
        self.lab = lab
        self.apiServerPort = apiServerPort
        stage = try Stage(in: lab)
        image = try Image()
        sidecarPort = try lab.reservePort()
    }

    func pod(in file: String) throws -> Pod {
        (try lab.decoded("deploy/kubernetes/" + file) as Object<Pod>).spec
    }

    func template(in file: String) throws -> Pod {
        (try lab.decoded("deploy/kubernetes/" + file) as Object<Controller>).spec.template.spec
    }

    /// Fills a volume as the kubelet does: a new hidden folder, and one link swapped.
    func project(_ files: [String: String], as volume: String) throws {
        let version = "..\(UUID())"
        for (name, text) in files { try lab.scratch.write("volumes/\(volume)/\(version)/\(name)", text) }
        try lab.scratch.shell(
            "cd volumes/\(volume); ln -s \(version) ..new; mv -T ..new ..data; "
                + files.keys.map { "[ -e \($0) ] || ln -s ..data/\($0) \($0)" }.joined(separator: "; "))
    }

    /// Runs the container's own command, or another in it.
    func start(_ container: Container, _ other: [String]? = nil) throws -> Subprocess {
        if mounted.insert(container.name).inserted {
            for mount in container.volumeMounts {
                let volume = mount.name == "config" ? "config-\(container.name)" : mount.name
                try stage.link("volumes/" + volume, to: mount.mountPath, in: container.name)
            }
        }
        var environment = image.environment
        environment["SSL_CERT_FILE"] = "../root.pem"
        environment["KUBERNETES_SERVICE_HOST"] = "127.0.0.1"
        environment["KUBERNETES_SERVICE_PORT"] = "\(apiServerPort)"
        for variable in container.env ?? [] {
            environment[variable.name] = onLoopback(variable.value).replacing(/\$\((\w+)\)/) {
                [environment] in
                environment[String($0.1)] ?? ""
            }
        }
        let command =
            other ?? container.command ?? container.args.map { [image.command[0]] + $0 } ?? image.command
        return try stage.start(command.map(onLoopback), in: container.name, environment: environment)
    }

    @discardableResult
    func startAndProbe(_ container: Container) throws -> Subprocess {
        let process = try start(container)
        for probe in [container.startupProbe, container.readinessProbe, container.livenessProbe].compactMap(
            \.self)
        {
            try process.waitWhileRunning(for: "the probe \(probe)") {
                usleep(50_000)
                guard let path = probe.httpGet?["path"] else {
                    return try start(container, #require(probe.exec?["command"])).wait().status == 0
                }
                return (try? Wire(port: stage.port(9128)).get(path).status) == 200
            }
        }
        return process
    }

    private func onLoopback(_ text: String) -> String {
        text.replacing(/(127\.0\.0\.1.)3128/) { "\($0.1)\(sidecarPort)" }.replacing(
            "pingate.pingate.svc", with: "127.0.0.1")
    }
}
