"""A server on the loopback interface that speaks the Messages API and the Responses API.

It plays a script of replies, and refuses what the real services refuse: a wrong key or model, a
call without its result, reasoning that does not come back intact, too long a prompt or reply.
"""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY, MODEL, LONGEST_REPLY = "dummy-key-for-loopback", "test-model", 64_000
_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    500: "api_error",
    529: "overloaded_error",
}


@dataclass
class Say:
    """`calls` are pairs of a name and arguments. `end` may be `refused`, `error` or `dropped`."""

    calls: list = field(default_factory=list)
    text: str = "Working."
    tokens: int = 100
    end: str = "whole"


@dataclass
class Fail(Exception):
    status: int
    message: str = "no"
    code: str | None = None


def _halves(text):
    return text[: len(text) // 2], text[len(text) // 2 :]


class Messages:
    limit, too_long = "max_tokens", Fail(400, "prompt is too long: 9 tokens > 8 maximum")

    def error(self, fail):
        return {
            "type": "error",
            "error": {"type": _ERROR_TYPES[fail.status], "message": fail.message},
        }

    def results(self, body):
        """Checks the conversation, and returns the results of its calls."""
        found, waiting = [], []
        assert all(tool["input_schema"]["type"] == "object" for tool in body["tools"])
        for message in body["messages"]:
            content = message["content"]
            blocks = [{"type": "text"}] if isinstance(content, str) else content
            answers = [block for block in blocks if block["type"] == "tool_result"]
            if not content or [block["tool_use_id"] for block in answers] != waiting:
                raise Fail(400, "each `tool_use` needs a `tool_result` in the next message")
            thought = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
            if message["role"] == "assistant" and blocks[0] != thought:
                raise Fail(400, "thinking blocks cannot be modified")
            if any("parsed_output" in block for block in blocks):
                raise Fail(400, "extra inputs are not permitted")
            waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
            found += [block["content"] for block in answers]
        if body["messages"][-1]["role"] != "user":
            raise Fail(400, "this model does not support prefill")
        return found

    def events(self, say, number, read, written):
        # The three counts of input add up to the whole.
        usage = {"input_tokens": read - 30, "output_tokens": 1}
        usage |= {"cache_read_input_tokens": 20, "cache_creation_input_tokens": 10}
        message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": MODEL}
        yield {"type": "message_start", "message": message | {"content": [], "usage": usage}}
        yield {"type": "ping"}
        if say.end == "error":
            yield self.error(Fail(529, "Overloaded"))
        if say.end in ("error", "dropped"):
            return
        thinking = [{"type": "thinking_delta", "thinking": "Hm."}]
        thinking.append({"type": "signature_delta", "signature": "signed"})
        blocks = [({"type": "thinking", "thinking": "", "signature": ""}, thinking)]
        blocks.append(({"type": "text", "text": ""}, [{"type": "text_delta", "text": say.text}]))
        cut = written < say.tokens
        for position, (name, arguments) in enumerate(say.calls):
            call = {
                "type": "tool_use",
                "id": f"toolu_{number}_{position}",
                "name": name,
                "input": {},
            }
            parts = _halves(json.dumps(arguments))[: 1 if cut else 2]
            blocks.append((call, [{"type": "input_json_delta", "partial_json": p} for p in parts]))
        for index, (block, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        reason = "tool_use" if say.calls else "end_turn"
        reason = "max_tokens" if cut else "refusal" if say.end == "refused" else reason
        delta = {"stop_reason": reason, "stop_sequence": None}
        yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": written}}
        yield {"type": "message_stop"}


class Responses:
    limit = "max_output_tokens"
    too_long = Fail(400, "Your input exceeds the context window", "context_length_exceeded")

    def error(self, fail):
        kind = "server_error" if fail.status >= 500 else "invalid_request_error"
        return {"error": {"message": fail.message, "type": kind, "param": None, "code": fail.code}}

    def results(self, body):
        items = body["input"]
        assert all(tool["parameters"]["type"] == "object" for tool in body["tools"])
        assert body["store"] is False

        def having(kind):
            return [item for item in items if item.get("type") == kind]

        calls, outputs = having("function_call"), having("function_call_output")
        if [call["call_id"] for call in calls] != [output["call_id"] for output in outputs]:
            raise Fail(400, "No tool output found for function call")
        thoughts = [item.get("encrypted_content") for item in having("reasoning")]
        if thoughts != ["sealed"] * len(having("message")):
            raise Fail(400, "An item was provided without its required reasoning item")
        if body[self.limit] < 16:
            raise Fail(400, "max_output_tokens is below the minimum", "integer_below_min_value")
        return [output["output"] for output in outputs]

    def events(self, say, number, read, written):
        response = {"id": f"resp_{number}", "object": "response", "model": MODEL, "output": []}
        yield {"type": "response.created", "response": response | {"status": "in_progress"}}
        if say.end == "error":
            error = {"code": "server_error", "message": "Overloaded"}
            yield {
                "type": "response.failed",
                "response": response | {"status": "failed", "error": error},
            }
        if say.end in ("error", "dropped"):
            return
        part = {"type": "output_text", "text": say.text, "annotations": []}
        if say.end == "refused":
            part = {"type": "refusal", "refusal": say.text}
        output = [
            {
                "type": "reasoning",
                "id": f"rs_{number}",
                "summary": [],
                "encrypted_content": "sealed",
            },
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]},
        ]
        for position, (name, arguments) in enumerate(say.calls):
            text = arguments if isinstance(arguments, str) else json.dumps(arguments)
            call = {"call_id": f"call_{number}_{position}", "name": name, "arguments": text}
            output.append({"type": "function_call", **call})
        # Cached input is within the input's count.
        usage = {"input_tokens": read, "input_tokens_details": {"cached_tokens": 20}}
        usage |= {"output_tokens": written, "total_tokens": read + written}
        response |= {"output": output, "usage": usage, "status": "completed"}
        if written < say.tokens:
            response |= {"status": "incomplete", "incomplete_details": {"reason": self.limit}}
        yield {"type": f"response.{response['status']}", "response": response}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def _answer(self, status, kind, text):
        self.send_response(status)
        self.send_header("content-type", kind)
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(text.encode())

    def do_POST(self):
        server, api = (
            self.server,
            {"/v1/messages": Messages, "/v1/responses": Responses}[self.path](),
        )
        raw = self.rfile.read(int(self.headers["content-length"]))
        body, read = json.loads(raw), len(raw) // 4
        server.requests.append(body)
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        try:
            if key != KEY:
                raise Fail(401, f"Incorrect API key provided: {key}", "invalid_api_key")
            if body["model"] != MODEL:
                raise Fail(404, f"model: {body['model']}", "model_not_found")
            if body[api.limit] > LONGEST_REPLY:
                raise Fail(400, f"{api.limit}: {body[api.limit]} > {LONGEST_REPLY}")
            server.results = api.results(body)
            if read > server.context:
                raise api.too_long
            if isinstance(say := server.script.pop(0), Fail):
                raise say
        except Fail as fail:
            self._answer(fail.status, "application/json", json.dumps(api.error(fail)))
            return
        written = min(say.tokens, body[api.limit])
        if say.end not in ("error", "dropped"):
            server.billed.append((read, written))
        events = api.events(say, len(server.requests), read, written)
        stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        self._answer(200, "text/event-stream", stream)


class Service(ThreadingHTTPServer):
    """`results` are the tool results in the last request, and `billed` each reply's tokens."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self.results, self.billed = [], [], [], []
        self.context = 200_000
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()
