import Addresses
import EventLoop
import KeySource
import PKI
import Support
import TLS

/// The certificates that callers are shown, for all loops. They share one key, which exists only in this
/// process and is replaced daily, along with the callers' sessions.
package final class LeafIssuer: Sendable {
    struct Leaf: Sendable {
        let certificate: Certificate
        let issuers: [Certificate]
        let key: PrivateKey
        let context: TLSContext
        /// Ties session tickets to the host.
        let scope: [UInt8]
    }

    /// All that is kept for one host.
    private struct Issued {
        let certificate: StoredCertificate
        let scope: [UInt8]
    }

    private struct Batch {
        let authority: Identity
        /// Callers hold the root themselves, and need everything below it.
        let issuers: [Certificate]
        let key: PrivateKey
        let context: TLSContext
        /// When it may be used. It ends early if the clock is put back to before it was made.
        let period: Range<Timestamp>
        var leaves: [HostName: Issued] = [:]

        /// A copy for use outside the lock. With the leaves in it, adding one would copy them all.
        func withoutLeaves(ifUsableAt now: Timestamp) -> Batch? {
            guard period.contains(now) else { return nil }
            return Batch(authority: authority, issuers: issuers, key: key, context: context, period: period)
        }

        func leaf(showing certificate: Certificate, scope: [UInt8]) -> Leaf {
            Leaf(certificate: certificate, issuers: issuers, key: key, context: context, scope: scope)
        }
    }

    private static let batchLifetime = Duration.days(1)
    /// Far longer than a leaf is used for, and dated back, for callers whose clocks are off.
    private static let leafLifetime = Duration.days(7)

    private let identities: any IdentitySource
    private let batch = Guarded<Batch?>(nil)
    private let issuing = SingleFlight<HostName, Result<Leaf, Problem>>()

    package init(identities: any IdentitySource) { self.identities = identities }

    /// Starts afresh if the CA has been replaced. It blocks.
    package func authorityMayHaveChanged() {
        guard let current = try? identities.authority() else { return }
        batch.withLock { batch in
            guard let old = batch?.authority else { return }
            if old.certificate != current.certificate || old.issuers != current.issuers { batch = nil }
        }
    }

    /// Callers then make one full handshake each.
    func forgetSessions() { batch.withLock { $0?.context }?.forgetSessions() }

    func leaf(for host: HostName, keepingUpTo limit: Int) async throws(Problem) -> Leaf {
        if let known = knownLeaf(for: host) { return known }
        return try await issuing.run(host) {
            await WorkerPool.waiting.run {
                Result { () throws(Problem) in try self.issue(for: host, at: .now, keepingUpTo: limit) }
            }
        }.get()
    }

    private func knownLeaf(for host: HostName) -> Leaf? {
        let now = Timestamp.now
        let known = batch.withLock { batch -> (batch: Batch, issued: Issued)? in
            guard let issued = batch?.leaves[host], let current = batch?.withoutLeaves(ifUsableAt: now) else {
                return nil
            }
            return (current, issued)
        }
        // The certificate may have to be parsed again, which is too slow to do under the lock.
        guard let known, let certificate = known.issued.certificate.certificate else { return nil }
        return known.batch.leaf(showing: certificate, scope: known.issued.scope)
    }

    private func issue(for host: HostName, at now: Timestamp, keepingUpTo limit: Int) throws(Problem) -> Leaf
    {
        if let known = knownLeaf(for: host) { return known }
        let current = try currentBatch(at: now)
        let authority = current.authority
        guard now < authority.certificate.notAfter else {
            throw Problem(
                "it expired at \(authority.certificate.notAfter)", hint: "replace it with `pingate ca rotate`"
            )
        }
        let draft = CertificateDraft(
            commonName: host.text, role: .server([host]), key: current.key.publicKey,
            validity: (current.period.lowerBound - .days(1))...min(
                now + Self.leafLifetime, authority.certificate.notAfter))
        let leaf = current.leaf(showing: try draft.signed(by: authority), scope: Array(host.text.utf8).sha256)
        let issued = Issued(certificate: StoredCertificate(leaf.certificate), scope: leaf.scope)
        return batch.withLock { batch in
            guard batch?.key === leaf.key else { return leaf }
            while batch?.leaves.count ?? 0 >= limit, let victim = batch?.leaves.keys.first {
                batch?.leaves[victim] = nil
            }
            batch?.leaves[host] = issued
            return leaf
        }
    }

    private func currentBatch(at now: Timestamp) throws(Problem) -> Batch {
        if let current = batch.withLock({ $0?.withoutLeaves(ifUsableAt: now) }) { return current }
        let authority = try identities.authority()
        let fresh: Batch
        do {
            fresh = Batch(
                authority: authority,
                issuers: ([authority.certificate] + authority.issuers).filter { !$0.isSelfIssued },
                key: try PrivateKey(generating: .ec(bits: 256)), context: try .server(),
                period: (now - .minutes(1))..<max(
                    now, min(now + Self.batchLifetime, authority.certificate.notAfter)))
        } catch {
            throw Problem("cannot set up TLS: \(error)")
        }
        return batch.withLock { batch in
            if let rival = batch?.withoutLeaves(ifUsableAt: now) { return rival }
            batch = fresh
            return fresh
        }
    }
}
