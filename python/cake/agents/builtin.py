"""The proposer that talks to a model itself. The model has the tools, and no shell or files."""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from cake.agents import briefing, models, tools
from cake.agents.kit import Kit
from cake.agents.models import BrokenReply, Call, ContextFull, Model, Reply, Request, Result
from cake.agents.toolbox import Toolbox
from cake.arguments import parse_positive
from cake.errors import UsageError
from cake.evolve import ProposerError, Search, Stop
from cake.harness.worker import progress
from cake.judge import Candidate

REPLY_TOKENS = 32_000
# A reply that may be no longer is not worth asking for.
_FEWEST_TOKENS = 16
# Low for prose and code alike, so that a request does not overrun the budget.
_CHARACTERS_A_TOKEN = 3
_SILENCE_S = 600.0
_MOST_REQUESTS_A_TRY = 100
_MOST_FAILURES = 3

_INSTRUCTIONS = """\
You are an expert in GPU kernels. Work with the tools: all but `submit` are free, and need no GPU. \
Submit a kernel once they find nothing more, and use the result for the next. The fastest correct \
try counts. A call without `source` means the last kernel given, with your edits. When you have no \
further idea, answer without calling a tool.

"""


class ModelProposer:
    """A step lasts until the model submits. The conversation goes on over steps.

    After a resume, or when the context is full, a new one starts from the run's history.
    """

    name = "model"

    def __init__(
        self,
        model: Model,
        reply_tokens: int = REPLY_TOKENS,
        withheld: Sequence[str] | None = None,
    ) -> None:
        self._model = model
        self._reply_tokens, self._withheld = reply_tokens, withheld
        # Replies in this conversation; None before its start.
        self._replies: int | None = None
        # About how many tokens the next request has.
        self._context = 0.0
        self._draft: Candidate | None = None

    def _tell(self, search: Search, text: str) -> None:
        search.log("message", role="user", text=text)
        self._model.tell(text)
        self._context += len(text) / _CHARACTERS_A_TOKEN

    def _begin(self, search: Search, toolbox: Toolbox) -> None:
        self._model.restart()
        self._replies, kit = 0, toolbox.kit
        self._context = len(json.dumps([kit.pages["guide"], _schemas(kit)])) / _CHARACTERS_A_TOKEN
        parts = [briefing.goal(search, kit.language), briefing.budget(search)]
        parts.append(briefing.history(search))
        if best := search.best:
            parts.append(f"The best kernel, {best.id} {best.candidate.label}".strip() + ":")
            parts += [f"```\n{text}```" for text in best.candidate.texts.values()]
        if toolbox.draft and not (best and best.candidate.text == toolbox.draft.text):
            parts.append(f"The last kernel given:\n\n```\n{toolbox.draft.text}```")
        self._tell(search, "\n\n".join(parts))

    def _request(self, search: Search, kit: Kit) -> Request:
        briefing.check_budget(search)
        left, budget = search.left(), search.budget
        if left.input_tokens is not None and left.input_tokens < self._context:
            raise Stop(
                f"the budget of {budget.input_tokens} input tokens is spent: {left.input_tokens} "
                f"are left, and the next request has about {self._context:.0f}"
            )
        if left.output_tokens is not None and left.output_tokens < _FEWEST_TOKENS:
            raise Stop(f"the budget of {budget.output_tokens} output tokens is spent")

        def spend(input_tokens: int, output_tokens: int) -> None:
            search.spend(input_tokens, output_tokens, self._model.label)
            self._context = input_tokens + output_tokens

        return Request(
            _INSTRUCTIONS + kit.pages["guide"],
            _schemas(kit),
            min(self._reply_tokens, left.output_tokens or self._reply_tokens),
            min(_SILENCE_S, left.seconds or _SILENCE_S),
            spend,
        )

    def _ask(self, search: Search, toolbox: Toolbox) -> Reply:
        """Returns a whole reply."""
        failures = 0
        while True:
            if self._replies is None:
                self._begin(search, toolbox)
            request = self._request(search, toolbox.kit)
            try:
                reply = self._model.ask(request)
            except ContextFull as error:
                if not self._replies:
                    raise ProposerError(f"the task alone does not fit the model: {error}") from None
                progress("the model's context is full; starting a new conversation")
                self._replies = None
                continue
            except BrokenReply as error:
                if (failures := failures + 1) == _MOST_FAILURES:
                    raise
                progress(search.folder.scrub(f"{error}; asking again"))
                time.sleep(failures / 4)
                continue
            calls = [vars(call) for call in reply.calls]
            search.log("message", role="model", end=reply.end, text=reply.text, calls=calls)
            if reply.end == "refused":
                raise ProposerError(f"{self._model.label} refused to answer: {reply.text[:500]}")
            if reply.end == "whole":
                self._replies = (self._replies or 0) + 1
                return reply
            briefing.check_budget(search)
            if (failures := failures + 1) == _MOST_FAILURES:
                raise ProposerError(
                    f"{self._model.label}: {failures} replies in a row were cut off at "
                    f"{request.max_tokens} tokens; raise --reply-tokens"
                )
            self._tell(search, "Your reply was cut off at its limit, and is dropped. Be briefer.")

    def _call(self, search: Search, toolbox: Toolbox, call: Call) -> Result:
        arguments = search.folder.scrub(call.arguments)
        try:
            if call.name == tools.EDIT.name:
                return Result(call, _edit(toolbox, **tools.EDIT.checked(arguments)))
            if call.name == tools.SUBMIT.name:
                given = _submit_tool(toolbox.kit).checked(arguments)
                candidate = replace(toolbox.candidate(given), note=given.get("note", "")[:200])
                e = search.submit(briefing.propose(search, candidate))
                return Result(call, f"{search.judge.feedback(e)}\n\n{briefing.budget(search)}")
        except UsageError as error:
            return Result(call, f"error: {error}", is_error=True)
        answer = toolbox.call(call.name, arguments)
        return Result(call, answer.text, is_error=answer.status == 2)

    def step(self, search: Search) -> bool:
        for secret in self._model.secrets:
            search.folder.hide(secret)
        briefing.submit_pending(search)
        tries, reminded = search.spent.candidates, False
        with Toolbox(Kit.for_judge(search.judge, self._withheld), search.judge) as toolbox:
            last = briefing.latest(search)
            toolbox.draft = self._draft or (last.candidate if last else None)
            for _ in range(_MOST_REQUESTS_A_TRY):
                reply = self._ask(search, toolbox)
                if not reply.calls:
                    if reminded or search.logs("proposed"):
                        return False
                    reminded = True
                    self._tell(search, "Nothing has been submitted. Only `submit` counts.")
                    continue
                results = [self._call(search, toolbox, call) for call in reply.calls]
                for result in results:
                    search.log("message", role="tool", call=result.call.id, text=result.text)
                    self._context += len(result.text) / _CHARACTERS_A_TOKEN
                self._model.answer(results)
                self._draft = toolbox.draft
                if search.spent.candidates > tries:
                    return True
        raise Stop(f"the model made {_MOST_REQUESTS_A_TRY} requests without a new try")


