import Proxy
import Support

/// What a filter has made of a stream.
struct Filtered: Equatable {
    var forwarded: [UInt8] = []
    var answered: [UInt8] = []
    /// How many messages it answered or replaced.
    var messageCount = 0

    init(_ input: Bytes, by fresh: some OpeningFilter, inPiecesOf size: Int) {
        var filter = fresh
        var used = 0
        var arrived = 0
        while true {
            switch filter.step(for: input.first(arrived).after(used)) {
            case .wait:
                guard arrived < input.count else { return }
                arrived = min(arrived + size, input.count)
                continue
            case .finish:
                forwarded += input.after(used)
                return
            case .answer(let answer, let length):
                precondition(length > 0 && used + length <= arrived)
                answered += answer
                used += length
            case .forward(let message, let length):
                // The end of a body may take no bytes.
                precondition(length > 0 || message.isEmpty)
                precondition(used + length <= arrived)
                forwarded += message
                used += length
            }
            messageCount += 1
        }
    }
}
