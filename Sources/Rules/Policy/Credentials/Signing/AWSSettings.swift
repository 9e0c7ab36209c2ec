import Support

/// `scheme: aws-sigv4`.
package struct AWSSettings: Hashable, Sendable {
    package let accessKeyID: String
    package let region: String
    package let service: String
    /// Whether the body is left out of the signature, so that it can stream.
    package let leavesBodyUnsigned: Bool

    init(_ values: SignatureSettings.Values) throws(Problem) {
        accessKeyID = try values.required(.accessKeyID).headerWord("an access key's ID")
        region = try values.required(.region).headerWord("a region")
        service = try values.required(.service).headerWord("a service's signing name")
        leavesBodyUnsigned = try values[.unsignedPayload]?.boolean() ?? false
    }
}
