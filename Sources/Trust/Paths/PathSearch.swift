import PKI
import Support

/// Yields the valid paths from a leaf to an anchor one at a time, the likeliest first, backtracking when
/// one fails. A chain with one obvious path costs one validation.
struct PathSearch {
    private struct Link: Hashable {
        let child: Int
        let issuer: Int
    }

    let graph: IssuerGraph
    let budget: Budget
    /// Why each complete path with good signatures was refused.
    private(set) var failures: [Distrust] = []
    /// The first path on which a signature was wrong, up to the certificate that should have made it.
    private(set) var forgery: [Certificate]?

    private let validator: PathValidator
    /// The partial path, with how many of each node's issuers have been tried.
    private var trail: [(node: Int, tried: Int)] = [(0, 0)]
    private var hasStarted = false
    private var signatures: [Link: Bool] = [:]
    /// Nodes with a fault of their own, which no path can pass through.
    private var faulty: Set<Int> = []

    /// Many origins share a CA, so the signatures on CAs are checked once. The key is both their digests.
    private static let authoritySignatures = Memo<[UInt8], Bool>(capacity: 1024)

    init(
        leaf: Certificate, anchors: [CertificatePool], intermediates: [CertificatePool],
        validator: PathValidator, budget: Budget = Budget()
    ) {
        graph = IssuerGraph(leaf: leaf, anchors: anchors, intermediates: intermediates, at: validator.time)
        self.validator = validator
        self.budget = budget
    }

    /// The next valid path, leaf first.
    mutating func next() -> [Certificate]? {
        while let nodes = nextCandidate(), budget.spend(.path) {
            guard isAuthentic(nodes) else { continue }
            let path = nodes.map { graph.nodes[$0].certificate }
            guard let fault = validator.fault(in: path) else { return path }
            failures.append(Distrust(finding: fault.finding, path: path))
            if let position = fault.position {
                faulty.insert(nodes[position])
                trail.removeSubrange(position...)
            }
        }
        return nil
    }

    /// The search goes on past an anchor, because a pin may name another one further up.
    private mutating func nextCandidate() -> [Int]? {
        defer { hasStarted = true }
        if !hasStarted, graph.nodes[0].isAnchor { return [0] }
        while let (node, tried) = trail.last {
            guard tried < graph.nodes[node].issuers.count, !faulty.contains(node) else {
                trail.removeLast()
                continue
            }
            trail[trail.count - 1].tried += 1
            let issuer = graph.nodes[node].issuers[tried]
            guard budget.spend(.step) else { return nil }
            guard isWorthTrying(Link(child: node, issuer: issuer)) else { continue }
            trail.append((issuer, 0))
            if graph.nodes[issuer].isAnchor { return trail.map(\.node) }
        }
        return nil
    }

    private func isWorthTrying(_ link: Link) -> Bool {
        let issuer = graph.nodes[link.issuer]
        guard let distance = issuer.distance, trail.count + distance < Budget.pathLength else { return false }
        return signatures[link] != false
            && !trail.contains { graph.nodes[$0.node].certificate.hasSubjectAndKey(of: issuer.certificate) }
    }

    /// From the anchor down, so that no key is used before a trusted one has vouched for it.
    private mutating func isAuthentic(_ nodes: [Int]) -> Bool {
        for position in nodes.indices.dropLast().reversed() {
            let link = Link(child: nodes[position], issuer: nodes[position + 1])
            if signatures[link] == nil {
                guard budget.spend(.signature) else { return false }
                signatures[link] = isSigned(link)
            }
            if signatures[link] == true { continue }
            forgery = forgery ?? nodes[...(position + 1)].map { graph.nodes[$0].certificate }
            trail.removeSubrange((position + 1)...)
            return false
        }
        return true
    }

    private func isSigned(_ link: Link) -> Bool {
        let (child, issuer) = (graph.nodes[link.child].certificate, graph.nodes[link.issuer].certificate)
        if link.child == 0 { return child.isSigned(by: issuer) }
        return Self.authoritySignatures.value(for: child.der.sha256 + issuer.der.sha256) {
            child.isSigned(by: issuer)
        }
    }
}
