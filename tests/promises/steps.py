"""The steps of the stateful test. Each does something on a device and tells the model."""

import os
import random
import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import timedelta
from unittest import mock

from memclaw import ConflictError, FileError, NotFoundError
from tests.promises.devices import CONFIG, SCOPES, Device, Transcript
from tests.promises.model import ARCHIVED, LIVE, OPEN, Marker, Model
from tests.support import NOW

THINGS = ("kiln", "ferry", "ledger", "greenhouse", "scheduler", "pantry", "telescope", "canoe")
PROMPTS = (
    "I live in {0}.",
    "I work at {0}.",
    "We never use {0} in this repo.",
    "Remember that the {thing} key is kept at {0}.",
    "We decided to move the {thing} to {0} because of the damp.",
    "The {thing} was bought from {0}. Its spare parts come from {1}.",
    "The {thing} is insured by {0}.\n\nIts inspector is called {1}.",
    "Please fix the {0} alarm of the {thing}.",
)
WEIGHTS = {
    "chat": 10, "claude": 9, "go_on": 5, "import_transcripts": 4, "import_notes": 2, "remember": 4,
    "edit_by_hand": 5, "update": 1, "consolidate": 8, "delete": 8, "forget": 9, "restore": 7,
    "purge_archived": 2, "sync": 16, "lose_state": 2, "read": 3,
}  # fmt: skip
# About as many changes to files as a command makes, so that most kills strike.
CHANGES = {"sync": 45, "consolidate": 30, "delete": 22, "forget": 22, "restore": 12, "remember": 2}


