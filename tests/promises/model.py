"""What each of two devices must and must not know of a marker word, given the steps so far."""

from collections import Counter
from dataclasses import dataclass, field

LIVE, ARCHIVED, PURGED, UNHEARD = "live", "archived", "purged", "unheard"
# The documented behaviour allows either outcome. Its scope holds all the same.
OPEN = "open"


@dataclass(eq=False)
class Marker:
    """`origin` is its conversation or note. `hidden` is "off", "private" or "private in a note"."""

    word: str
    scope: str
    origin: str
    hidden: str = ""
    # The markers on its line, and those of the reply to it.
    line: list = field(default_factory=list)
    reply: list = field(default_factory=list)
    is_reply: bool = False


@dataclass(eq=False)
class Step:
    device: str
    # The steps that the device had made or heard of.
    after: frozenset
    said: set = field(default_factory=set)
    # A removal takes these wholly, and of those only some of the places that say them.
    takes: set = field(default_factory=set)
    thins: set = field(default_factory=set)
    purges: bool = False
    # The origins of which a delete takes a file or whole turns.
    origins: set = field(default_factory=set)
    # The name and the scope with which it is restored.
    name: str = ""
    scope: str = ""
    # The removal that it restores, or makes final.
    restores: "Step | None" = None
    settles: "Step | None" = None

    def is_beside(self, other):
        return other is not self and other not in self.after and self not in other.after


class Model:
    def __init__(self, devices):
        self.markers, self.steps = [], []
        self.heard = {device: set() for device in (*devices, "remote")}
        self.verdicts = Counter()

    def add(self, device, **fields):
        step = Step(device, frozenset(self.heard[device]), **fields)
        self.steps.append(step)
        self.heard[device].add(step)
        return step

    def sync(self, device):
        self.heard["remote"] |= self.heard[device]
        self.heard[device] |= self.heard["remote"]

    def known(self, device):
        return [step for step in self.steps if step in self.heard[device]]

    def restorable(self, device):
        steps = self.known(device)
        closed = {step.restores or step.settles for step in steps}
        return [step for step in steps if step.name and step not in closed]

    def having(self, device, *states):
        return [m for m in self.markers if not m.hidden and self.state(device, m) in states]

    def state(self, device, marker):
        steps = self.known(device)
        if not any(marker in step.said for step in steps):
            return UNHEARD
        removals = [step for step in steps if marker in step.takes | step.thins]
        if any(step.purges and marker in step.takes for step in removals):
            return PURGED
        # What one device adds to a note while the other purges that note goes with it.
        purges = [step for step in steps if step.purges and marker.origin in step.origins]
        if marker.origin.endswith(".md") and any(
            purge.is_beside(step) for purge in purges for step in steps if marker in step.said
        ):
            return OPEN
        waiting = self.restorable(device)
        for removal in removals:
            if marker in removal.thins:
                # The other places may have gone too: merged into this one, or on the other device.
                if len(removals) > 1 or any(map(removal.is_beside, steps)):
                    return OPEN
            elif removal not in waiting:
                # Lines that are restored follow their file, which a later delete may have taken.
                restores = [step for step in steps if step.restores is removal]
                for other in (step for step in steps if marker.origin in step.origins):
                    is_meanwhile = not any(one in other.after for one in restores)
                    if is_meanwhile and (other.purges or other in waiting):
                        return OPEN
        if not (archiving := [s for s in removals if marker in s.takes and s in waiting]):
            is_raced = any(a.is_beside(b) and b.purges for a in removals for b in steps)
            return OPEN if is_raced and any(marker.origin in s.origins for s in steps) else LIVE
        # What one device edits while the other deletes it stays.
        return OPEN if any(a.is_beside(b) for a in archiving for b in steps) else ARCHIVED
