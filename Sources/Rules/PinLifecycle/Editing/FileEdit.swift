import Support

/// The next contents of one file.
package struct FileEdit: Sendable {
    private enum Line {
        case kept(ArraySlice<UInt8>)
        case removed(ArraySlice<UInt8>)
        case added(ArraySlice<UInt8>)

        var isInOld: Bool { if case .added = self { false } else { true } }
        var isInNew: Bool { if case .removed = self { false } else { true } }

        var bytes: [UInt8] {
            let marked: [UInt8] =
                switch self {
                case .kept(let text): [UInt8(ascii: " ")] + text
                case .removed(let text): [UInt8(ascii: "-")] + text
                case .added(let text): [UInt8(ascii: "+")] + text
                }
            return marked.last == newline ? marked : marked + "\n\\ No newline at end of file\n".utf8
        }
    }

    private static let newline = UInt8(ascii: "\n")

    package let file: FilePath
    /// Nil for a new file.
    package let old: [UInt8]?
    package let new: [UInt8]

    /// A unified diff that `git apply` or `patch -p1` takes in `folder`, with that many unchanged lines around
    /// each change.
    package func patch(in folder: FilePath, context: Int = 3) -> [UInt8] {
        // Neither tool writes through a symbolic link.
        let path = (file.exists ? file.resolved.relative(to: folder.resolved) : file.relative(to: folder))
            .text
        // A tab tells `patch` where a name with spaces ends.
        let name = path.contains(" ") ? path + "\t" : path
        var patch = Array("--- \(old == nil ? "/dev/null" : "a/\(name)")\n+++ b/\(name)\n".utf8)
        let lines = alignedLines
        var hunks: [Range<Int>] = []
        for index in lines.indices where !(lines[index].isInOld && lines[index].isInNew) {
            let span = (index - context..<index + context + 1).clamped(to: lines.indices)
            if let last = hunks.last, last.upperBound >= span.lowerBound {
                hunks[hunks.count - 1] = last.lowerBound..<span.upperBound
            } else {
                hunks.append(span)
            }
        }
        for hunk in hunks {
            func extent(_ isCounted: (Line) -> Bool) -> String {
                let count = lines[hunk].count(where: isCounted)
                return "\(lines[..<hunk.lowerBound].count(where: isCounted) + min(count, 1)),\(count)"
            }
            patch += "@@ -\(extent(\.isInOld)) +\(extent(\.isInNew)) @@\n".utf8
            patch += lines[hunk].flatMap(\.bytes)
        }
        return patch
    }

    private var alignedLines: [Line] {
        let before = Self.lines(of: old ?? [])
        let after = Self.lines(of: new)
        var removed: Set<Int> = []
        var added: Set<Int> = []
        for change in after.difference(from: before) {
            switch change {
            case .remove(let offset, _, _): removed.insert(offset)
            case .insert(let offset, _, _): added.insert(offset)
            }
        }
        var lines: [Line] = []
        var oldIndex = 0
        var newIndex = 0
        while oldIndex < before.count || newIndex < after.count {
            let line: Line =
                if removed.contains(oldIndex) {
                    .removed(before[oldIndex])
                } else if added.contains(newIndex) {
                    .added(after[newIndex])
                } else {
                    .kept(before[oldIndex])
                }
            if line.isInOld { oldIndex += 1 }
            if line.isInNew { newIndex += 1 }
            lines.append(line)
        }
        return lines
    }

    /// Each with its line ending.
    private static func lines(of bytes: [UInt8]) -> [ArraySlice<UInt8>] {
        bytes.split(separator: newline, omittingEmptySubsequences: false)
            .map { bytes[$0.startIndex..<min($0.endIndex + 1, bytes.count)] }.filter { !$0.isEmpty }
    }
}
