import Support

/// A PEM file sorted by its labels alone, for readers that want one kind of block and decode no other.
package struct PEMSelection {
    /// The blocks that have one of the wanted labels.
    package private(set) var blocks: [PEMBlock] = []
    /// Everything else in the file, to warn of.
    package private(set) var others: [KeyFile.Entry] = []

    package init(labelled labels: Set<String>, in bytes: [UInt8], from file: FilePath) throws(Problem) {
        for section in try PEMSection.all(in: bytes, from: file) {
            if case .block(let block) = section, labels.contains(block.label) {
                blocks.append(block)
            } else {
                others.append(section.unreadEntry(in: file))
            }
        }
    }
}

extension PEMSection {
    /// What stands for this section when its content is not decoded.
    func unreadEntry(in file: FilePath) -> KeyFile.Entry {
        func entry(_ content: KeyFile.Content, at line: Int) -> KeyFile.Entry {
            KeyFile.Entry(content: content, place: SourceLine(file: file, line: line))
        }
        return switch self {
        case .block(let block): entry(.otherBlock(label: block.label), at: block.line)
        case .commentedOut(let line): entry(.other("a block that is commented out"), at: line)
        case .outsideBlocks(let line): entry(.other("data with no proper BEGIN and END lines"), at: line)
        case .withoutBeginning(let line): entry(.other("a block whose BEGIN line is damaged"), at: line)
        }
    }
}
