import Foundation
import Support
import TestSupport
import Testing

struct InstallTests {
    private static func install(_ assignments: String..., in lab: Lab) throws {
        let make = ["make", "-C", Project.root.text, "install", "BINARY=\(Project.binary)"]
        try Subprocess(make + assignments, in: lab.scratch.path).succeed()
    }

    @Test func theInstalledProgramManualAndUnitsAreSound() async throws {
        try await Lab.run { lab in
            try Self.install("PREFIX=\(lab.scratch["my tools"])", in: lab)
            #expect(
                try lab.scratch.shell("'my tools/bin/pingate' --version").contains(
                    /^pingate \d\S+\nOpenSSL \d/))

            let page = try lab.scratch.shell(
                "mandoc -W error -T ascii -O width=300 'my tools/share/man/man1/pingate.1'"
            ).replacing(/.\u{8}/, with: "")
            let commands = try lab.succeed("--help").matches(of: /\n {2}([a-z]+(?: [a-z]+)?) {2}/).map(\.1)
            #expect(commands.count > 30)
            #expect(commands.filter { !page.contains("   pingate \($0) ") } == [])

            let manual = lab.scratch["my tools/share/doc/pingate"]
            let pages = try Project.manualPages().map { String($0.trimmingPrefix("docs/")) }
            #expect(pages.filter { !manual.resolving($0).exists } == [])

            let verdict = try lab.scratch.shell(
                "cd 'my tools/lib/systemd/system'; systemd-analyze verify --man=no ./*.service 2>&1")
            #expect(!verdict.contains("pingate"))
        }
    }

    @Test func theInstalledManualLinksOnlyToWhatIsInstalled() async throws {
        try await Lab.run { lab in
            try Self.install("PREFIX=\(lab.scratch["usr"])", in: lab)
            let manual = lab.scratch["usr/share/doc/pingate"]
            let pages = try (manual.children() + manual.resolving("guides").children())
            let targets = try pages.filter { $0.name.hasSuffix(".md") }.flatMap { page in
                try String(savedText: page.read(limit: 1 << 20)).matches(of: /\]\(([^):#]+)[)#]/)
                    .map { page.folder.resolving(String($0.1)) }
            }
            #expect(targets.contains { $0.name == "alerts.yaml" })
            #expect(targets.contains { $0.name == "dashboard.json" })
            #expect(targets.filter { !$0.exists } == [])
            // In the source, the chart has only links to these.
            for name in ["alerts.yaml", "dashboard.json"] {
                #expect(lab.scratch["usr/share/pingate/helm/pingate/files/\(name)"].exists)
            }
        }
    }

    @Test(arguments: ["bash", "zsh", "fish"])
    func tabCompletesInARealShell(shell: String) async throws {
        try await Lab.run { lab in
            let folder = Project.root.resolving("packaging/completions")
            try lab.scratch.write("partner.p12", "")
            try lab.scratch.write(".bashrc", ". '\(folder)/pingate.bash'")
            try lab.scratch.write(".zshrc", "bindkey -e; fpath+=~/zsh; autoload compinit; compinit -u -D")
            try lab.scratch.write("zsh/_pingate", Project.text(of: "packaging/completions/pingate.zsh"))
            try lab.scratch.write(".config/fish/config.fish", "source '\(folder)/pingate.fish'")
            // Otherwise fish starts by reading every manual page.
            try lab.scratch[".local/share/fish/generated_completions"].createFolder()
            let lines = [
                "iden\timp\tx part\t--password-f\t": "identity import x partner.p12 --password-file",
                "verify --policy ba\t--anchors=part\t": "verify --policy basic --anchors=partner.p12",
                "run --ca x -- redis-cl\t": "run --ca x -- redis-cli",
            ]
            // Ctrl-A goes to the start of the completed line, to have it printed instead of run.
            let typed = lines.keys.map { "pingate \($0)\u{1}echo >>completed \n" }.joined() + "exit\n"
            try lab.scratch.run(
                [Lab.systemPython, "-c", "import pty; pty.spawn(['\(shell)', '-i'])"],
                input: Array(typed.utf8),
                environment: lab.typingEnvironment().merging(["TERM": "xterm"]) { $1 })
            #expect(try lab.scratch.read("completed") == lines.values.map { "pingate \($0)\n" }.joined())
        }
    }

    /// With `PINGATE_BINARY` naming a release build, this makes the package.
    @Test func aPackageIsMadeOnlyOfABinaryThatNeedsNoSwift() throws {
        let scratch = try Scratch()
        let outcome = try scratch.run([
            Project.root.resolving("packaging/make-deb").text, Project.binary.text, "dist",
        ])
        if try scratch.shell("readelf --dynamic '\(Project.binary)'").contains("libswiftCore") {
            #expect(outcome.status == 2)
            #expect(outcome.errors.contains("needs Swift's"))
            #expect(!scratch["dist"].exists)
        } else {
            #expect(try scratch.shell("dpkg-deb --field dist/pingate_*.deb Depends").contains("libssl3"))
        }
    }

    @Test func theImageInstallsEveryLibraryThatTheBinaryNeeds() throws {
        let owners = try Scratch().shell(
            #"""
            readelf --dynamic '\#(Project.binary)' | sed -n 's/.*NEEDED.*\[\(.*\)\]/\1/p' |
                grep -Ev '^(libswift|lib_?Foundation|libdispatch|libBlocks|lib[cm]\.|ld-|libgcc)'
            """#
        ).split(separator: "\n")
        // Debian names a library's package after its file, more or less.
        func letters(_ name: Substring) -> String {
            name.replacing(/\.so|t64/, with: "").filter { $0.isLetter || $0.isNumber }
        }
        let installed = try Project.text(of: "Dockerfile").split(whereSeparator: \.isWhitespace).map(letters)
        #expect(owners.count > 5)
        #expect(owners.filter { !installed.contains(letters($0).replacing("crypto", with: "ssl")) } == [])
    }
}
