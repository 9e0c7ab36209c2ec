import FoundationEssentials

extension Sequence<UInt8> {
    /// Lower case, without separators.
    package var hex: String {
        let digits = Array("0123456789abcdef".utf8)
        return String(decoding: flatMap { [digits[Int($0 >> 4)], digits[Int($0 & 15)]] }, as: UTF8.self)
    }

    package var base64: String { Data(self).base64EncodedString() }

    /// The alphabet for URLs, without padding.
    package var base64URL: String {
        String(base64.prefix { $0 != "=" }.map { $0 == "+" ? "-" : $0 == "/" ? "_" : $0 })
    }
}

extension [UInt8] {
    package init?(hex: some StringProtocol) {
        let digits = hex.utf8.compactMap(\.hexDigitValue)
        guard digits.count == hex.utf8.count, digits.count.isMultiple(of: 2) else { return nil }
        self = stride(from: 0, to: digits.count, by: 2).map { digits[$0] << 4 | digits[$0 + 1] }
    }

    /// Standard alphabet, padded, without white space.
    package init?(base64: some StringProtocol) {
        guard let data = Data(base64Encoded: String(base64)) else { return nil }
        self.init(data)
    }

    package init?(base64URL text: some Collection<UInt8>) {
        guard !text.contains(where: "+/=".utf8.contains) else { return nil }
        let standard = text.map { $0 == UInt8(ascii: "-") ? 0x2B : $0 == UInt8(ascii: "_") ? 0x2F : $0 }
        let padding = String(repeating: "=", count: (4 - standard.count % 4) % 4)
        self.init(base64: String(decoding: standard, as: UTF8.self) + padding)
    }
}

extension UInt8 {
    @inlinable package var hexDigitValue: UInt8? {
        switch self {
        case 0x30...0x39: self - 0x30
        case 0x41...0x46: self - 0x37
        case 0x61...0x66: self - 0x57
        default: nil
        }
    }

    @inlinable package var isASCIIDigit: Bool { self &- 0x30 < 10 }
}

extension FixedWidthInteger {
    /// ASCII digits only, where `init?(_:)` would also take a sign.
    @inlinable package init?(digits: some StringProtocol) {
        let text = String(digits)
        guard text.utf8.allSatisfy(\.isASCIIDigit) else { return nil }
        self.init(text)
    }
}
