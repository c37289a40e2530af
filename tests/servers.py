"""Loopback stand-ins for remote model servers."""

import json
import threading
import zlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Words of one line are one direction, so that the stand-in knows some paraphrases.
MEANINGS = (
    ("vet", "veterinarian", "animal", "doctor"),
    ("puppy", "dog", "hound", "canine"),
    ("invoice", "receivable"),
)


def toy_vector(text, dimensions):
    vector = [0.0] * dimensions
    for word in text.lower().replace(".", " ").replace("?", " ").split():
        meaning = next((n for n, words in enumerate(MEANINGS) if word in words), None)
        if meaning is None:
            vector[3 + zlib.crc32(word.encode()) % (dimensions - 3)] += 0.05 * (-1) ** len(word)
        else:
            vector[meaning] += 1
    return vector


class ModelServer:
    """Speaks Ollama's and OpenAI's protocols. `script` holds answers to give before the usual ones:
    a (status, body, headers) tuple, "hang", or None for a usual one."""

    def __init__(self):
        self.requests, self.script, self.dimensions = [], [], 64
        self.chat = lambda messages: "{}"
        # Gives the answer to a request that the server would never take.
        self.refuses = lambda body: None
        self._released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def embedded(self):
        return [text for _, body, _ in self.requests for text in body.get("input", ())]

    def stop(self):
        self._released.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, body):
        if path.endswith("/api/chat"):
            message = {"content": self.chat(body["messages"])}
            return {"message": message, "done": True, "prompt_eval_count": 100, "eval_count": 10}
        if path.endswith("/chat/completions"):
            choice = {"message": {"content": self.chat(body["messages"])}, "finish_reason": "stop"}
            return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
        vectors = [toy_vector(text, self.dimensions) for text in body["input"]]
        if path == "/api/embed":
            return {"embeddings": vectors}
        return {"data": [{"index": n, "embedding": v} for n, v in enumerate(vectors)][::-1]}

    def _handler(self):
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                server.requests.append((self.path, body, dict(self.headers)))
                scripted = server.script.pop(0) if server.script else server.refuses(body)
                if scripted == "hang":
                    server._released.wait(30)
                    return
                status, answer, headers = scripted or (200, server._answer(self.path, body), {})
                data = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        return Handler
