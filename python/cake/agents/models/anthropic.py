"""A conversation on Anthropic's Messages API."""

from collections.abc import Sequence

import anthropic
from anthropic.types import Message, ToolParam, ToolResultBlockParam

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


class Conversation(Model):
    provider = "anthropic"

    def __init__(self, name: str, base_url: str | None) -> None:
        super().__init__(name)
        try:
            self._client = client = anthropic.Anthropic(base_url=base_url, max_retries=RETRIES)
        except anthropic.AnthropicError as error:
            raise self._no_key(error) from None
        self.secrets = [secret for secret in (client.api_key, client.auth_token) if secret]
        if not self.secrets and client.credentials is None:
            raise self._no_key()

    def answer(self, results: Sequence[Result]) -> None:
        blocks = [
            ToolResultBlockParam(
                type="tool_result", tool_use_id=r.call.id, content=r.text, is_error=r.is_error
            )
            for r in results
        ]
        self._items.append({"role": "user", "content": blocks})

    def _stream(self, request: Request) -> Message:
        """The SDK refuses long replies unless they are streamed."""
        tools = [
            ToolParam(name=t["name"], description=t["description"], input_schema=t["schema"])
            for t in request.tools
        ]
        message, finished = None, False
        with self._client.messages.stream(
            model=self.name,
            system=request.instructions,
            messages=self._items,
            tools=tools,
            max_tokens=request.max_tokens,
            cache_control={"type": "ephemeral"},
            timeout=request.timeout_s,
        ) as stream:
            try:
                for event in stream:
                    if event.type == "message_start":
                        message = stream.current_message_snapshot
                    finished |= event.type == "message_stop"
            except (anthropic.APIError, ValueError) as error:
                detail = getattr(error, "api_message", None) or str(error)[:200]
                raise BrokenReply(f"{self.label}: the reply broke off: {detail}") from None
            finally:
                if message is not None:
                    used = message.usage
                    cached = (used.cache_read_input_tokens, used.cache_creation_input_tokens)
                    request.spend(used.input_tokens + sum(filter(None, cached)), used.output_tokens)
        if message is None or not finished:
            raise BrokenReply(f"{self.label}: the reply broke off before its end")
        return message

    def ask(self, request: Request) -> Reply:
        try:
            message = self._stream(request)
        except anthropic.APIStatusError as error:
            status, detail = error.status_code, error.api_message or error.message
            # The API has no code for a conversation that is too long.
            if status == 413 or (status == 400 and "too long" in detail):
                raise ContextFull(f"{self.label}: {detail}") from None
            raise self._refusal(status, detail) from None
        except anthropic.APIConnectionError as error:
            where = self._client.base_url
            raise ProposerError(f"{self.label}: no answer from {where}: {error}") from None
        except anthropic.AnthropicError as error:
            raise ProposerError(f"{self.label}: {error}") from None
        text = "\n".join(block.text for block in message.content if block.type == "text")
        match message.stop_reason:
            case "model_context_window_exceeded":
                raise ContextFull(f"{self.label}: the reply reached the end of the context")
            case "schema_enforcement_failed":
                raise BrokenReply(f"{self.label}: the reply does not match a tool's schema")
            case "max_tokens":
                return Reply("cut", text)
            case "refusal":
                return Reply("refused", text)
        if message.content:
            # Thinking blocks go back unchanged, with their signatures.
            self._items.append(message.to_param())
        calls = [Call(b.id, b.name, b.input) for b in message.content if b.type == "tool_use"]
        return Reply("whole", text, calls)
