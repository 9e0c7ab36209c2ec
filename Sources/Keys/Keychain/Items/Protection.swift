import Support

/// When an item can be read. Each class has its own key.
package enum Protection: String, CaseIterable, Comparable, Sendable, Packable, JSONString {
    case afterFirstUnlock = "after-first-unlock"
    case afterFirstUnlockThisDeviceOnly = "after-first-unlock-this-device-only"
    case whenUnlocked = "when-unlocked"
    case whenUnlockedThisDeviceOnly = "when-unlocked-this-device-only"
    case whenPasscodeSet = "when-passcode-set-this-device-only"

    package var description: String { rawValue }
    package var isThisDeviceOnly: Bool { self != .afterFirstUnlock && self != .whenUnlocked }
    package var survivesLock: Bool { self == .afterFirstUnlock || self == .afterFirstUnlockThisDeviceOnly }

    package static func < (left: Self, right: Self) -> Bool { left.rawValue < right.rawValue }
}
