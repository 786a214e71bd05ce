"""Fetching a model's configs, from a hub on the loopback."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from step_configs import TINY

FP8 = {"quantization": {"quant_algo": "FP8"}}
CONFIG = "/acme/tiny/resolve/main/config.json"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["Authorization"]))
        status, body = self.server.pages.get(self.path, (404, "none"))
        text = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Location" if status == 307 else "X-Unused", body if status == 307 else "")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve():
    servers = []

    def start(pages):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
        server.pages, server.seen, server.url = pages, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def ask(warptime, tmp_path):
    def call(hub, model="acme/tiny", status=0, **variables):
        usual = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        own = {"HF_ENDPOINT": hub.url, "WARPTIME_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path)}
        words = ["--model", model, "--gpu", "h100-sxm", "--decode", 100, "--json", "-"]
        done = warptime("predict", "step", *words, env=usual | own | variables, cwd=tmp_path, status=status)
        return done.stderr if status else json.loads(done.stdout)

    return call


def test_the_configs_alone_are_fetched_and_only_once(serve, ask):
    hub = serve({CONFIG: (200, TINY), CONFIG.replace("config", "hf_quant_config"): (200, FP8)})
    result = ask(hub, HF_TOKEN="secret")
    assert (result["model"], result["quantization"]) == ("acme/tiny", "fp8")
    names = ("config", "hf_quant_config", "generation_config")
    assert hub.seen == [(CONFIG.replace("config", name), "Bearer secret") for name in names]
    assert ask(hub) == ask(hub, HF_HUB_OFFLINE="1") == result and len(hub.seen) == 3
    assert "no such model" in ask(serve({}), status=2)


def test_a_redirection_elsewhere_does_not_get_the_token(serve, ask):
    store = serve({"/blob": (200, TINY)})
    assert ask(serve({CONFIG: (307, f"{store.url}/blob")}), HF_TOKEN="secret")["parameters"] > 0
    assert store.seen == [("/blob", None)]


@pytest.mark.parametrize(
    ("model", "variables", "status"),
    [
        ("acme/tiny", {"HF_HUB_OFFLINE": "1"}, 2),
        ("acme/tiny", {"HF_HUB_OFFLINE": "True"}, 2),
        ("Qwen/Qwen3-0.6B", {}, 0),
        *(
            (name, {}, 2)
            for name in ("tiny", "a/b/c", "acme/..", "acme/x?y", "acme/config.json", "mine/tinny")
        ),
    ],
)
def test_what_is_never_asked_for(serve, ask, tmp_path, model, variables, status):
    hub = serve({CONFIG: (200, TINY)})
    (tmp_path / "mine").mkdir()
    ask(hub, model, status, **variables)
    assert hub.seen == []


@pytest.mark.parametrize(
    ("pages", "status", "cause"),
    [
        ({CONFIG: (401, "")}, 2, "needs HF_TOKEN"),
        ({CONFIG: (503, "")}, 1, "HTTP 503"),
        ({CONFIG: (200, "<html>")}, 1, "not a JSON object"),
        ({CONFIG: (307, CONFIG)}, 1, "redirects"),
        ({CONFIG: (200, TINY), CONFIG.replace("config", "hf_quant_config"): (500, "")}, 1, "hf_quant_config"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_nothing_behind(serve, ask, pages, status, cause):
    hub = serve(pages)
    assert cause in ask(hub, status=status)
    hub.pages = {CONFIG: (200, TINY | {"num_hidden_layers": 1})}
    assert ask(hub)["kv_bytes_per_token"] == 1024
