import Policy
import Support

/// A difference as a reviewer or a script reads it.
extension ConfigurationDiff {
    /// What it takes for a running gateway to apply the new files. The raw values are public.
    private enum Need: String {
        case nothing, sighup, restart
        case agentReload = "agent-reload"
    }

    private static let sameMeaning = "The two configurations mean the same."

    package var json: JSON {
        let listed = changes.map { change -> JSON in
            [
                "effect": change.effect.rawValue, "key": change.key, "text": change.text,
                "file": change.place?.file,
                "line": change.place?.line,
            ]
        }
        return [
            "differs": !changes.isEmpty, "loosens": changes.contains { $0.effect == .loosens },
            "changes": listed,
            "needs": need.rawValue, "restart_for": keysNeedingRestart, "sighup_for": unpinned,
            "agent_reload_for": itemsNeedingAgentReload,
        ]
    }

    package var text: String {
        report(heading: { "\($0):" }, item: { "  \($0.printable)" }, paragraph: \.printable)
    }

    package var markdown: String {
        report(heading: { "### \($0)\n" }, item: { "- \($0.asMarkdown)" }, paragraph: \.asMarkdown)
    }

    /// The most that it takes.
    private var need: Need {
        if !keysNeedingRestart.isEmpty { return .restart }
        if !unpinned.isEmpty { return .sighup }
        return itemsNeedingAgentReload.isEmpty ? .nothing : .agentReload
    }

    private var conclusion: String {
        let forGateway: String? =
            switch need {
            case .nothing: "A running gateway applies this by itself."
            case .agentReload: nil
            case .sighup: "This needs SIGHUP, since it unpins \(unpinned.map(\.description).listed)."
            case .restart: "This needs a restart, for \(keysNeedingRestart.listed)."
            }
        // An agent that runs by itself outlives a restart of the gateway.
        let forAgent =
            itemsNeedingAgentReload.isEmpty
            ? nil : "The key agent needs \"pingate agent reload\", for \(itemsNeedingAgentReload.listed)."
        return [forGateway, forAgent].compactMap(\.self).joined(separator: " ")
    }

    private func report(heading: (String) -> String, item: (String) -> String, paragraph: (String) -> String)
        -> String
    {
        guard !changes.isEmpty else { return Self.sameMeaning }
        var lines: [String] = []
        for effect in Change.Effect.allCases {
            let chosen = changes.filter { $0.effect == effect }
            guard !chosen.isEmpty else { continue }
            lines.append(heading(effect.rawValue.prefix(1).uppercased() + effect.rawValue.dropFirst()))
            lines += chosen.map { change in item(change.text + (change.place.map { " (\($0))" } ?? "")) }
            lines.append("")
        }
        return (lines + [paragraph(conclusion)]).joined(separator: "\n")
    }
}

extension String {
    /// Each word that could be taken for markup, a link or a mention becomes a code span.
    fileprivate var asMarkdown: String {
        printable.split(separator: " ").enumerated().map { index, word in
            let isPlain = word.allSatisfy { $0.isLetter || $0.isNumber || ".,:;'\"()/-".contains($0) }
            let isLink = word.contains("://") || word.lowercased().contains("www.")
            let beginsList = index == 0 && !word.contains(where: \.isLetter)
            guard !isPlain || isLink || beginsList else { return String(word) }
            let fence = String(repeating: "`", count: word.count { $0 == "`" } + 1)
            return fence.count == 1 ? "`\(word)`" : "\(fence) \(word) \(fence)"
        }.joined(separator: " ")
    }
}
