"""Makes the traces in this folder: real SDKs and real instrumentation, against a scripted model on loopback.

Usage: make.py FILE..., in an environment that has the packages which README.md lists for those files.
"""

import base64
import importlib
import json
import os
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]

PROMPT = "You work for a shop."
QUESTION = "Refund order 7 or 8."
ANSWER = "Order 7 is refunded."
# The calls of each reply. The last reply makes none.
SCRIPT: list[list[tuple[str, str, Json]]] = [
    [("call_a", "look_up", {"order": 7}), ("call_b", "look_up", {"order": 8})],
    [("call_c", "refund", {"order": 7})],
    [],
]
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}}


def look_up(order: int) -> str:
    """Finds an order."""
    if order != 7:
        raise LookupError("Error: no such order")
    return "paid"


def refund(order: int) -> str:
    """Refunds an order."""
    return f"refunded {order}"


TOOLS: dict[str, Callable[[int], str]] = {"look_up": look_up, "refund": refund}


def run_tool(name: str, args: Json) -> tuple[str, bool]:
    try:
        return TOOLS[name](args["order"]), False
    except LookupError as error:
        return str(error), True


def load(module: str) -> Any:
    """Imports late, since no one environment has every package."""
    return importlib.import_module(module)


class Model(BaseHTTPRequestHandler):
    """Reply n has 100 n input tokens, of which 40 are read from the cache, and 10 output tokens."""

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        n = 1 + sum(m["role"] == "assistant" for m in request["messages"])
        reply = self.anthropic(n) if self.path.endswith("/messages") else self.openai(n)
        body = json.dumps(reply | {"id": f"reply-{n}", "model": request["model"]}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def openai(self, n: int) -> Json:
        calls = [
            {"id": call, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
            for call, name, args in SCRIPT[n - 1]
        ]
        message: Json = {"role": "assistant"}
        message |= {"tool_calls": calls} if calls else {"content": ANSWER}
        usage = {"prompt_tokens": 100 * n, "completion_tokens": 10, "total_tokens": 100 * n + 10}
        return {
            "object": "chat.completion",
            "created": 1,
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
            "usage": usage | {"prompt_tokens_details": {"cached_tokens": 40}},
        }

    def anthropic(self, n: int) -> Json:
        """Also writes 20 of the input tokens to the cache."""
        calls = [{"type": "tool_use", "id": call, "name": name, "input": args} for call, name, args in SCRIPT[n - 1]]
        cache = {"cache_read_input_tokens": 40, "cache_creation_input_tokens": 20}
        return {
            "type": "message",
            "role": "assistant",
            "content": calls or [{"type": "text", "text": ANSWER}],
            "stop_reason": "tool_use" if calls else "end_turn",
            "usage": {"input_tokens": 100 * n - 60, "output_tokens": 10} | cache,
        }

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps the terminal quiet."""


def openai_loop(url: str) -> None:
    client = load("openai").OpenAI(base_url=url, api_key="none")
    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in TOOLS]
    messages: list[Json] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": QUESTION}]
    for _ in SCRIPT:
        reply = client.chat.completions.create(model="scripted", messages=messages, tools=tools).choices[0].message
        messages.append(reply.model_dump(exclude_none=True))
        for call in reply.tool_calls or []:
            text, _failed = run_tool(call.function.name, json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})


def anthropic_loop(url: str) -> None:
    client = load("anthropic").Anthropic(base_url=url, api_key="none")
    tools = [{"name": name, "input_schema": SCHEMA} for name in TOOLS]
    messages: list[Json] = [{"role": "user", "content": QUESTION}]
    for _ in SCRIPT:
        reply = client.messages.create(model="scripted", max_tokens=99, system=PROMPT, messages=messages, tools=tools)
        messages.append({"role": "assistant", "content": [b.model_dump(exclude_none=True) for b in reply.content]})
        results = []
        for call in (b for b in reply.content if b.type == "tool_use"):
            text, failed = run_tool(call.name, call.input)
            results.append({"type": "tool_result", "tool_use_id": call.id, "content": text, "is_error": failed})
        messages.append({"role": "user", "content": results})


def langchain_loop(url: str) -> None:
    kinds = load("langchain_core.messages")
    tools = {name: load("langchain_core.tools").tool(tool) for name, tool in TOOLS.items()}
    model = load("langchain_openai").ChatOpenAI(model="scripted", base_url=url, api_key="none")
    model = model.bind_tools(list(tools.values()))

    def agent(question: str) -> str:
        messages = [kinds.SystemMessage(PROMPT), kinds.HumanMessage(question)]
        for _ in SCRIPT:
            reply = model.invoke(messages)
            messages.append(reply)
            for call in reply.tool_calls:
                try:
                    messages.append(tools[call["name"]].invoke(call))
                except LookupError as error:
                    messages.append(kinds.ToolMessage(str(error), tool_call_id=call["id"], status="error"))
        return ANSWER

    load("langchain_core.runnables").RunnableLambda(agent).invoke(QUESTION)


def pydantic_agent(url: str, content: bool) -> None:
    ai = load("pydantic_ai")
    provider = load("pydantic_ai.providers.openai").OpenAIProvider(base_url=url, api_key="none")
    model = load("pydantic_ai.models.openai").OpenAIChatModel("scripted", provider=provider)
    ai.Agent.instrument_all(ai.InstrumentationSettings(include_content=content))
    agent = ai.Agent(model, name="shop", instructions=PROMPT, tools=[refund])

    def look_up_or_retry(order: int) -> str:
        text, failed = run_tool("look_up", {"order": order})
        if failed:
            raise ai.ModelRetry(text)
        return text

    agent.tool_plain(name="look_up")(look_up_or_retry)
    agent.run_sync(QUESTION)


def strands_agent(url: str) -> None:
    """Strands writes messages as span events, unless it is asked for the latest conventions."""
    del os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"]
    strands = load("strands")
    settings = {"client_args": {"base_url": url, "api_key": "none"}, "model_id": "scripted", "stream": False}
    model = load("strands.models.openai").OpenAIModel(**settings)
    tools = [strands.tool(tool) for tool in TOOLS.values()]
    strands.Agent(model=model, system_prompt=PROMPT, tools=tools, callback_handler=None)(QUESTION)


OPENAI_V2 = "opentelemetry.instrumentation.openai_v2:OpenAIInstrumentor"
INFERENCE_OPENAI = "openinference.instrumentation.openai:OpenAIInstrumentor"
INFERENCE_ANTHROPIC = "openinference.instrumentation.anthropic:AnthropicInstrumentor"
INFERENCE_LANGCHAIN = "openinference.instrumentation.langchain:LangChainInstrumentor"
LLMETRY_OPENAI = "opentelemetry.instrumentation.openai:OpenAIInstrumentor"
LLMETRY_ANTHROPIC = "opentelemetry.instrumentation.anthropic:AnthropicInstrumentor"
LLMETRY_LANGCHAIN = "opentelemetry.instrumentation.langchain:LangchainInstrumentor"

# Each file's program, and what instruments it.
FILES: dict[str, tuple[Callable[[str], None], list[str]]] = {
    "genai-events-strands.pb": (strands_agent, []),
    "genai-openai.json": (openai_loop, [OPENAI_V2]),
    "genai-pydantic.jsonl": (lambda url: pydantic_agent(url, True), []),
    "genai-pydantic-no-content.jsonl": (lambda url: pydantic_agent(url, False), []),
    "openinference-anthropic.binpb": (anthropic_loop, [INFERENCE_ANTHROPIC]),
    "openinference-langchain-and-openai.pb": (langchain_loop, [INFERENCE_LANGCHAIN, INFERENCE_OPENAI]),
    "openllmetry-anthropic.json": (anthropic_loop, [LLMETRY_ANTHROPIC]),
    "openllmetry-indexed.json": (openai_loop, [LLMETRY_OPENAI]),
    "openllmetry-langchain.jsonl": (langchain_loop, [LLMETRY_LANGCHAIN]),
    "two-conventions.binpb": (openai_loop, [OPENAI_V2, INFERENCE_OPENAI]),
}


def encode(spans: list[Any]) -> Any:
    """Leaves out stack traces, which name this machine's folders."""
    request = load("opentelemetry.exporter.otlp.proto.common.trace_encoder").encode_spans(spans)
    for scope in (scope for resource in request.resource_spans for scope in resource.scope_spans):
        for span in scope.spans:
            span.status.message = span.status.message.split("Traceback")[0]
            for attribute in (a for event in span.events for a in event.attributes):
                if attribute.key == "exception.stacktrace":
                    attribute.value.string_value = ""
    return request


def as_json(spans: list[Any], hex_ids: bool) -> str:
    """Protobuf's own JSON has ids in base64. OTLP's has them in hex, and its enums as numbers."""

    def rewrite_ids(fields: Json) -> Json:
        ids = fields.keys() & {"traceId", "spanId", "parentSpanId"}
        return fields | {key: base64.b64decode(fields[key]).hex() for key in ids if hex_ids}

    text = load("google.protobuf.json_format").MessageToJson(encode(spans), use_integers_for_enums=hex_ids)
    return json.dumps(json.loads(text, object_hook=rewrite_ids), separators=(",", ":")) + "\n"


def save(path: Path, spans: list[Any]) -> None:
    """A .jsonl or .binpb file has several batches, as the collector's file exporter writes them."""
    batches = [spans[i : i + 3] for i in range(0, len(spans), 3)]
    match path.suffix:
        case ".json":
            path.write_text(as_json(spans, hex_ids=False))
        case ".jsonl":
            path.write_text("".join(as_json(batch, hex_ids=True) for batch in batches))
        case ".pb":
            path.write_bytes(encode(spans).SerializeToString())
        case ".binpb":
            requests = [encode(batch).SerializeToString() for batch in batches]
            path.write_bytes(b"".join(struct.pack(">I", len(request)) + request for request in requests))


def make(name: str) -> None:
    os.environ["OTEL_SEMCONV_STABILITY_OPT_IN"] = "gen_ai_latest_experimental"
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
    exporter = load("opentelemetry.sdk.trace.export.in_memory_span_exporter").InMemorySpanExporter()
    resource = load("opentelemetry.sdk.resources").Resource({"service.name": "scripted-shop"})
    provider = load("opentelemetry.sdk.trace").TracerProvider(resource=resource)
    provider.add_span_processor(load("opentelemetry.sdk.trace.export").SimpleSpanProcessor(exporter))
    load("opentelemetry.trace").set_tracer_provider(provider)
    program, instrumentors = FILES[name]
    for module, _, instrumentor in (spec.partition(":") for spec in instrumentors):
        getattr(load(module), instrumentor)().instrument(tracer_provider=provider)
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        program(f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    save(Path(__file__).with_name(name), list(exporter.get_finished_spans()))


if __name__ == "__main__":
    if len(sys.argv) == 2:
        make(sys.argv[1])
    else:  # Instrumentation patches a whole process, so each file gets its own.
        for file in sys.argv[1:]:
            subprocess.run([sys.executable, __file__, file], check=True)