class World:
    def __init__(self, folder, seed, kill_rate):
        self.folder, self.random, self._kill_rate = folder, random.Random(seed), kill_rate
        self.devices = [Device(folder / name, self._kill_at) for name in ("desk", "laptop")]
        self.model = Model([device.name for device in self.devices])
        self.history, self.transcripts, self.chats, self.vaults = [], [], {}, {}
        self.now, self.device = NOW - timedelta(days=30), self.devices[0]
        # Histories with much of a few kinds of step find more than even ones.
        self._taste = {name: self.random.choice((0.1, 1, 3)) for name in WEIGHTS}
        self.can_sync = bool(shutil.which("git"))
        for name in ("alder", "birch"):
            (folder / name / ".git").mkdir(parents=True)
            origin = f'[remote "origin"]\n\turl = https://git.example/{name}\n'
            (folder / name / ".git/config").write_text(origin)
        for device in self.devices:
            device.call("global", "init", may_die=False)
        if self.can_sync:
            subprocess.run(["git", "init", "-q", "--bare", folder / "remote"], check=True)

    def step(self, device=None, name=None):
        if self.random.random() < 0.35:
            self.device = self.devices[self.device is self.devices[0]]
        self.device = device or self.device
        self.now += timedelta(minutes=self.random.choice((3, 3, 10, 40, 500)))
        os.environ["MEMCLAW_NOW"] = self.now.isoformat()
        name = name or self.random.choices(list(WEIGHTS), self._weights())[0]
        self.history.append(f"{len(self.history) + 1}. {self.device.name}: {name}")
        getattr(self, name)()

    def chat(self):
        """An application that sends its whole history each time."""
        id = f"chat-{self.device.name}-{self.random.randrange(4)}"
        scope, messages = self.chats.setdefault(id, (self.random.choice(SCOPES), []))
        with self._switch(("MEMCLAW_OFF=1", "MEMCLAW_CAPTURE=0", "config")) as is_off:
            prompt, reply, markers = self._exchange(scope, id, is_off)
            when = {"timestamp": self.now.isoformat()} if id[-1] in "01" else {}
            messages += [{"role": "user", "content": prompt} | when]
            messages += [{"role": "assistant", "content": reply} | when]
            self.device.call(scope, "log", messages, id, close=self._often(), may_die=not is_off)
        self._add(said=set(markers))

    def claude(self):
        talk = self._transcript()
        switches = ("MEMCLAW_OFF=1", "MEMCLAW_CAPTURE=0", "config", talk.cwd / ".memclaw-off")
        with self._switch(switches if talk.has_hooks else ()) as is_off:
            prompt, reply, markers = self._exchange(talk.scope, talk.origin, is_off)
            talk.fire("UserPromptSubmit", not is_off, prompt=prompt)
            talk.write("user", prompt)
            for name in ("Read", "Edit", "Bash") if self._often() else ():
                given = {"file_path": str(talk.cwd / "alarm.py"), "command": "pytest -q"}
                use = {"type": "tool_use", "id": f"t{len(talk.records)}", "name": name}
                talk.write("assistant", [use | {"input": given}])
            talk.write("assistant", reply)
            talk.fire("Stop", not is_off, last_assistant_message=reply)
        talk.markers += markers
        step = self._add(said=set(markers) if talk.has_hooks else set())
        talk.off_steps += [step] * is_off

    def go_on(self):
        """The host names, compacts, resumes or forks a conversation, and it ends."""
        talk = self._transcript()
        words = [m.word.title() for m in talk.markers if m.hidden != "private"]
        how = self.random.choice(("title", "compact", "resume", "fork")) if words else "resume"
        self._tell(how)
        if how == "title":
            talk.add(type="ai-title", aiTitle=f"About {self.random.choice(words)}")
        elif how == "compact":
            summary = "\n".join(f"- They spoke of {word}." for word in words)
            talk.write("user", summary, isCompactSummary=True)
        elif how == "fork":
            parent, talk = talk, self._new_transcript(talk.scope, talk.has_hooks)
            talk.origin, talk.markers = parent.origin, list(parent.markers)
            talk.off_steps = list(parent.off_steps)
            for record in parent.records:
                origin = record.get("forkedFrom") or {"messageUuid": record.get("uuid")}
                talk.add(**record | {"uuid": f"f{record.get('uuid')}", "forkedFrom": origin})
        if how in ("resume", "fork"):
            talk.fire("SessionStart", source=how)
        talk.fire("SessionEnd")
        self._add()

    def import_transcripts(self):
        """Also the other device's, once this one has heard which of their turns were off."""
        heard = self.model.heard[self.device.name]
        for talk in self._some([t for t in self.transcripts if heard >= set(t.off_steps)], 2):
            if talk.records:
                self._tell(talk.id)
                self.device.call("global", "import_history", "claude-code", str(talk.path))
                self._add(said=set(talk.markers))

    def import_notes(self):
        vault = self.folder / f"vault-{self.device.name}"
        markers = self.vaults.setdefault(vault, [])
        if not markers or self._often():
            name = f"page-{len(self.history)}"
            markers += (new := [self._marker("global", name) for _ in range(2)])
            vault.mkdir(exist_ok=True)
            lines = "\n\n".join(map(self._sentence, new))
            (vault / f"{name}.md").write_text(f"{lines}\n")
        self.device.call("global", "import_history", "markdown", str(vault))
        self._add(said=set(markers))

    def remember(self):
        """Sometimes twice, for consolidation to merge."""
        marker = self._marker(self.random.choice(SCOPES), f"note-{len(self.history)}")
        text = self._sentence(marker)
        for said in (text, text.lower().rstrip("."))[: self.random.choice((1, 2))]:
            self.device.call(marker.scope, "remember", said, scope=marker.scope)
        self._add(said={marker})

    def edit_by_hand(self):
        """A new note, or one more line in an old one, as an editor might save it."""
        old = [id for id in self.device.memories() if re.fullmatch(r"episodes/hand-\d+\.md", id)]
        if old and self._often():
            id = self.random.choice(old)
            text = self.device.text(id)
        else:
            id, scope = f"episodes/hand-{len(self.history)}.md", self.random.choice(SCOPES)
            text = f"---\ntimestamp: {self.now.isoformat()}\nscope: {scope}\n---\n"
        self._tell(id)
        scope = self._scope_of(text)
        markers = [self._marker(scope, id) for _ in range(self.random.choice((1, 2)))]
        text += "".join(f"- {self._sentence(marker)}\n" for marker in markers)
        if self._often():
            hidden = self._marker(scope, id, "private in a note")
            text += f"\n<private>\nThe code is {hidden.word}.\n</private>\n\n"
        newline, encoding = self.random.choice(
            (("\n", "utf-8"), ("\r\n", "utf-8"), ("\n", "utf-16"))
        )
        self.device.write(id, text.replace("\n", newline).encode(encoding))
        self._add(said=set(markers))

    def update(self):
        """It leaves an earlier version in the archive."""
        for id in self._some([id for id in self.device.memories() if "/hand-" in id], 1):
            self._tell(id)
            self.device.call("all", "update", id, tags=[self.random.choice(THINGS)])
            self._add()

    def consolidate(self):
        options = {"include_open": self._often(), "reprocess": self.random.random() < 0.15}
        self._tell(options)
        self.device.outputs.append(("all", self.device.call("all", "consolidate", **options)))
        self._add()

    def delete(self):
        """An episode goes with its lines of the log, and a rule only with its sentence."""
        device, purges = self.device, self._often()
        for id in self._some(device.memories(), 1):
            text, (log, lines) = device.text(id), device.source(id)
            is_quotation = bool(re.match(r"episodes/(feedback|user|revocation)_", id))
            others = (other for other in device.memories() if re.match(r"episodes/\d", other))
            cited = [device.source(other) for other in others if other != id]
            shared = [theirs for name, theirs in cited if name == log and set(theirs) & set(lines)]
            if not is_quotation and (lines in shared if purges else shared):
                lines = ()
            takes, thins = set(), set()
            for marker in self.model.having(device.name, LIVE, OPEN):
                places = device.places(marker)
                is_meant = not is_quotation or marker.word in text.lower()
                taken = {
                    (path, line)
                    for path, line in places
                    if path == id or (is_meant and path.endswith(log) and line in lines)
                }
                if taken:
                    (takes if taken == places else thins).add(marker)
            self._tell(id, "--purge" * purges, "takes", *takes, "thins", *thins)
            scope, before = self._scope_of(text), set(device.path.glob("archive/**/*.md"))
            if self.random.random() < 0.1:
                device.command(scope, "delete", id, *["--purge"] * purges)
            else:
                device.call(scope, "delete", id, purge=purges)
            name = ""
            if not purges:
                stem = re.escape(str(device.path / "archive" / id)[:-3])
                new = set(device.path.glob("archive/**/*.md")) - before
                (path,) = (path for path in new if re.fullmatch(rf"{stem}(-\d+)?\.md", str(path)))
                name = path.relative_to(device.path).as_posix()
            origins = {marker.origin for marker in takes | thins} | self._origins(id, log, text)
            fields = {"purges": purges, "origins": origins, "name": name, "scope": scope}
            self._add(takes=takes, thins=thins | self._replies(takes | thins) - takes, **fields)

    def forget(self):
        """The preview says what goes along, and may name only the same line and the reply to it."""
        device, purges = self.device, self._often()
        states = (LIVE, OPEN, ARCHIVED) if purges else (LIVE,)
        for marker in self._some(self.model.having(device.name, *states), 1):
            scope = self.random.choice((marker.scope, "all"))
            self._tell(marker, "--purge" * purges, scope)
            shown = device.call(
                scope, "forget", marker.word, purge=purges, dry_run=True, may_die=False
            )
            device.outputs.append((scope, ("preview", shown)))
            cut = (one for one in (*shown.passages, *shown.derived) if one.path.count("_raw.md"))
            text = " ".join(one.text for one in cut if one.line).lower()
            named = {other for other in (*marker.line, *marker.reply) if other.word in text}
            # A host's summary only repeats a word, whose own line may stay.
            spoken = re.sub(r"they spoke of \w+", "", text)
            along = {other for other in named if other.word in spoken}
            before = set(device.path.glob("archive/forgotten/*"))
            if self.random.random() < 0.1:
                device.command(scope, "forget", marker.word, "--yes", *["--purge"] * purges)
            else:
                device.call(scope, "forget", marker.word, purge=purges)
            name = ""
            if not purges:
                (record,) = set(device.path.glob("archive/forgotten/*.json")) - before
                name = record.name.removesuffix(".taken.json")
            self._tell("takes", *along)
            unseen = set(marker.line + marker.reply) - along if purges else set()
            thins = {m for m in unseen if self.model.state(device.name, m) != LIVE}
            origins = {one.path.removeprefix("archive/") for one in shown.passages if not one.line}
            fields = {"purges": purges, "origins": origins, "name": name, "scope": scope}
            self._add(takes={marker} | along, thins=thins | named - along, **fields)

    def restore(self):
        for removal in self._some(self.model.restorable(self.device.name), 1):
            self._tell(removal.name, *removal.takes)
            with self._unless_overtaken(removal):
                self.device.call(removal.scope, "restore", removal.name)
                self._add(restores=removal)

    def purge_archived(self):
        for removal in self._some(self.model.restorable(self.device.name), 1):
            self._tell(removal.name, *removal.takes)
            sure = {m for m in removal.takes if self.model.state(self.device.name, m) == ARCHIVED}
            with self._unless_overtaken(removal):
                self.device.call(removal.scope, "delete", removal.name, purge=True)
                thins = (removal.takes | removal.thins) - sure
                self._add(
                    takes=sure, thins=thins, purges=True, origins=removal.origins, settles=removal
                )

    def sync(self):
        report = self.device.call("all", "sync", str(self.folder / "remote"))
        assert not report["warnings"]
        self.model.sync(self.device.name)

    def lose_state(self):
        for name in self._some(["index", "journal"], 2):
            shutil.rmtree(self.device.path / name, ignore_errors=True)

    def read(self):
        """These leave records of what they have shown."""
        scope, thing = self.random.choice(SCOPES), self.random.choice(THINGS)
        question = f"What do we know about the {thing}, and where do I live and work?"
        for method, *arguments in (
            ("on_before_llm", [{"role": "user", "content": question}]),
            ("retrieve", thing),
            ("ask", question),
            ("briefing", self.random.choice(("morning", "midnight"))),
            ("compile_skills", 2),
            *zip(("injections", "audit", "clues", "pending_facts", "skills"), strict=True),
        ):
            self.device.outputs.append(
                (scope, self.device.call(scope, method, *arguments, may_die=False))
            )
        self.device.outputs.append((scope, self.device.command(scope, "search", thing)))
        self._add()

    @contextmanager
    def _unless_overtaken(self, removal):
        """It may be refused only if another removal, or the other device, has had a part in it."""
        try:
            yield
        except (ConflictError, NotFoundError, FileError) as error:
            self._tell("refused:", error)
            origins = {m.origin for m in removal.takes | removal.thins} | removal.origins
            others = [s for s in self.model.known(self.device.name) if s is not removal]
            touched = {m.origin for s in others for m in s.takes | s.thins}
            touched = touched.union(*(step.origins for step in others))
            assert origins & touched or any(map(removal.is_beside, others)), error

    def _weights(self):
        """Steps that would have nothing to do are left out."""
        has_archive = bool(self.model.restorable(self.device.name))
        has_memories = bool(self.device.memories())
        is_possible = {
            "sync": self.can_sync,
            "import_transcripts": bool(self.transcripts),
            **dict.fromkeys(("restore", "purge_archived"), has_archive),
            **dict.fromkeys(("delete", "forget", "consolidate", "read", "update"), has_memories),
        }
        return [WEIGHTS[name] * self._taste[name] * is_possible.get(name, 1) for name in WEIGHTS]

    def _replies(self, markers):
        """A short reply loses the lines that repeat what goes."""
        return {reply for marker in markers for reply in marker.reply if not reply.hidden}

    def _origins(self, id, log, text):
        logs = (one for one in self.device.memories() if one == id or (log and one.endswith(log)))
        named = re.findall(r"conversation\W+([\w-]+)", "".join(map(self.device.text, logs)))
        forks = {talk.origin for talk in self.transcripts if talk.id in named}
        return {re.sub(r"\.conflict-\w+", "", id), *named, *forks, *re.findall(r"page-\d+", id)}

    def _exchange(self, scope, origin, is_off):
        hidden, thing = "off" if is_off else "", self.random.choice(THINGS)
        template = self.random.choice(PROMPTS)
        said = [self._marker(scope, origin, hidden) for _ in re.findall(r"{\d}", template)]
        prompt = template.format(*(marker.word.title() for marker in said), thing=thing)
        answer = self._marker(scope, origin, hidden)
        answer.is_reply = True
        reply = f"The manual for it is filed under {answer.word.title()}, on the top shelf."
        if self._often():
            reply = f"Noted: {said[0].word.title()}.\n\n{reply}"
        for marker in said:
            marker.line, marker.reply = [] if "\n" in template else said, [answer]
        if self.random.random() < 0.2:
            prompt += (
                f" <private>The pin is {self._marker(scope, origin, 'private').word}</private>"
            )
        self._tell(origin, scope, repr(prompt), repr(reply))
        return prompt, reply, [*said, answer]

    def _transcript(self):
        own = [talk for talk in self.transcripts if talk.device is self.device]
        if own and self.random.random() < 0.75:
            talk = self.random.choice(own[-3:])
        else:
            talk = self._new_transcript(self.random.choice(SCOPES[1:3]), self.random.random() < 0.7)
        self._tell(talk.id, "" if talk.has_hooks else "without hooks")
        return talk

    def _new_transcript(self, scope, has_hooks):
        id = f"session-{len(self.transcripts)}"
        self.transcripts.append(Transcript(self.device, id, scope, self.folder, has_hooks))
        return self.transcripts[-1]

    @contextmanager
    def _switch(self, switches):
        switch = self.random.choice(switches) if switches and self.random.random() < 0.2 else ""
        variables = dict([switch.split("=")]) if str(switch).startswith("MEMCLAW_") else {}
        if switch == "config":
            self.device.write("config.yaml", f"{CONFIG}capture: {{enabled: false}}\n")
        elif switch and not variables:
            switch.touch()
        self._tell(getattr(switch, "name", switch))
        with mock.patch.dict(os.environ, variables):
            yield bool(switch)
        if switch == "config":
            self.device.write("config.yaml", CONFIG)
        elif switch and not variables:
            switch.unlink()

    def _marker(self, scope, origin, hidden=""):
        """No stemming changes it, and no repair of typos takes it for another."""
        letters = ("bdfgklmnprstvz", "aiou") * 4
        word = "z" + "".join(map(self.random.choice, letters[1:])) + "qx"
        self.model.markers.append(Marker(word, scope, origin, hidden))
        return self.model.markers[-1]

    def _sentence(self, marker):
        self._tell(marker, marker.scope)
        return f"The {self.random.choice(THINGS)} uses the brand {marker.word.title()}."

    def _scope_of(self, text):
        return next(iter(re.findall(r"\nscope: \W?([\w:]+)", text)), "global")

    def _kill_at(self, method):
        if self.random.random() >= self._kill_rate:
            return None
        self._tell(
            f"[{method} killed at {(step := self.random.randrange(CHANGES.get(method, 6)))}]"
        )
        return step

    def _add(self, **fields):
        return self.model.add(self.device.name, **fields)

    def _some(self, items, most):
        return self.random.sample(items, min(len(items), self.random.randint(1, most)))

    def _often(self):
        return self.random.random() < 0.5

    def _tell(self, *details):
        self.history[-1] += "".join(f" {getattr(one, 'word', one)}" for one in details if one)
