import Support
import TestSupport
import Testing

struct FileTests {
    @Test func pathsResolveAgainstTheFolderOfTheFileThatNamesThem() {
        #expect(FilePath("/etc/pingate/pingate.yaml").folder.resolving("pins") == "/etc/pingate/pins")
        #expect(FilePath("pingate.yaml").folder.resolving("pins") == "pins")
        #expect(FilePath("/pingate.yaml").folder.resolving("pins") == "/pins")
        #expect(FilePath("conf/").resolving("/var/pins") == "/var/pins")
    }

    @Test func aSlashBeforeAnAccentStillSeparates() {
        let path = FilePath("/\u{301}etc/\u{301}pins")
        #expect(path.name == "\u{301}pins")
        #expect(path.folder == "/\u{301}etc")
        #expect(FilePath("conf").resolving(path.text) == path)
    }

    @Test func createNeverOverwritesAndReplaceLeavesNoDraft() throws {
        let scratch = try Scratch()
        try scratch["key"].create([0x31], permissions: 0o600)
        #expect(throws: Problem.self) { try scratch["key"].create([0x32]) }
        #expect(try scratch.read("key") == "1")
        try scratch["key"].replace(with: [0x33], permissions: 0o600)
        #expect(try scratch.shell("ls -A; stat -c %a key; cat key") == "key\n600\n3")
    }

    @Test func readingStopsAtTheLimit() throws {
        let scratch = try Scratch()
        #expect(try scratch.write("four", "1234").read(limit: 4).count == 4)
        for file in [scratch["four"], "/dev/zero"] {
            #expect(
                #expect(throws: Problem.self) { try file.read(limit: 3) }?.message.contains("limit") == true)
        }
    }

    @Test func aFailureNamesTheFileAndAFix() throws {
        let scratch = try Scratch()
        for file in [scratch["absent"], scratch.path] {
            let problem = try #require(#expect(throws: Problem.self) { try file.read(limit: 9) })
            #expect(problem.message.contains(file.text))
            #expect(problem.hint != nil)
        }
    }
}
