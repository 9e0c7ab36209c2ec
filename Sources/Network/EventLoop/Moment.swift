import Glibc
import Support

/// A point on a loop's monotonic clock.
package struct Moment: Comparable, Sendable {
    package let milliseconds: Int64

    package init(milliseconds: Int64) { self.milliseconds = milliseconds }

    package static var never: Moment { Moment(milliseconds: .max) }

    static var current: Moment {
        var time = timespec()
        clock_gettime(CLOCK_MONOTONIC, &time)
        return Moment(milliseconds: Int64(time.tv_sec) * 1000 + Int64(time.tv_nsec) / 1_000_000)
    }

    package func milliseconds(since earlier: Moment) -> Int64 { milliseconds - earlier.milliseconds }

    package func adding(milliseconds span: Int64) -> Moment { Moment(milliseconds: milliseconds + span) }

    package static func + (start: Self, span: Duration) -> Self {
        start.adding(milliseconds: span.wholeMilliseconds)
    }

    package static func < (left: Self, right: Self) -> Bool { left.milliseconds < right.milliseconds }
}
