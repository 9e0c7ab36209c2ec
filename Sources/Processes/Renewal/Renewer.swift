// Renewal gets an identity's next certificate from its issuer. A `Renewer` makes one attempt: it has the
// keychain make a key and a request, takes that to an `Issuing`, and hands the answer back to be checked. The
// issuers are `CommandIssuer` and `VaultIssuer`. `ProgramRun` runs a program within bounds.

import Glibc
import KeyAgent
import Keychain
import PKI
import Policy
import Support
import Telemetry

/// Turns a certificate request into certificates.
package protocol Issuing {
    /// `request` is PEM. The answer is not parsed here, but by the keychain. It may block.
    func certificates(for request: String) throws(Problem) -> [UInt8]
}

/// One attempt to renew an identity.
package struct Renewer {
    private enum Trigger {
        case due
        case byHand(mayChangeIssuer: Bool)
    }

    private let name: String
    private let settings: RenewalSettings
    private let keychain: any KeychainService
    private let issuer: any Issuing

    package init(
        of name: String, _ settings: RenewalSettings, in keychain: any KeychainService,
        through issuer: any Issuing
    ) {
        self.name = name
        self.settings = settings
        self.keychain = keychain
        self.issuer = issuer
    }

    /// Returns the trail's new line, or nil if the identity is not due or another process is renewing it.
    package func renewIfDue() throws(KeychainError) -> IdentityEvent? {
        let standing = try keychain.renewalStanding(of: name)
        guard standing.isReadyToRenew(at: .now) else { return nil }
        return try renew(from: standing, .due)
    }

    /// Renews whether or not it is due. If another process is at it, this waits for its turn.
    package func renewNow(mayChangeIssuer: Bool) throws(KeychainError) -> IdentityEvent {
        let deadline = ContinuousClock.now + settings.timeout + .minutes(1)
        repeat {
            let standing = try keychain.renewalStanding(of: name)
            if !standing.isBeingRenewed(at: .now),
                let event = try renew(from: standing, .byHand(mayChangeIssuer: mayChangeIssuer))
            {
                return event
            }
            usleep(200_000)
        } while ContinuousClock.now < deadline
        throw KeychainError(
            .notAvailable, "another process is renewing \(name.quoted)",
            hint: "`pingate identity show \(name)` says how that ends")
    }

    /// Nil if another process has begun since `standing` was read.
    private func renew(from standing: RenewalStanding, _ trigger: Trigger)
        throws(KeychainError) -> IdentityEvent?
    {
        let lease = RenewalLease(
            machine: machineName, process: Int(getpid()),
            until: standing.leaseEnd(forAttemptOf: settings.timeout, at: .now))
        let plan = RenewalPlan(
            request: CertificateRequest(
                subject: settings.subject, alternativeNames: settings.alternativeNames),
            algorithm: settings.keyType?.algorithm, basis: standing, lease: lease)
        do throws(KeychainError) {
            guard let request = try keychain.beginRenewal(of: name, plan) else { return nil }
            let pem = PEMBlock(label: "CERTIFICATE REQUEST", der: request).text
            let certificates = try failing(as: .notAvailable) { try issuer.certificates(for: pem) }
            var answer = RenewalAnswer(to: request, certificates: certificates)
            // Vault has proved who it is, and its role names the issuer, so a change of CA there is meant.
            answer.mayChangeIssuer = settings.vault != nil
            if case .byHand(let mayChangeIssuer) = trigger {
                answer.mayEndSooner = true
                if mayChangeIssuer { answer.mayChangeIssuer = true }
            }
            return try keychain.finishRenewal(of: name, with: answer, from: settings.issuerName)
        } catch {
            // If this fails too, the lease runs out by itself.
            try? keychain.perform(.upkeep(.abandonRenewal(name, lease, error.problem)))
            throw error
        }
    }
}

extension RenewalStanding {
    package func isReadyToRenew(at now: Timestamp) -> Bool { nextAttempt <= now && !isBeingRenewed(at: now) }

    /// A lease from this machine counts only while its process lives. One with this process's id is left from
    /// an attempt that is over, or from before a container's restart.
    fileprivate func isBeingRenewed(at now: Timestamp) -> Bool {
        guard let lease = state.lease, now < lease.until else { return false }
        guard lease.machine == machineName, let process = pid_t(exactly: lease.process), process > 0 else {
            return true
        }
        return process != getpid() && (kill(process, 0) == 0 || errno != ESRCH)
    }
}

extension RenewalSettings {
    /// The issuer, as the trail and the log name it. A command's arguments are left out, as they may be secret.
    package var issuerName: String {
        switch issuer {
        case .vault(let vault): "vault \(vault.url.text)"
        case .command(let words, _): "command \(words.first ?? "")"
        }
    }
}
