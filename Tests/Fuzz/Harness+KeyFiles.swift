import COpenSSL
import Keychain
import Support

@testable import Inspection
@testable import PKI
@testable import Policy

private let password = "changeit"
/// OpenSSL's legacy provider is loaded once and never unloaded, which the leak check would report.
private let hasLegacyCiphers: Bool = fixture { EncryptedKey.hasLegacyCiphers }

extension Harness {
    /// Each input is read as a file of keys and certificates, and as a file of exported chains.
    static let keyFiles = Harness(name: "key-files", seeds: fixture(keyFileSeeds)) { input in
        _ = hasLegacyCiphers
        return [isKeyFile(Array(input)), isChainFile(Array(input))].contains(true)
    }
}

private func read(_ bytes: [UInt8]) -> KeyFile? {
    try? KeyFile(bytes, from: "input") { _, _ in FilePassword(password.utf8) }
}

/// The file's keys and certificates in a form that can be compared, which is also a PEM file of them.
private func blocks(of file: KeyFile?) -> [String]? {
    file?.entries.compactMap { entry -> String? in
        switch entry.content {
        case .certificate(let certificate, _): certificate.pem
        case .privateKey(let key): PEMBlock(label: "PUBLIC KEY", der: key.publicKey.der).text
        case .publicKey, .request, .unopenedKey, .otherBlock, .other: nil
        }
    }
}

/// A file holds the same as Base64 and with other line endings, and what it holds can be written and read again.
private func isKeyFile(_ bytes: [UInt8]) -> Bool {
    _ = try? PrivateKeyRedaction.apply(to: bytes, from: "input")
    let file = read(bytes)
    let found = blocks(of: file)
    if KeyFile.withoutBase64(bytes) == bytes {
        precondition(blocks(of: read(Array(bytes.base64.utf8))) == found)
    }
    let newline = UInt8(ascii: "\n")
    if bytes.first == UInt8(ascii: "-"), bytes.allSatisfy({ $0 >= 0x20 || $0 == newline }) {
        precondition(blocks(of: read(bytes.flatMap { $0 == newline ? [0x0D, newline] : [$0] })) == found)
    }
    guard let file else { return false }
    for entry in file.entries {
        _ = entry.passedOver
        if let certificate = entry.content.certificate {
            precondition((try? read(Array(certificate.pem.utf8))?.certificates()) == [certificate])
        }
        if case .privateKey(let key) = entry.content, let stored = try? key.pkcs8() {
            precondition(PrivateKey.decoding(stored)?.publicKey.der == key.publicKey.der)
        }
    }
    return !file.entries.isEmpty
}

/// What is exported again has the same chains, for the same endpoints and with the same verdicts.
private func isChainFile(_ bytes: [UInt8]) -> Bool {
    func sightings(in history: ChainHistory) -> Set<String> {
        let passed = history.passed.map { "\($0.endpoint) \($0.chain.map(\.pem)) \($0.path.map(\.pem))" }
        return Set(passed + history.refused.map { "\($0.endpoint) \($0.chain.map(\.pem)) \($0.kind)" })
    }
    guard let history = try? ChainHistory(bytes, from: "input", since: nil) else { return false }
    let exported = history.exported.map(\.text).joined(separator: "\n")
    let again = try? ChainHistory(Array(exported.utf8), from: "exported", since: nil)
    precondition(again.map(sightings) == sightings(in: history))
    return !history.isEmpty
}

/// Passwords are hashed for two rounds, which keeps the runs quick.
private func keyFileSeeds() throws -> [[UInt8]]? {
    let root = Identity.root(named: "root")
    let key = try PrivateKey(generating: .ec(bits: 256))
    let leaf = root.issue("client", as: .client, to: key.publicKey, daysLeft: 30)
    let plain = try key.pkcs8().exposed

    let info = EVP_PKEY2PKCS8(key.pointer)
    defer { PKCS8_PRIV_KEY_INFO_free(info) }
    let encrypted = PKCS8_encrypt(-1, EVP_aes_128_cbc(), password, -1, nil, 0, 2, info)
    defer { X509_SIG_free(encrypted) }
    let stores = [NID_aes_128_cbc, -1].map { cipher in
        let store = PKCS12_create(password, "name", key.pointer, leaf.pointer, nil, cipher, cipher, 2, 2, 0)
        defer { PKCS12_free(store) }
        return encodeDER { i2d_PKCS12(store, $0) }
    }
    let traditional = printedText {
        PEM_write_bio_PrivateKey_traditional(
            $0, key.pointer, EVP_aes_128_cbc(), password, Int32(password.utf8.count), nil, nil)
    }
    let bundle = PKCS7_new()
    defer { PKCS7_free(bundle) }
    PKCS7_set_type(bundle, NID_pkcs7_signed)
    PKCS7_content_new(bundle, NID_pkcs7_data)
    PKCS7_add_certificate(bundle, leaf.pointer)

    let pem = leaf.pem.json.text
    let time = fixtureTime.json.text
    let texts = [
        leaf.pem + "notes\n" + PEMBlock(label: "PRIVATE KEY", der: plain).text + "# " + root.certificate.pem,
        PEMBlock(label: "PUBLIC KEY", der: key.publicKey.der).text, pem, leaf.der.base64, traditional,
        #"{"version":1,"host":"a.test","port":443,"last_seen":\#(time),"chain":[\#(pem)],"validated_path":[\#(pem)]}"#,
        #"{"host":"::1","port":1,"time":\#(time),"kind":"expired","action":"blocked","chain":[\#(pem)]}"#,
    ]
    let binaries = [
        leaf.der + root.certificate.der, plain, encodeDER { i2d_X509_SIG(encrypted, $0) },
        encodeDER { i2d_PKCS7(bundle, $0) },
    ]
    return texts.map(\.latin1) + binaries + stores
}