def _submit_tool(kit: Kit) -> tools.Tool:
    return tools.SUBMIT.without("settings") if kit.language == "cuda" else tools.SUBMIT


def _schemas(kit: Kit) -> list[dict[str, Any]]:
    return [
        {"name": tool.name, "description": tool.description, "schema": tool.schema()}
        for tool in (*kit.tools, tools.EDIT, _submit_tool(kit))
    ]


def _edit(toolbox: Toolbox, old: str, new: str) -> str:
    if toolbox.draft is None:
        raise UsageError("there is no kernel to edit yet")
    if (count := toolbox.draft.text.count(old)) != 1:
        raise UsageError(f"`old` needs to occur once in the kernel, but occurs {count} times")
    toolbox.draft = replace(toolbox.draft, text=toolbox.draft.text.replace(old, new))
    return "edited"


def add_options(group: argparse._ActionsContainer) -> None:
    group.add_argument("--model", metavar="PROVIDER:NAME", help="anthropic:NAME or openai:NAME")
    group.add_argument("--base-url", metavar="URL", help="of the model's API (default: the SDK's)")
    group.add_argument(
        "--reply-tokens",
        type=parse_positive,
        default=REPLY_TOKENS,
        metavar="N",
        help=f"the longest reply ({REPLY_TOKENS})",
    )


def configure(parser: argparse.ArgumentParser) -> None:
    add_options(parser.add_argument_group("the built-in agent as the proposer"))


def make(args: argparse.Namespace, withheld: Sequence[str] | None = None) -> ModelProposer:
    if not args.model:
        raise UsageError(
            "this run's proposer is the built-in agent, and needs --model PROVIDER:NAME"
        )
    model = models.connect(args.model, args.base_url)
    return ModelProposer(model, args.reply_tokens, withheld)
