"""Finding the signature behind a decision's id, and taking one out of a model."""

from typing import NamedTuple

from penward import models
from penward.edge.protocol.decisions import Capture, Decision
from penward.edge.protocol.errors import Denial, Mistake
from penward.edge.service import templates
from penward.edge.service.terminal import Terminal
from penward.edge.store.record import Mark, Window, fingerprint
from penward.edge.store.writers import Writer, decision_mark, terminal_mark
from penward.models.errors import UnlikeError
from penward.models.verdict import TemplateUpdate


class Sale(NamedTuple):
    """What is held of a decision or capture. One that another terminal made is known only by its marks."""

    terminal: Terminal
    id: str | int
    signed: Decision | Capture | None
    position: int | None  # in the journal
    writer: Writer | None
    marks: dict[Window, Mark]

    @classmethod
    def find(cls, terminal: Terminal, decision: str | int) -> Sale:
        writers, entry = terminal.store.writers, terminal.store.journal.find(decision)
        signed, marked = entry and entry.signed, writers.marked(decision)
        assert signed is None or isinstance(signed, Decision | Capture)
        if signed:  # tills may use the same ids, so only this terminal's marks are this sale's
            ours = decision_mark(decision, signed.terminal)
            marked = [
                each for each in marked if each[0].name == signed.writer and ours.startswith(each[2].decision)
            ]
        elif len({(writer.name, mark.decision) for writer, _, mark in marked}) > 1:
            raise Mistake(
                "ambiguous_id", f"several terminals have a decision {decision!r}", "ask the one that made it"
            )
        writer = marked[0][0] if marked else writers.find(signed.writer) if signed and signed.writer else None
        marks = {window: mark for _, window, mark in marked}
        return cls(terminal, decision, signed, entry and entry.position, writer, marks)

    @property
    def mark(self) -> bytes:
        """How marks name it."""
        made_at = self.signed.terminal if self.signed else self.terminal.settings.terminal
        return next((mark.decision for mark in self.marks.values()), decision_mark(self.id, made_at))

    @property
    def maker(self) -> str | None:
        """The other terminal that made it, if its name has been heard."""
        membership = self.terminal.fleet.membership
        names = membership.peers.values() if membership else ()
        return next((name for name in names if self.mark.endswith(terminal_mark(name))), None)

    def standing(self, window: Window) -> Mark | None:
        return mark if (mark := self.marks.get(window)) and mark.stands else None

    def kept_ink(self) -> models.Signature | None:
        from penward.edge.capture import ink

        packed = self.terminal.store.kept_ink.find(self.id, self.terminal.settings.confirm_hours * 3600)
        return ink.unpack(packed) if packed else None

    def learned_ink(self) -> bytes | None:
        """The packed copy that a model, or the writer's known forgeries, hold."""
        marks = [mark for window in ("updates", "forgeries") if (mark := self.standing(window))]
        if not (self.writer and marks):
            return None
        writers = self.terminal.store.writers
        for _, packed in writers.contents(self.writer, marks):
            return packed
        inside = models.WriterModel.from_bytes(writers.enrolled_model(self.writer).model).updates
        return next((each.ink for each in inside if fingerprint(each.ink) == marks[0].attachment), None)

    def any_ink(self) -> models.Signature:
        from penward.models.verifier.template import unpack_ink

        if signature := self.kept_ink():
            return signature
        if packed := self.learned_ink():
            return unpack_ink(packed)
        raise self.no_ink()

    def no_ink(self) -> Denial:
        """The error that says why its ink cannot be had."""
        problem, hours = f"no ink is kept for {self.id!r}", self.terminal.settings.confirm_hours
        if self.signed:
            why = f"ink expires after {hours:g} hours, and is not kept of a retry, a replay or after erasure"
            return Denial("no_ink", problem, why)
        if not self.marks:
            advice = "check the id, and ask the terminal that made it"
            return Denial("no_ink", f"this terminal has no decision or capture {self.id!r}", advice)
        maker = self.maker
        return Denial("no_ink", f"{problem} here", f"ask terminal {maker or 'that made it'}", terminal=maker)


def dependants(loaded: templates.Loaded, unlearned: Mark) -> list[tuple[Window, Mark]]:
    """Withdrawals of the later updates that only the unlearned signature made look like the writer's."""
    from penward.models.verifier.template import unpack_ink

    later = {mark.attachment: mark for mark in loaded.writer.record.standing("updates") if mark > unlearned}
    kept: list[TemplateUpdate] = []
    withdrawals: list[tuple[Window, Mark]] = []
    for update in loaded.updates:
        if mark := later.get(fingerprint(update.ink)):
            model, signature = loaded.model.with_updates(kept), unpack_ink(update.ink)
            if not _would_learn(model, signature, update.origin):
                withdrawals.append(("updates", mark.revised(stands=False)))
                continue
        if fingerprint(update.ink) != unlearned.attachment:
            kept.append(update)
    return withdrawals


async def load_if_enrolled(terminal: Terminal, writer: Writer | None) -> templates.Loaded | None:
    return await templates.load(terminal, writer.name) if writer and writer.record.model else None


def _would_learn(model: models.WriterModel, signature: models.Signature, origin: str) -> bool:
    if origin == "accepted":
        return model.verify(signature).outcome == "accept"
    try:
        model.update_from(signature)
    except UnlikeError:
        return False
    return True
