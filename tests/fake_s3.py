"""As much of S3 as history needs, under a policy that is scoped to one prefix."""

import contextlib
import http.server
import threading
from urllib.parse import parse_qsl, unquote, urlsplit


class FakeS3(contextlib.ExitStack):
    """`denied` may hold "delete" and "complete". `outside` lists the requests that the policy refused."""

    def __init__(self, port, bucket, prefix):
        super().__init__()
        self.url, self.objects, self.uploads, self.outside = f"http://127.0.0.1:{port}", {}, {}, []
        self.denied, self.versioned, fake = set(), False, self

        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def serve(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                key, query = unquote(url.path).removeprefix(f"/{bucket}").lstrip("/"), dict(parse_qsl(url.query, True))
                if not (key or query.get("prefix", "")).startswith(prefix):
                    fake.outside.append(self.path)
                status, answer = (
                    fake.answer(self.command, key, query, body) if self.path not in fake.outside else DENIED
                )
                self.send_response(status)
                for name, value in {
                    "Content-Length": len(answer),
                    "ETag": '"1"',
                    "x-amz-version-id": "1" if fake.versioned else "null",
                }.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else answer)

            do_GET = do_PUT = do_POST = do_HEAD = do_DELETE = serve

            def log_message(self, *_):
                pass

        server = self.enter_context(http.server.ThreadingHTTPServer(("127.0.0.1", port), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.callback(server.shutdown)

    def answer(self, method, key, query, body):
        match method, "uploadId" in query:
            case "GET", _ if not key:
                keys = "".join(f"<Contents><Key>{each}</Key></Contents>" for each in self.objects)
                return 200, f"<ListBucketResult>{keys}</ListBucketResult>".encode()
            case "POST", False:
                self.uploads[key] = b""
                return 200, b"<InitiateMultipartUploadResult><UploadId>1</UploadId></InitiateMultipartUploadResult>"
            case "PUT", True:
                self.uploads[key] += body
            case "POST", True if "complete" not in self.denied:
                self.objects[key] = self.uploads.pop(key)
                return 200, b"<CompleteMultipartUploadResult/>"
            case "DELETE", True:
                del self.uploads[key]
            case "DELETE", False if "delete" not in self.denied:
                self.objects.pop(key, None)
            case "HEAD", _:
                return 200, self.objects[key]
            case _:
                return DENIED
        return 200, b""


DENIED = 403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
