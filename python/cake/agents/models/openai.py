"""A conversation on OpenAI's Responses API. The service is asked to store nothing."""

import json
from collections.abc import Sequence
from typing import Any

import httpx2
import openai
from openai.types.responses import FunctionToolParam, Response

from cake.agents.models import (
    RETRIES,
    BrokenReply,
    Call,
    ContextFull,
    Model,
    Reply,
    Request,
    Result,
)
from cake.evolve import ProposerError

_PASSING_FAULTS = (None, "server_error", "rate_limit_exceeded")


def _arguments(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


class Conversation(Model):
    provider = "openai"

    def __init__(self, name: str, base_url: str | None) -> None:
        super().__init__(name)
        try:
            self._client = openai.OpenAI(base_url=base_url, max_retries=RETRIES)
        except openai.OpenAIError as error:
            raise self._no_key(error) from None
        self.secrets = [self._client.api_key]

    def answer(self, results: Sequence[Result]) -> None:
        self._items += [
            {"type": "function_call_output", "call_id": result.call.id, "output": result.text}
            for result in results
        ]

    def _failure(self, code: str | None, detail: str) -> ProposerError:
        if code == "context_length_exceeded":
            return ContextFull(f"{self.label}: {detail}")
        if code in _PASSING_FAULTS:
            return BrokenReply(f"{self.label}: the reply broke off: {detail}")
        return ProposerError(f"{self.label}: the reply failed ({code}: {detail})")

    def _stream(self, request: Request) -> Response:
        """A reply can take many minutes, which an idle connection may not survive."""
        tools = [
            FunctionToolParam(
                type="function",
                name=tool["name"],
                description=tool["description"],
                parameters=tool["schema"],
                strict=False,
            )
            for tool in request.tools
        ]
        with self._client.responses.create(
            model=self.name,
            instructions=request.instructions,
            input=self._items,
            tools=tools,
            max_output_tokens=request.max_tokens,
            store=False,
            stream=True,
            timeout=request.timeout_s,
        ) as stream:
            try:
                for event in stream:
                    match event.type:
                        case "error":
                            raise self._failure(event.code, event.message)
                        case "response.completed" | "response.incomplete" | "response.failed":
                            return event.response
            except (openai.APIError, httpx2.HTTPError, ValueError) as error:
                raise self._failure(getattr(error, "code", None), str(error)[:200]) from None
        raise BrokenReply(f"{self.label}: the reply broke off before its end")

    def ask(self, request: Request) -> Reply:
        try:
            response = self._stream(request)
        except openai.APIStatusError as error:
            body = error.body if isinstance(error.body, dict) else {}
            status, detail = error.status_code, str(body.get("message", error.message))
            if status == 413 or error.code == "context_length_exceeded":
                raise ContextFull(f"{self.label}: {detail}") from None
            if error.code == "insufficient_quota":
                meaning = f"the account has no credit left (HTTP {status}: {detail})"
                raise ProposerError(f"{self.label}: {meaning}") from None
            raise self._refusal(status, detail) from None
        except openai.APIConnectionError as error:
            where = self._client.base_url
            raise ProposerError(f"{self.label}: no answer from {where}: {error}") from None
        except openai.OpenAIError as error:
            raise ProposerError(f"{self.label}: {error}") from None
        if response.usage is not None:
            request.spend(response.usage.input_tokens, response.usage.output_tokens)
        if response.error is not None:
            raise self._failure(response.error.code, response.error.message)
        if response.status != "completed":
            reason = response.incomplete_details and response.incomplete_details.reason
            return Reply("refused" if reason == "content_filter" else "cut", response.output_text)
        parts = [
            part for item in response.output if item.type == "message" for part in item.content
        ]
        if refusals := [part.refusal for part in parts if part.type == "refusal"]:
            return Reply("refused", "\n".join(refusals))
        # Reasoning items go back too, with their encrypted content.
        self._items += [item.to_dict() for item in response.output]
        calls = [
            Call(item.call_id, item.name, _arguments(item.arguments))
            for item in response.output
            if item.type == "function_call"
        ]
        return Reply("whole", response.output_text, calls)
