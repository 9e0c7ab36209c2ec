import Foundation
import Support
import TestSupport
import Testing

/// What is different about running in a container. `make image-test` runs real ones.
struct ContainerTests {
    @Test(.needs(.processNamespace))
    func asTheFirstProcessTheGatewayReapsOrphansRefusesAHandoverAndStillDrains() async throws {
        try await Lab.run { lab in
            try lab.idleGateway().configure("")
            // The script's last line makes it the gateway, and so the parent of a process that it did not start.
            try lab.scratch.write(
                "start",
                """
                (
                    until [ -e serving ]; do sleep 0.05; done
                    orphan=$(sleep 0.1 >/dev/null & echo $!)
                    while [ -e /proc/$orphan ]; do sleep 0.05; done
                    touch reaped
                    kill -USR2 1
                    until [ -e refused ]; do sleep 0.05; done
                    kill -TERM 1
                ) &
                exec '\(Project.binary)' serve
                """)
            let container = lab.keep(
                try Subprocess(
                    ["unshare", "-r", "--pid", "--kill-child", "--mount-proc", "sh", "start"],
                    in: lab.scratch.path))
            try container.waitWhileRunning(for: "the gateway") { container.errors.contains("\"serving\"") }
            try lab.scratch.write("serving", "")
            try container.waitWhileRunning(for: "the refusal") {
                container.errors.contains("replace the container")
            }
            try lab.scratch.write("refused", "")
            let outcome = try container.wait()
            #expect(lab.scratch["reaped"].exists)
            #expect(outcome.errors.contains("\"draining\""))
            #expect(outcome.status == 0, "\(outcome)")
        }
    }

    /// A kubelet mounts a ConfigMap in the first way, and systemd protects /etc in the last.
    @Test(.needs(.mountNamespace), arguments: [("ro pins pins", 0), ("rw pins pins", 1), ("ro . .", 1)])
    func doctorAcceptsAnOpenFolderOnlyAsAReadOnlyVolume(mount: String, status: Int32) async throws {
        try await Lab.run { lab in
            try lab.idleGateway().configure("")
            try lab.scratch.shell("mkdir -p pins && chmod 2777 pins")
            let doctor = "'\(Project.binary)' doctor --config '\(lab.scratch["pingate.yaml"])'"
            let outcome = try lab.scratch.run([
                "unshare", "-rm", "sh", "-c", "mount --bind -o \(mount) && \(doctor)",
            ])
            #expect(outcome.status == status, "\(outcome)")
            #expect(outcome.output.contains("every user can change") == (status == 1))
        }
    }
}
