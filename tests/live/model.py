"""A stand-in model on loopback that speaks the protocols of Anthropic, OpenAI and Gemini."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class StandInModel(ThreadingHTTPServer):
    """`answer` turns a request's body into the reply. A `refusal` is a status, a kind and a
    message."""

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.refusal, self.requests = answer, None, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def take_requests(self):
        requests, self.requests = self.requests, []
        return requests


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        protocol = next((make for part, make in _PROTOCOLS.items() if part in self.path), None)
        if protocol is None:
            return self.send(404, "application/json", "{}")
        self.server.requests.append(body)
        if self.server.refusal:
            status, kind, message = self.server.refusal
            error = {"type": "error", "error": {"type": kind, "message": message}}
            return self.send(status, "application/json", json.dumps(error))
        reply = protocol(self.server.answer(body), body)
        if isinstance(reply, dict):
            return self.send(200, "application/json", json.dumps(reply))
        return self.send(200, "text/event-stream", "".join(map(_event, reply)))

    def do_GET(self):
        self.send(404, "application/json", "{}")

    def send(self, status, kind, text):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


def _event(data):
    if isinstance(data, str):
        return f"data: {data}\n\n"
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"


def _messages(text, _request):
    usage = {"input_tokens": 100, "output_tokens": 1}
    message = {"id": "m", "type": "message", "role": "assistant", "content": [], "usage": usage}
    ending = {"delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 10}}
    return [
        {"type": "message_start", "message": message | {"model": "claude-haiku-4-5"}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", **ending},
        {"type": "message_stop"},
    ]


def _responses(text, _request):
    content = [{"type": "output_text", "text": text}]
    item = {"type": "message", "role": "assistant", "id": "m", "content": content}
    item = text if isinstance(text, dict) else item  # a tool call
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": "r"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": "r", "usage": usage}},
    ]


def _chat(text, request):
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    head = {"id": "c", "created": 1, "model": request.get("model")}
    message, ending = {"role": "assistant", "content": text}, {"index": 0, "finish_reason": "stop"}
    if not request.get("stream"):
        choices = [ending | {"message": message}]
        return head | {"object": "chat.completion", "choices": choices, "usage": usage}
    head["object"] = "chat.completion.chunk"
    return [
        head | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        head | {"choices": [ending | {"delta": {}}], "usage": usage},
        "[DONE]",
    ]


def _gemini(text, _request):
    content = {"role": "model", "parts": [{"text": text}]}
    usage = {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110}
    return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}


# By a part of the request's path; the first that fits.
_PROTOCOLS = {
    "/messages": _messages,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":streamGenerateContent": lambda text, request: [_gemini(text, request)],
    ":generateContent": _gemini,
}
