import Foundation
import Support
import TestSupport
import Testing

/// Runs what is meant for a container or a service as plain processes. Each has a folder for its root, and
/// every address becomes one on loopback.
final class Stage {
    let lab: Lab
    private var ports: [Substring: UInt16] = [:]

    init(in lab: Lab) throws {
        self.lab = lab
        for port in ["3128", "3129", "8443", "9090", "9128"] { ports[port[...]] = try lab.reservePort() }
    }

    func port(_ written: Int) throws -> UInt16 { try #require(ports[String(written)[...]]) }

    func localised(_ text: String, in root: String) -> String {
        let folder = lab.scratch[root]
        return
            text
            .replacing(/(?:^|[\s=])(?=\/(?:etc|var|srv|run|tmp|prometheus)\b)/.wordBoundaryKind(.simple)) {
                $0.output + folder.text
            }
            .replacing(/(?:0\.0\.0\.0|gateway|partner):(?=\d{4})/, with: "127.0.0.1:")
            .replacing(/\[\d+\.\d+\.\d+\.0\/\d+\]/, with: "[127.0.0.0/8]")
            .replacing(/(^|:)(\d{4})\b/.wordBoundaryKind(.simple)) {
                $0.1 + (ports[$0.2].map { String($0)[...] } ?? $0.2)
            }
    }

    /// Copies a file or folder to its place under `root`, with the paths and addresses in settings mended.
    func copy(_ source: FilePath, to target: String, in root: String) throws {
        if source.isFolder {
            for child in try source.children() { try copy(child, to: "\(target)/\(child.name)", in: root) }
            return
        }
        let bytes = try source.read(limit: 1 << 20)
        let isSettings = [".yaml", ".yml", ".conf"].contains(where: target.hasSuffix)
        try lab.scratch.write(
            root + target,
            bytes: isSettings ? Array(localised(String(savedText: bytes), in: root).utf8) : bytes)
    }

    /// Puts a folder of the lab's at `target`, as a shared volume is.
    func link(_ volume: String, to target: String, in root: String) throws {
        try lab.scratch.shell(
            "mkdir -p \(volume) \(FilePath(root + target).folder); ln -sn \"$PWD/\(volume)\" \(root + target)"
        )
    }

    /// Keeps a gateway from the machine's resolver.
    var isolation: String { "probe_interval: off\ndns: {servers: [\"127.0.0.1:\(lab.dns.port)\"]}\n" }

    func start(_ command: [String], in root: String, environment: [String: String]) throws -> Subprocess {
        try lab.scratch[root + "/tmp"].createFolder()
        var variables = try lab.typingEnvironment().merging(environment.mapValues { localised($0, in: root) })
        { $1 }
        variables["PATH"] = "\(Project.root.resolving("packaging/container")):\(variables["PATH"] ?? "")"
        return lab.keep(
            try Subprocess(
                command.map { localised($0, in: root) }, in: lab.scratch[root], environment: variables))
    }
}

/// What the Dockerfile says of the gateway's image.
struct Image {
    let environment: [String: String]
    let command: [String]
    let healthCheck: [String]

    init() throws {
        let lines = try Project.text(of: "Dockerfile").split(separator: "\n")
        func list(_ instruction: String) throws -> [String] {
            let line = try #require(lines.last { $0.hasPrefix(instruction) })
            return try JSONDecoder().decode([String].self, from: Data(line.drop { $0 != "[" }.utf8))
        }
        let assignments = lines.filter { $0.hasPrefix("ENV ") }.flatMap { $0.matches(of: /(\w+)=(\S+)/) }
        environment = Dictionary(assignments.map { (String($0.1), String($0.2)) }) { $1 }
        command = try list("ENTRYPOINT") + list("CMD")
        healthCheck = try list("HEALTHCHECK")
    }
}

extension Lab {
    /// A YAML file of the project.
    func decoded<Value: Decodable>(_ name: String) throws -> Value {
        let convert = "import json, sys, yaml; json.dump(yaml.safe_load(open(sys.argv[1])), sys.stdout)"
        let outcome = try scratch.run([Self.systemPython, "-c", convert, Project.root.resolving(name).text])
        try #require(outcome.status == 0, "\(outcome)")
        return try JSONDecoder().decode(Value.self, from: Data(outcome.outputBytes))
    }
}

extension Subprocess {
    /// Waits for the end, and throws unless it is a success.
    @discardableResult
    func succeed() throws -> String {
        let outcome = try wait()
        guard outcome.status == 0 else { throw Problem("a command failed: \(outcome)") }
        return outcome.output
    }
}
