import PKI
import Support

/// Who may have issued whom, going by names and key identifiers alone. No signature is checked here.
struct IssuerGraph {
    struct Node {
        let certificate: Certificate
        let isAnchor: Bool
        /// The node from which this one was first reached; nil for the leaf.
        let child: Int?
        var issuers: [Int] = []
    }

    struct Link: Hashable {
        let child: Int
        let issuer: Int
    }

    /// The leaf first, then in order of distance from it.
    private(set) var nodes: [Node] = []
    /// Whether some possible issuers were left out, for being too many.
    private(set) var isTruncated = false

    init(leaf: Certificate, anchors: [CertificatePool], intermediates: [CertificatePool]) {
        nodes = [Node(certificate: leaf, isAnchor: anchors.contains { $0.contains(leaf) }, child: nil)]
        discover(anchors: anchors, intermediates: intermediates)
    }

    /// The shortest path from the leaf to a node.
    func path(to index: Int) -> [Certificate] {
        sequence(first: index) { nodes[$0].child }.map { nodes[$0].certificate }.reversed()
    }

    /// The nodes that are not anchors and whose issuer is nowhere to be found.
    var deadEnds: [Int] { nodes.indices.filter { !nodes[$0].isAnchor && nodes[$0].issuers.isEmpty } }

    /// For each node, the fewest usable links to an anchor; nil if none can be reached.
    func distances(over isUsable: (Link) -> Bool) -> [Int?] {
        var children = [[Int]](repeating: [], count: nodes.count)
        for (child, node) in nodes.enumerated() {
            for issuer in node.issuers where isUsable(Link(child: child, issuer: issuer)) {
                children[issuer].append(child)
            }
        }
        var distances = [Int?](repeating: nil, count: nodes.count)
        var layer = nodes.indices.filter { nodes[$0].isAnchor }
        var distance = 0
        while !layer.isEmpty {
            for index in layer { distances[index] = distance }
            layer = layer.flatMap { children[$0] }.filter { distances[$0] == nil }.distinct
            distance += 1
        }
        return distances
    }

    /// Adds the leaf's possible issuers, then theirs, and so on, breadth first.
    private mutating func discover(anchors: [CertificatePool], intermediates: [CertificatePool]) {
        var known = [nodes[0].certificate: 0]
        var next = 0
        while next < nodes.count {
            let child = nodes[next].certificate
            let trusted = anchors.flatMap { $0.named(child.issuerName) }
            let others = intermediates.flatMap { $0.named(child.issuerName) }
            for issuer in (trusted + others).distinct {
                let hasOtherKey = child.identifiesKey(of: issuer) == false
                if hasOtherKey || child.hasSubjectAndKey(of: issuer) { continue }
                if known[issuer] == nil, nodes.count < Budget.certificates {
                    known[issuer] = nodes.count
                    nodes.append(Node(certificate: issuer, isAnchor: trusted.contains(issuer), child: next))
                }
                if let index = known[issuer] {
                    nodes[next].issuers.append(index)
                } else {
                    isTruncated = true
                }
            }
            next += 1
        }
    }
}
