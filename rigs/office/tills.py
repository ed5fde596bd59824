"""Simulated terminals: the real service, store and MQTT front of each, all on one loop, with no pad."""

import asyncio
import json
import uuid
from contextlib import AsyncExitStack
from functools import cache

import msgspec

from penward.edge.api.mqtt.front import MqttFront
from penward.edge.daemon import open_service
from penward.edge.protocol.streams import STREAM_OF
from penward.edge.service.call import Caller
from penward.edge.service.reporting import Reporter
from penward.edge.service.upkeep import tidy
from penward.edge.service.worker import stored_form
from penward.edge.settings import MqttSettings, Settings
from penward.models import enrol
from penward.models.synthesis import SyntheticWriter
from tests.system.rig import DOT

FORGETS_AFTER_S = 5  # with an office's key, so that a false acknowledgement would soon lose a record
_HAND, _STRANGER = SyntheticWriter(1), SyntheticWriter(500)
_DEEDS = {"retry": 50, "verify": 15, "capture": 15, "unlock": 14, "erase": 2, "new_key": 2, "reboot": 2}


@cache
def _model():
    return stored_form(enrol([_HAND.genuine(number) for number in range(5)]))


@cache
def _signature(number):
    return (_HAND if number % 4 else _STRANGER).genuine(100 + number).to_json()


class Till:
    """`made` has each record as it was first signed, by its place, and `erased` the names that have gone."""

    def __init__(self, folder, port, office_key, evidence_key):
        self.name, self.made, self.erased = folder.name, {}, set()
        folder.mkdir()
        self.sends_evidence = bool(office_key and evidence_key)
        self._settings = Settings(
            terminal=self.name,
            state_dir=folder,
            learn=False,
            history_days=FORGETS_AFTER_S / 86_400 if office_key else 90,
            office_key=office_key,
            evidence_key=evidence_key,
            mqtt=MqttSettings(port=port, admin=() if office_key else ("audit",)),
        )
        self._stack = AsyncExitStack()

    async def start(self):
        self._service = await self._stack.enter_async_context(open_service(self._settings))
        self.terminal = self._service.terminal
        self.terminal.recorded.listen(self._note)
        front = MqttFront(self._service, self._settings.mqtt)
        Reporter(self.terminal, front.broker)
        self._stack.push_async_callback(_cancel, asyncio.create_task(front.run()))
        if not self.made:
            self._enrol()

    async def stop(self):
        await self._stack.aclose()

    async def act(self, dice):
        """Gives what it did."""
        [deed] = dice.choices(list(_DEEDS), list(_DEEDS.values()))
        writer, context = self._writer(), f"receipt {dice.randrange(10**6)}"
        if deed in ("retry", "verify", "capture"):
            signature = DOT if deed == "retry" else _signature(dice.randrange(24))
            action = "capture" if deed == "capture" else "verify"
            await self._ask(action, writer=writer, signature=signature, context=context)
        elif deed == "unlock":
            await self._ask("unlock", writer=writer, staff="Sam")
        elif deed == "erase":
            await self._ask("erase", writer=writer)
            self.erased.add(writer)
            self._enrol()
        elif deed == "new_key":
            await self._ask("new_key")
        else:
            with self.terminal.store.transaction():
                self.terminal.store.numbering.begin_epoch()
            await self.stop()
            await self.start()
        tidy(self.terminal, expire=True)
        return deed

    def _writer(self):
        return f"customer {len(self.erased)} of {self.name}"

    def _enrol(self):
        with self.terminal.store.transaction():
            if not self.terminal.store.writers.find(self._writer()):
                self.terminal.store.writers.enrol(self._writer(), _model(), self.name)

    async def _ask(self, action, **fields):
        payload = json.dumps({"id": uuid.uuid4().hex, **fields}).encode()
        response = await self._service.ask(action, payload, Caller("mqtt", "sent"))
        assert response["status"] == "ok" or response["error"]["code"] == "locked", response

    def _note(self, signed):
        place = self.name, STREAM_OF[type(signed)], signed.epoch, signed.seq
        assert place not in self.made
        self.made[place] = json.loads(msgspec.json.encode(signed))


async def _cancel(task):
    task.cancel()
    await asyncio.wait([task])
