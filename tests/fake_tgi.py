"""A chat-completions server that answers in TGI's shapes, and commits the faults that it is told to."""

import contextlib
import http.server
import json
import math
import threading
import time

WORDS = ["Tigers", " hunt", " deer", " at", " dusk", "."]


def token(text, probability=0.5, others=((" sleep", 0.25),)):
    listed = [
        {"token": word, "logprob": chance and math.log(chance)} for word, chance in ((text, probability), *others)
    ]
    return listed[0] | {"top_logprobs": listed}


def chunk(content=None, tokens=None, finish=None):
    choice = {"index": 0, "delta": {"role": "assistant", "content": content}, "finish_reason": finish}
    return {"id": "", "created": 0, "model": "m", "choices": [choice | {"logprobs": tokens and {"content": tokens}}]}


def reply(words=WORDS, finish="stop"):
    """The first and the last chunk have no logprobs."""
    return [chunk(""), *(chunk(word, [token(word)]) for word in words), chunk(finish=finish)]


def error(kind):
    return {"error": f"a {kind} error", "error_type": kind}


def event(kind, status):
    return {"error": {"message": f"a {kind} error", "http_status_code": status}}


KEEP_ALIVE = b":\n\n"

# A status and a body, or a stream's events.
FAULTS = {
    "loading": (503, error("healthcheck")),
    "overloaded": (429, error("overloaded")),
    "generation": (424, error("generation")),
    "incomplete": (500, error("incomplete_generation")),
    "validation": (422, error("validation")),
    "proxy": (502, "<html>Bad Gateway</html>"),
    "stream overloaded": [event("overloaded", 429)],
    "stream generation": [*reply(["half"])[:2], event("generation", 424)],
    "stream validation": [event("validation", 422)],
    "nested error": [{"error": {"message": "as vLLM and llama.cpp put it", "code": 500}}],
    "no finish": reply(["half"])[:2],
    "not json": [*reply(["half"])[:2], "{oops"],
    "empty": reply([]),
    "silence": [*reply(["half"])[:2], 3.0],
    "stall": [*reply(["half"])[:2], *[0.2, KEEP_ALIVE] * 500],
    "abort": reply(["half"], "abort"),
    "all reasoning": reply(["<think>", "Half"], "length"),
}


class FakeTgi(contextlib.ExitStack):
    """Each request takes the next name or words in `script`. After those it gets `then`, or waits if that is None."""

    def __init__(self, port, script=(), then="ok"):
        super().__init__()
        self.url, self.script, self.then, self.requests = f"http://127.0.0.1:{port}", list(script), then, []
        fake, closing = self, threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                fake.requests.append(
                    {"path": self.path, "headers": dict(self.headers), "time": time.monotonic(), **body}
                )
                name = fake.script.pop(0) if fake.script else fake.then
                if body.get("top_p") == 1.0 or (body.get("top_logprobs") or 0) > 5:
                    name = "stream validation"
                if name is None:
                    return closing.wait()
                with contextlib.suppress(OSError):
                    words = (name if isinstance(name, list) else WORDS)[: body["max_tokens"]]
                    self.answer(FAULTS.get(str(name)) or reply(words))

            def answer(self, answer):
                self.send_response(answer[0] if isinstance(answer, tuple) else 200)
                self.send_header("Content-Type", "text/html" if "<html>" in str(answer) else "application/json")
                self.end_headers()
                if isinstance(answer, tuple):
                    return self.wfile.write(as_text(answer[1]).encode())
                time.sleep(0.02)
                for event in answer:
                    if isinstance(event, float):
                        time.sleep(event)
                    else:
                        self.wfile.write(event if event is KEEP_ALIVE else f"data: {as_text(event)}\n\n".encode())

            def log_message(self, *_):
                pass

        server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)
        self.callback(closing.set)


def as_text(value):
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
