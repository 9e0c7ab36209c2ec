import PKI
import Support

/// Yields the valid paths from a leaf to an anchor one at a time, the shortest first. What it learns from
/// a failed path steers it round the fault. A chain with one obvious path costs one validation.
struct PathSearch {
    private typealias Link = IssuerGraph.Link

    let graph: IssuerGraph
    let budget: Budget
    /// Why each complete path with good signatures was refused.
    private(set) var failures: [Distrust] = []
    /// The first path on which a signature was wrong, up to the certificate that should have made it.
    private(set) var forgery: [Certificate]?
    /// Whether paths longer than `length` were passed over.
    private(set) var hasLongerPaths = true

    private let validator: PathValidator
    /// How many certificates the paths now being sought have.
    private var length = 0
    /// The partial path, with how many of each node's issuers have been tried.
    private var trail: [(node: Int, tried: Int)] = []
    private var signatures: [Link: Bool] = [:]
    /// Nodes with a fault of their own, which no path can use.
    private var faulty: Set<Int> = []
    /// From each node to an anchor, avoiding every fault found so far.
    private var distances: [Int?]

    /// Many origins share a CA, so the signatures on CAs are checked once. The key is both their digests.
    private static let authoritySignatures = Memo<[UInt8], Bool>(capacity: 1024)

    init(
        leaf: Certificate, anchors: [CertificatePool], intermediates: [CertificatePool],
        validator: PathValidator, budget: Budget = Budget()
    ) {
        graph = IssuerGraph(leaf: leaf, anchors: anchors, intermediates: intermediates)
        distances = graph.distances { _ in true }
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
            guard let position = fault.position else { continue }
            // An anchor may be unfit as an intermediate, for its signature, and still fit as an anchor.
            if position == nodes.count - 1 || !graph.nodes[nodes[position]].isAnchor {
                faulty.insert(nodes[position])
            }
            retreat(from: position)
        }
        return nil
    }

    /// The search goes on past an anchor, because a pin may name another one further up.
    private mutating func nextCandidate() -> [Int]? {
        while !trail.isEmpty || lengthen() {
            if trail.isEmpty {
                trail = [(0, 0)]
            } else if !advance() {
                if budget.isExhausted { return nil }
                continue
            }
            if trail.count == length, graph.nodes[trail[length - 1].node].isAnchor {
                return trail.map(\.node)
            }
        }
        return nil
    }

    /// Starts on the next length that a path could have.
    private mutating func lengthen() -> Bool {
        guard hasLongerPaths, !faulty.contains(0), let distance = distances[0] else {
            hasLongerPaths = false
            return false
        }
        length = max(length, distance) + 1
        hasLongerPaths = length > Budget.pathLength
        return !hasLongerPaths
    }

    /// Tries the next issuer of the top of the trail. True if the trail grew.
    private mutating func advance() -> Bool {
        let (node, tried) = trail[trail.count - 1]
        guard tried < graph.nodes[node].issuers.count else {
            trail.removeLast()
            return false
        }
        trail[trail.count - 1].tried += 1
        let link = Link(child: node, issuer: graph.nodes[node].issuers[tried])
        guard budget.spend(.step), isUsable(link), let distance = distances[link.issuer] else { return false }
        let issuer = graph.nodes[link.issuer].certificate
        if trail.contains(where: { graph.nodes[$0.node].certificate.hasSubjectAndKey(of: issuer) }) {
            return false
        }
        guard trail.count + distance < length else {
            hasLongerPaths = true
            return false
        }
        trail.append((link.issuer, 0))
        return true
    }

    private func isUsable(_ link: Link) -> Bool { signatures[link] != false && !faulty.contains(link.issuer) }

    private mutating func retreat(from position: Int) {
        trail.removeSubrange(position...)
        distances = graph.distances(over: isUsable)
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
            retreat(from: position + 1)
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
