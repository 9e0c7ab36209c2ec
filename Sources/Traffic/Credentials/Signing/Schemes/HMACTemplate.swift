import HTTP
import PKI
import Policy
import Support

/// An HMAC of a message that the configuration spells out.
extension HMACSettings: SigningScheme {
    func needsBody(of head: RequestHead) -> Bool { coversBody }

    func sign(_ request: inout SignableRequest, with key: SigningKey) throws(SigningFailure) {
        // A variable has one value in the message and in every header.
        let now = request.now
        var values: [Variable: [UInt8]] = [:]
        var signature: [UInt8] = []
        func value(of variable: Variable, in request: SignableRequest) throws(SigningFailure) -> [UInt8] {
            if let known = values[variable] { return known }
            let made: [UInt8]
            switch variable {
            case .request(let part): made = try part.value(in: request, at: now)
            case .header(let name): made = try request.requiredValue(of: name)
            case .signature(.hex): made = Array(signature.hex.utf8)
            case .signature(.base64): made = Array(signature.base64.utf8)
            case .signature(.base64url): made = Array(signature.base64URL.utf8)
            }
            values[variable] = made
            return made
        }
        func set(_ header: Header, in request: inout SignableRequest) throws(SigningFailure) {
            let text = try header.value.filled { variable throws(SigningFailure) in
                try value(of: variable, in: request)
            }
            request.set(header.name, to: text, isSecret: header.carriesSignature)
        }

        // These come first, so that a `{header:NAME}` in the message reads what leaves.
        for header in headers where !header.carriesSignature { try set(header, in: &request) }
        let text = try message.filled { variable throws(SigningFailure) in
            try value(of: variable, in: request)
        }
        request.note("message", text)
        signature = try hash.digest.of(text, keyedBy: key.secret)
        for header in headers where header.carriesSignature { try set(header, in: &request) }
    }
}

extension HMACSettings.RequestPart {
    fileprivate func value(in request: SignableRequest, at now: Timestamp) throws(SigningFailure) -> [UInt8] {
        switch self {
        case .timestamp: Array(String(now.seconds).utf8)
        case .milliseconds: Array(String(now.milliseconds).utf8)
        case .isoTime: Array(now.description.utf8)
        case .date: Array(now.httpDate.utf8)
        case .id: Array(String.randomUUID().utf8)
        case .method: Array(request.head.methodName.utf8)
        case .host: Array(request.authority.utf8)
        case .path: request.path
        case .query: request.query
        case .target: request.target
        case .url: request.url
        case .body: request.body
        case .hexBodyHash: Array(try SignatureScheme.Digest.sha256.of(request.body).hex.utf8)
        case .base64BodyHash: Array(try SignatureScheme.Digest.sha256.of(request.body).base64.utf8)
        }
    }
}
