"""Conversations with language models, through their makers' SDKs."""

import abc
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from cake.errors import UsageError
from cake.evolve import ProposerError

PROVIDERS = ("anthropic", "openai")
# How often an SDK repeats a request after a rate limit, an overload or a failed connection.
RETRIES = 5


class ContextFull(ProposerError):
    """The conversation no longer fits the model."""


class BrokenReply(ProposerError):
    """A reply failed after it had begun, which the SDKs do not retry."""


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    # As the model gave them, so not always an object.
    arguments: Any


@dataclass(frozen=True)
class Result:
    call: Call
    text: str
    is_error: bool = False


@dataclass(frozen=True)
class Reply:
    # A reply that is `cut` reached its token limit. Only a `whole` one joins the conversation.
    end: Literal["whole", "cut", "refused"]
    text: str = ""
    calls: Sequence[Call] = ()


@dataclass(frozen=True)
class Request:
    instructions: str
    # Each has `name`, `description` and `schema`.
    tools: Sequence[Mapping[str, Any]]
    max_tokens: int
    timeout_s: float
    # Takes the input and output tokens, also those of a reply that fails.
    spend: Callable[[int, int], None] = field(repr=False)


class Model(abc.ABC):
    """One conversation with a model of one API."""

    provider: ClassVar[str]
    # What must not be written anywhere.
    secrets: Sequence[str] = ()

    def __init__(self, name: str) -> None:
        self.name, self.label = name, f"{self.provider}:{name}"
        self._key_variable = f"{self.provider.upper()}_API_KEY"
        # The conversation, in the API's own form.
        self._items: list[Any] = []

    def restart(self) -> None:
        self._items = []

    def tell(self, text: str) -> None:
        self._items.append({"role": "user", "content": text})

    @abc.abstractmethod
    def answer(self, results: Sequence[Result]) -> None:
        """Takes a result for every call of the last reply."""

    @abc.abstractmethod
    def ask(self, request: Request) -> Reply: ...

    def _no_key(self, detail: object = "") -> UsageError:
        reason = f": {detail}" * bool(detail)
        return UsageError(f"{self.label} needs an API key in {self._key_variable}{reason}")

    def _refusal(self, status: int, detail: str) -> ProposerError:
        """Says what an HTTP error means, and what to do about it."""
        meaning = {
            401: f"the API key was refused; check {self._key_variable}",
            402: "the account has no credit left",
            403: "the API key may not use this model",
            404: "there is no such model; check --model and --base-url",
            429: f"still over the rate limit after {RETRIES} retries",
        }.get(status, "the request was refused")
        if status >= 500:
            meaning = f"the service is still failing or overloaded after {RETRIES} retries"
        return ProposerError(f"{self.label}: {meaning} (HTTP {status}: {detail})")


def connect(spec: str, base_url: str | None = None) -> Model:
    """`spec` is `PROVIDER:NAME`. Keys come from the variables that the SDK reads."""
    provider, _, name = spec.partition(":")
    if provider not in PROVIDERS or not name:
        raise UsageError(f"a model is `anthropic:NAME` or `openai:NAME`, but got `{spec}`")
    try:
        module = importlib.import_module(f"{__name__}.{provider}")
    except ModuleNotFoundError as error:
        raise UsageError(
            f"`{spec}` needs the package `{error.name}`: pip install 'cake-ir[{provider}]'"
        ) from None
    model: Model = module.Conversation(name, base_url)
    return model
