"""Judges each request once both of its sides have ended, and reports on the run."""

from collections import Counter

from plan import HARMLESS_FAULTS, Habit
from records import Ending

EXAMPLES_PER_HEADING = 5


def judge(record, disturbances):
    """Adds to the record's failures, and returns what became of the request."""
    check_endings(record)
    check_repeats(record)
    fault = record.plan.fault
    if is_whole(record):
        outcome = "whole"
    elif record.plan.exceeds_head_limit or (fault and fault.kind not in HARMLESS_FAULTS):
        outcome = "cut or refused, by its own fault"
    elif cause := outside_cause(record, disturbances):
        outcome = f"cut or refused, since {cause}"
    else:
        outcome = "failed"
        if not record.failures:
            record.fail("a request that nothing disturbed did not arrive whole")
    return "failed" if record.failures else outcome


def check_endings(record):
    plan = record.plan
    caller = record.caller
    if caller.ending is Ending.WHOLE:
        was_sent = any(arrival.has_sent_all for arrival in record.arrivals)
        if not was_sent or caller.received != plan.download.size:
            record.fail("a cut response looked whole")
    for arrival in record.arrivals:
        if arrival.ending is Ending.WHOLE and (
            not caller.has_sent_all or arrival.received != plan.upload.size
        ):
            record.fail("a cut upload looked whole")


def check_repeats(record):
    plan = record.plan
    is_repeatable = plan.method == "GET" and not plan.upload.size
    if len(record.arrivals) > 1 and not is_repeatable:
        record.fail("a request that must not be repeated arrived twice")


def is_whole(record):
    if record.caller.ending is not Ending.WHOLE or not record.arrivals:
        return False
    return record.plan.habit is Habit.DECLINES_BODY or record.arrivals[-1].ending is Ending.WHOLE


def outside_cause(record, disturbances):
    if record.caller.is_connection_broken:
        return "its caller broke a shared connection"
    if any(arrival.is_connection_broken for arrival in record.arrivals):
        return "its origin broke a shared connection"
    if record.has_waited_behind_stall:
        return "its origin stalled after answering the request before"
    return next((each.cause for each in disturbances if each.explains(record)), None)


class Report:
    def __init__(self, command):
        """`command` repeats the run."""
        self.command = command
        self.outcomes = Counter()
        self.failures = Counter()

    def take(self, ledger):
        """Judges everything in the ledger, and empties it."""
        for record in ledger.records.values():
            self.outcomes[judge(record, ledger.disturbances)] += 1
            for heading, particulars in record.failures:
                self.show(heading, particulars, self.describe(record))
        for heading, particulars in ledger.failures:
            self.show(heading, particulars, [])
        ledger.records.clear()
        ledger.disturbances.clear()
        ledger.failures.clear()

    def describe(self, record):
        return [
            f"request {record.number}, which took {record.ended - record.started:.2f} s: {record.plan}",
            f"the caller saw: {record.caller}",
            *(f"the origin saw: {arrival}" for arrival in record.arrivals),
            f"repeat its session alone: {self.command} --session {record.session}",
        ]

    def show(self, heading, particulars, lines):
        self.failures[heading] += 1
        if self.failures[heading] <= EXAMPLES_PER_HEADING:
            title = f"FAILED: {heading}: {particulars}" if particulars else f"FAILED: {heading}"
            print(title, *lines, f"repeat the run: {self.command}", sep="\n    ", flush=True)

    def summarize(self):
        print(f"{self.outcomes.total()} requests:")
        for outcome, count in self.outcomes.most_common():
            print(f"{count:8} {outcome}")
        print(f"{self.failures.total()} failures" + (":" if self.failures else ""))
        for heading, count in self.failures.most_common():
            print(f"{count:8} {heading}")
