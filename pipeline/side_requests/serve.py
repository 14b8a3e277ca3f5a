"""Hand each side request to the code for its verb."""

from pipeline.actions import Serve, Served
from pipeline.side_requests import lessons, questions
from pipeline.stages.context import Context
from pipeline.text.commands import Verb

_SERVERS = {
    Verb.ASK: questions.answer,
    Verb.REVIEW: questions.review,
    Verb.REMEMBER: lessons.remember,
    Verb.FORGET: lessons.forget,
}


async def serve(action: Serve, context: Context) -> Served:
    request = action.request
    return Served(request.id, await _SERVERS[request.verb](request, context))
