import CP11Kit

/// Attributes that a token's object has, or is to have.
struct TokenTemplate {
    private var values: [CK_ATTRIBUTE_TYPE: [UInt8]] = [:]

    subscript(type: CK_ATTRIBUTE_TYPE) -> [UInt8]? {
        get { values[type] }
        set { values[type] = newValue }
    }

    func with(_ type: CK_ATTRIBUTE_TYPE, number: CK_ULONG) -> TokenTemplate {
        var template = self
        template[type] = withUnsafeBytes(of: number) { Array($0) }
        return template
    }

    func with(_ flags: [CK_ATTRIBUTE_TYPE: Bool]) -> TokenTemplate {
        var template = self
        for (type, isSet) in flags { template[type] = [isSet ? 1 : 0] }
        return template
    }

    func withAttributes<Value>(_ body: (UnsafeMutablePointer<CK_ATTRIBUTE>?, CK_ULONG) -> Value) -> Value {
        var attributes = values.map { type, bytes in
            let copy = UnsafeMutableRawBufferPointer.allocate(byteCount: bytes.count, alignment: 8)
            copy.copyBytes(from: bytes)
            return CK_ATTRIBUTE(type: type, pValue: copy.baseAddress, ulValueLen: CK_ULONG(bytes.count))
        }
        defer { for attribute in attributes { attribute.pValue?.deallocate() } }
        return body(&attributes, CK_ULONG(values.count))
    }
}
