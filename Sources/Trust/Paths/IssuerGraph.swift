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
        /// The fewest links from here to an anchor; nil if none can be reached.
        var distance: Int?
    }

    /// The leaf first, then in order of distance from it.
    private(set) var nodes: [Node] = []
    /// Whether some possible issuers were left out, for being too many.
    private(set) var isTruncated = false

    init(leaf: Certificate, anchors: [CertificatePool], intermediates: [CertificatePool], at time: Timestamp)
    {
        nodes = [Node(certificate: leaf, isAnchor: anchors.contains { $0.contains(leaf) }, child: nil)]
        discover(anchors: anchors, intermediates: intermediates)
        measureDistances()
        // The likeliest issuer first: one that is valid now, then the nearest to an anchor.
        let ranks = nodes.map { ($0.certificate.isCurrent(at: time) ? 0 : 1, $0.distance ?? .max) }
        for index in nodes.indices { nodes[index].issuers.sort { ranks[$0] < ranks[$1] } }
    }

    /// The shortest path from the leaf to a node.
    func path(to index: Int) -> [Certificate] {
        sequence(first: index) { nodes[$0].child }.map { nodes[$0].certificate }.reversed()
    }

    /// The nodes that are not anchors and whose issuer is nowhere to be found.
    var deadEnds: [Int] { nodes.indices.filter { !nodes[$0].isAnchor && nodes[$0].issuers.isEmpty } }

    private mutating func discover(anchors: [CertificatePool], intermediates: [CertificatePool]) {
        var known = [nodes[0].certificate: 0]
        var next = 0
        while next < nodes.count {
            let child = nodes[next].certificate
            let trusted = anchors.flatMap { $0.named(child.issuerName) }
            let others = intermediates.flatMap { $0.named(child.issuerName) }
            for issuer in (trusted + others).distinct
            where child.identifiesKey(of: issuer) != false && !child.hasSubjectAndKey(of: issuer) {
                if known[issuer] == nil, nodes.count < Budget.certificates {
                    known[issuer] = nodes.count
                    nodes.append(Node(certificate: issuer, isAnchor: trusted.contains(issuer), child: next))
                }
                if let index = known[issuer] { nodes[next].issuers.append(index) } else { isTruncated = true }
            }
            next += 1
        }
    }

    private mutating func measureDistances() {
        var layer = nodes.indices.filter { nodes[$0].isAnchor }
        var distance = 0
        while !layer.isEmpty {
            for index in layer { nodes[index].distance = distance }
            layer = nodes.indices.filter { index in
                nodes[index].distance == nil && nodes[index].issuers.contains { nodes[$0].distance != nil }
            }
            distance += 1
        }
    }
}
