"""Running each proxy in front of the same upstream, on loopback."""

import json
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.adapters.running import OFFLINE, is_open
from tests.serving import free_port

OURS, RELAY, NGINX, LITELLM = "callsift", "A bare relay", "nginx", "LiteLLM"
WITH_HANDLER = "LiteLLM with the handler"
KEY = f"sk-{secrets.token_hex()}"  # which LiteLLM demands

_NGINX = """daemon off; master_process off; user {user} {group}; pid nginx.pid; events {{}}
http {{
    access_log off; client_max_body_size 0; client_body_buffer_size 8m; proxy_buffering off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    upstream model {{ server {address}; keepalive 64; }}
    server {{
        listen 127.0.0.1:{port};
        proxy_http_version 1.1; proxy_set_header Connection "";
        location / {{ proxy_pass http://model; }}
    }}
}}"""


@dataclass
class Contender:
    name: str
    port: int
    pid: int

    @property
    def origin(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.pid}/task").glob("*/schedstat")
        return sum(int(one.read_text().split()[0]) for one in threads) / 1e9

    def resident_megabytes(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024


@contextmanager
def contenders(origin: str, options) -> Iterator[list[Contender]]:
    with ExitStack() as stack:
        programs = {OURS: sys.executable, RELAY: sys.executable}
        programs |= {NGINX: options.nginx, LITELLM: options.litellm}
        yield [
            stack.enter_context(running(name, origin, program))
            for name, program in programs.items()
            if program
        ]


@contextmanager
def running(name: str, origin: str, program: str = sys.executable) -> Iterator[Contender]:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [program, *_arguments(name, origin, str(port), Path(folder))]
        environment = OFFLINE | {"HOME": folder, "LITELLM_MASTER_KEY": KEY}
        with subprocess.Popen(command, stdout=log, stderr=log, env=environment) as process:
            try:
                while not is_open(port):
                    if process.poll() is not None:
                        sys.exit(f"{name} has stopped:\n{Path(log.name).read_text()[-2000:]}")
                    time.sleep(0.1)
                yield Contender(name, port, process.pid)
            finally:
                process.kill()


def _arguments(name: str, origin: str, port: str, folder: Path) -> list:
    if name == OURS:
        return ["-m", "callsift.cli", "proxy", f"{origin}/v1", "--all-paths", "--port", port]
    if name == RELAY:
        return ["-m", "benchmarks.proxy.relay", origin, port]
    config = folder / "config"
    if name == NGINX:
        address, user, group = origin.removeprefix("http://"), folder.owner(), folder.group()
        config.write_text(_NGINX.format(address=address, port=port, user=user, group=group))
        return ["-p", folder, "-c", config, "-e", "stderr"]
    model = {"model": "openai/m", "api_base": f"{origin}/v1", "api_key": "none"}
    settings = {"model_list": [{"model_name": "m", "litellm_params": model}]}
    if name == WITH_HANDLER:
        settings["litellm_settings"] = {"callbacks": "callsift.servers.litellm.handler"}
    config.write_text(json.dumps(settings))
    config = config.rename(config.with_suffix(".yaml"))
    return ["--config", config, "--host", "127.0.0.1", "--port", port, "--telemetry", "False"]
