import Support

/// A keychain failure: a status for programs, and a message for people.
package struct KeychainError: Error, Hashable, Sendable, CustomStringConvertible {
    /// The raw values are Apple's OSStatus numbers.
    package enum Status: Int, CaseIterable, Sendable {
        case unimplemented = -4
        case diskFull = -34
        case inputOutput = -36
        case parameter = -50
        case badRequest = -909
        case notAvailable = -25291
        case authenticationFailed = -25293
        case noSuchKeychain = -25294
        case duplicateItem = -25299
        case itemNotFound = -25300
        case dataTooLarge = -25302
        case noSuchAttribute = -25303
        case locked = -25308
        case presenceRequired = -25315
        case notExportable = -25316
        case damaged = -26275
        case missingEntitlement = -34018

        package var appleName: String {
            switch self {
            case .unimplemented: "errSecUnimplemented"
            case .diskFull: "errSecDiskFull"
            case .inputOutput: "errSecIO"
            case .parameter: "errSecParam"
            case .badRequest: "errSecBadReq"
            case .notAvailable: "errSecNotAvailable"
            case .authenticationFailed: "errSecAuthFailed"
            case .noSuchKeychain: "errSecNoSuchKeychain"
            case .duplicateItem: "errSecDuplicateItem"
            case .itemNotFound: "errSecItemNotFound"
            case .dataTooLarge: "errSecDataTooLarge"
            case .noSuchAttribute: "errSecNoSuchAttr"
            case .locked: "errSecInteractionNotAllowed"
            case .presenceRequired: "errSecInteractionRequired"
            case .notExportable: "errSecDataNotAvailable"
            case .damaged: "errSecDecode"
            case .missingEntitlement: "errSecMissingEntitlement"
            }
        }
    }

    package let status: Status
    package let problem: Problem

    package init(_ status: Status, _ problem: Problem) {
        self.status = status
        self.problem = problem
    }

    package init(_ status: Status, _ message: String, hint: String? = nil) {
        self.init(status, Problem(message, hint: hint))
    }

    package static func damaged(_ what: String) -> KeychainError {
        KeychainError(
            .damaged, "\(what) is damaged or was tampered with",
            hint: "run `pingate keychain verify`, and restore the keychain from a backup")
    }

    package var description: String { problem.description }
}

/// Runs `body`, and turns any other error into a `KeychainError` with this status.
package func failing<Value>(as status: KeychainError.Status, _ body: () throws -> Value)
    throws(KeychainError) -> Value
{
    do { return try body() } catch {
        if let known = error as? KeychainError { throw known }
        throw KeychainError(status, error as? Problem ?? Problem("\(error)"))
    }
}

/// Runs `body`, and turns any error into a `Problem`, for callers that have no use for a status.
package func asProblem<Value>(_ body: () throws -> Value) throws(Problem) -> Value {
    do { return try failing(as: .inputOutput, body) } catch { throw error.problem }
}
