import Glibc
import Support

private typealias Arguments = UnsafeMutablePointer<UnsafeMutablePointer<CChar>?>

@_silgen_name("LLVMFuzzerRunDriver")
private func runLibFuzzer(
    _ count: UnsafeMutablePointer<Int32>, _ arguments: UnsafeMutablePointer<Arguments>,
    _ test: @convention(c) (UnsafeRawPointer?, Int) -> Int32
) -> Int32

private let chosen = getenv("HARNESS").flatMap { name in
    Harness.all.first { $0.name == String(cString: name) }
}

@_cdecl("LLVMFuzzerTestOneInput")
public func testOneInput(_ start: UnsafeRawPointer?, _ count: Int) -> Int32 {
    _ = chosen?.accepts(Bytes(start: start, count: count))
    return 0
}

/// With HARNESS set, it is libFuzzer for that harness. Otherwise it writes each harness's seeds into a folder
/// of that name, below the one that it is given, and prints the names.
@main enum Driver {
    static func main() throws {
        var count = CommandLine.argc
        var arguments = CommandLine.unsafeArgv
        if chosen != nil { exit(runLibFuzzer(&count, &arguments, testOneInput)) }
        for harness in Harness.all {
            let folder = "\(CommandLine.arguments[1])/\(harness.name)"
            mkdir(folder, 0o755)
            for (index, seed) in harness.seeds.enumerated() {
                precondition(seed.withUnsafeBytes(harness.accepts), "\(harness.name) refuses seed \(index)")
                guard let file = fopen("\(folder)/seed-\(index)", "w") else { throw SystemError.last }
                fwrite(seed, 1, seed.count, file)
                fclose(file)
            }
            print(harness.name)
        }
    }
}
