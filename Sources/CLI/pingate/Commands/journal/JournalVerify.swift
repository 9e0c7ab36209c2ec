import Arguments
import Installation
import Journal
import Policy
import Support

extension Option {
    fileprivate static let head = Option(
        "head", "HEAD", "A head that an earlier check printed, which must still be there")
}

extension Command {
    static let journalVerify = Command(
        "journal verify", summary: "Check that no violation has been edited or removed",
        options: [.head, .json],
        example: "pingate journal verify"
    ) { invocation in
        let earlier = try invocation.value(of: .head).map { text in
            guard let link = JournalLink(text.trimmed) else {
                throw Problem(
                    "\(text.quoted) is not a head", hint: "give all of NUMBER:HASH, as it was printed")
            }
            return link
        }
        let configuration = try Configuration.load(invocation.configFile)
        guard let verdict = try configuration.verifyJournal(passingThrough: earlier) else {
            Terminal.error("\(configuration.state) has no journal", hint: "`pingate serve` makes it")
            return .no
        }
        if invocation.has(.json) {
            Terminal.print(json: verdict.json)
        } else if verdict.flaws.isEmpty {
            Terminal.print(
                "intact: \(verdict.records) records" + (verdict.head.map { "\nhead: \($0)" } ?? ""))
        } else {
            Terminal.print(table: verdict.flaws.map { [$0.kind.rawValue, $0.detail] })
            Terminal.error(
                "the journal is not as the gateway wrote it",
                hint: "keep a copy, and compare it with what a sink received")
        }
        return verdict.flaws.isEmpty ? .fine : .no
    }
}
