"""What people do to one pull request during a storm."""

import asyncio

from pipeline.run import TRIGGER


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
            await asyncio.sleep(self.chance.uniform(2, self.chance.choice([5, 60, 300])))
            self.chance.choice(moves)()

    def start(self):
        if TRIGGER not in self.pr.labels and self.chance.random() < 0.5:
            self.pr.label(TRIGGER)
        else:
            self.pr.comment("/frankie")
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

    def want_it_built(self):
        """Whether the last order that Frankie could know of is to start."""
        knowable = {None, *self.heard_commands()}
        return [starts for starts, deleted in self.orders if deleted in knowable][-1]
