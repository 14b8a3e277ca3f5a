"""What people do to a pull request, or to an issue, during a storm."""

import asyncio

from pipeline.run import TRIGGER
from tests import kit

OWN_ERROR = "An error in Frankie itself keeps stopping me."


class People:
    def __init__(self, rig, pr, chance):
        self.rig = rig
        self.pr = pr
        self.chance = chance
        self.commits = []
        self.orders = []  # For each, whether it starts, and its comment's id if that was deleted.
        self.side_requests = []  # The ids of their comments.
        self.lessons = []
        self._number = 0  # Of the move.

    async def act(self):
        self.start()
        moves = [
            *(self.start, self.start, self.cancel, self.cancel_and_delete, self.push),
            *(self.request, self.request, self.question, self.ask, self.teach),
        ]
        for number in range(self.chance.randrange(5)):
            self._number = number
            await _pause(self.chance)
            self.chance.choice(moves)()

    def start(self):
        _ask_to_start(self.pr, self.chance)
        self.orders.append((True, None))

    def cancel(self):
        self.pr.comment("/frankie_cancel")
        self.orders.append((False, None))

    def cancel_and_delete(self):
        comment = self.pr.comment("/frankie_cancel")
        self.pr.delete(comment)
        self.orders.append((False, comment.id))

    def push(self):
        self.commits.append(self.pr.push({f"theirs-{self._number}.txt": "By hand."}))

    def request(self):
        self.pr.comment_on("calc.py", 1, f"Please add note {self._number}.")

    def question(self):
        self.pr.comment_on("calc.py", 1, "What does it do?")

    def ask(self):
        self.side_requests.append(self.pr.comment("/frankie ask Is it tested?").id)

    def teach(self):
        rule = f"Keep to rule {self.pr.number}.{self._number}."
        self.lessons.append(rule)
        self.side_requests.append(self.pr.comment(f"/frankie remember: {rule}").id)

    def heard_commands(self):
        """The ids of the commands whose webhooks Frankie has acknowledged."""
        heard = set()
        for delivery in self.rig.acknowledged:
            payload = delivery.payload
            if (delivery.event, payload.get("action")) != ("issue_comment", "created"):
                continue
            is_here = payload["issue"]["number"] == self.pr.number
            if is_here and payload["comment"]["body"].startswith("/"):
                heard.add(payload["comment"]["id"])
        return heard

    def repeat_what_failed(self):
        """Teach again each rule that Frankie said it could not keep, as its workers kept dying."""
        replies = "".join(one.body for one in self.pr.bot_comments if OWN_ERROR in one.body)
        for comment in list(self.pr.comments):
            if "remember:" in comment.body and f"answer-comment:{comment.id} " in replies:
                self.side_requests.append(self.pr.comment(comment.body).id)

    def want_it_built(self):
        """Whether the last order that Frankie could know of is to start."""
        knowable = {None, *self.heard_commands()}
        return [starts for starts, deleted in self.orders if deleted in knowable][-1]


class IssuePeople:
    """They ask for an issue to be built, and some ask again, before its draft is open or after."""

    def __init__(self, rig, chance):
        self.rig = rig
        self.chance = chance
        self.issue = rig.repo.issue_pages[rig.repo.open_issue("Add double", kit.SPEC)]
        self.starts = 0

    async def act(self):
        for _ in range(self.chance.randint(1, 3)):
            _ask_to_start(self.issue, self.chance)
            self.starts += 1
            await _pause(self.chance)

    def repeat_what_failed(self):
        """Ask again if Frankie stopped on errors of its own, as its notice says to."""
        if kit.NEEDS_HUMAN in self.issue.labels and OWN_ERROR in kit.sticky(self.issue):
            self.issue.comment("/frankie")
            self.starts += 1

    def of_its_drafts(self):
        """The same people, as seen from each pull request that was opened for the issue."""
        for pr in self.rig.repo.pulls.values():
            if pr.text.body.startswith(f"Closes #{self.issue.number}."):
                people = People(self.rig, pr, self.chance)
                people.orders = [(True, None)] * self.starts
                yield people


def _ask_to_start(place, chance):
    if TRIGGER not in place.labels and chance.random() < 0.5:
        place.label(TRIGGER)
    else:
        place.comment("/frankie")


async def _pause(chance):
    await asyncio.sleep(chance.uniform(2, chance.choice([5, 60, 300])))
