"""The bridge's peak memory while it lists 50,000 pods.

The pods are volcano-c's, renamed, and come from a stand-in that only pages through them: a real API
server would take most of the run to create them.
"""

import json
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from support.recordings import lines
from support.servers import Daemon, NatsServer

PODS = 50_000


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        query = parse_qs(url.query)
        if url.path == "/api/v1/pods" and "watch" not in query:
            start = int(query.get("continue", [0])[0])
            end = min(start + int(query["limit"][0]), PODS)
            metadata = {"resourceVersion": "1", "continue": str(end) if end < PODS else ""}
            answer = {"metadata": metadata, "items": [self.pod(number) for number in range(start, end)]}
        else:
            answer = {"versions": ["v1"], "resources": [{"name": "pods", "kind": "Pod", "namespaced": True}]}
        self.send_response(200 if url.path in ("/api", "/api/v1", "/api/v1/pods") else 404)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def pod(self, number):
        pod = self.server.pods[number % len(self.server.pods)]
        return pod | {"metadata": pod["metadata"] | {"name": f"pod-{number}", "uid": f"{number:036}"}}

    def log_message(self, *_):
        pass


def run():
    with (
        tempfile.TemporaryDirectory() as folder,
        NatsServer("recent", folder) as nats,
        ThreadingHTTPServer(("127.0.0.1", 0), Pages) as api,
    ):
        objects = (json.loads(line)["object"] for line in lines("volcano-c"))
        api.pods = [obj for obj in objects if obj["kind"] == "Pod"]
        threading.Thread(target=api.serve_forever, daemon=True).start()
        config = {
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
            "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{api.server_port}"}}],
            "users": [{"name": "c", "user": {"token": "none"}}],
        }
        Path(folder, "kubeconfig").write_text(json.dumps(config))
        with Daemon("bridge", "--kubeconfig", Path(folder, "kubeconfig"), "--nats", nats.url) as bridge:
            bridge.wait_for('"listed"', 300)
            status = Path(f"/proc/{bridge.process.pid}/status").read_text()
        api.shutdown()
    print(
        f"bridge, first listing of {PODS:,} pods: peak {int(status.split('VmHWM:')[1].split()[0]) / 1024:.0f} MB"
    )
