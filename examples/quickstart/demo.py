"""Starts a small flaky service, and runs flow.yaml against it with `surefoot run`."""

import json
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FLOW = Path(__file__).with_name("flow.yaml")
ORDERS = [{"id": 1, "cents": 1250}, {"id": 2, "cents": 4800}, {"id": 3, "cents": 990}]
COMPLETED_WITH_ERRORS = 3


class FlakyShop(BaseHTTPRequestHandler):
    failures_left = 2

    def do_GET(self) -> None:
        if FlakyShop.failures_left:
            FlakyShop.failures_left -= 1
            self.answer(503, {"error": "warming up"})
        else:
            self.answer(200, ORDERS)

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.answer(500, {"error": "the chat service is down"})

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """The run's own display tells what happens."""


def main() -> int:
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for `surefoot run`.
    with ThreadingHTTPServer(("127.0.0.1", 0), FlakyShop) as shop:
        threading.Thread(target=shop.serve_forever, daemon=True).start()
        arguments = ["run", str(FLOW), "--input", f"shop=http://127.0.0.1:{shop.server_port}"]
        print("$ surefoot", *arguments, end="\n\n", flush=True)
        status = subprocess.call([Path(sys.executable).with_name("surefoot"), *arguments])
    if status != COMPLETED_WITH_ERRORS:
        return status or 1
    print("\n`orders` was retried, `audit` was skipped, and the flow went on after `announce`.")
    print("On later runs, `total` comes from the cache.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
