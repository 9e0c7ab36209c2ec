import PKI
import Support

/// Yields the valid paths from a leaf to an anchor one at a time, the shortest first.
///
/// It searches depth first for paths of one length, and then of the next. A bad signature or a faulty
/// certificate is left out of all later paths. A chain with one obvious path costs one validation.
struct PathSearch {
    private typealias Link = IssuerGraph.Link

    /// One certificate of the partial path.
    private struct Step {
        let node: Int
        var issuersTried = 0
    }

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
    /// The path being built, leaf first.
    private var partialPath: [Step] = []
    /// Whether each signature that has been checked was right.
    private var signatures: [Link: Bool] = [:]
    /// Nodes with a fault of their own, which no path can use.
    private var faulty: Set<Int> = []
    /// The fewest links from each node to an anchor, avoiding every fault found so far.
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
            backtrack(to: position)
        }
        return nil
    }

    /// The nodes of the next path that ends at an anchor, not yet validated. A path may also pass through an
    /// anchor, because a pin may name another one further up.
    private mutating func nextCandidate() -> [Int]? {
        while true {
            if partialPath.isEmpty {
                guard lengthen() else { return nil }
                partialPath = [Step(node: 0)]
            } else if !advance() {
                if budget.isExhausted { return nil }
                continue
            }
            if partialPath.count == length, graph.nodes[partialPath[length - 1].node].isAnchor {
                return partialPath.map(\.node)
            }
        }
    }

    /// Moves on to the next length that a path could have. Returns false if there is none.
    private mutating func lengthen() -> Bool {
        guard hasLongerPaths, !faulty.contains(0), let distance = distances[0] else {
            hasLongerPaths = false
            return false
        }
        length = max(length, distance) + 1
        hasLongerPaths = length > Budget.pathLength
        return !hasLongerPaths
    }

    /// Tries the next issuer of the partial path's last certificate. Returns whether the path grew.
    private mutating func advance() -> Bool {
        let top = partialPath[partialPath.count - 1]
        let issuers = graph.nodes[top.node].issuers
        guard top.issuersTried < issuers.count else {
            partialPath.removeLast()
            return false
        }
        partialPath[partialPath.count - 1].issuersTried += 1
        let link = Link(child: top.node, issuer: issuers[top.issuersTried])
        guard budget.spend(.step), isUsable(link), let distance = distances[link.issuer] else { return false }
        let issuer = graph.nodes[link.issuer].certificate
        let wouldLoop = partialPath.contains { graph.nodes[$0.node].certificate.hasSubjectAndKey(of: issuer) }
        if wouldLoop { return false }
        guard partialPath.count + distance < length else {
            hasLongerPaths = true
            return false
        }
        partialPath.append(Step(node: link.issuer))
        return true
    }

    private func isUsable(_ link: Link) -> Bool { signatures[link] != false && !faulty.contains(link.issuer) }

    /// Drops the partial path from `position` on, after a fault was found there.
    private mutating func backtrack(to position: Int) {
        partialPath.removeSubrange(position...)
        distances = graph.distances(over: isUsable)
    }

    /// Checks a path's signatures from the anchor down, so that no key is used before a trusted key has
    /// certified it.
    private mutating func isAuthentic(_ nodes: [Int]) -> Bool {
        for position in nodes.indices.dropLast().reversed() {
            let link = Link(child: nodes[position], issuer: nodes[position + 1])
            if signatures[link] == nil {
                guard budget.spend(.signature) else { return false }
                signatures[link] = isSigned(link)
            }
            if signatures[link] == true { continue }
            if forgery == nil { forgery = nodes[...(position + 1)].map { graph.nodes[$0].certificate } }
            backtrack(to: position + 1)
            return false
        }
        return true
    }

    private func isSigned(_ link: Link) -> Bool {
        let child = graph.nodes[link.child].certificate
        let issuer = graph.nodes[link.issuer].certificate
        if link.child == 0 { return child.isSigned(by: issuer) }
        return Self.authoritySignatures.value(for: child.der.sha256 + issuer.der.sha256) {
            child.isSigned(by: issuer)
        }
    }
}
