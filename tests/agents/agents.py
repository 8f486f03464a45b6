"""How each agent is pointed at the proxy, and with which call it writes a file."""

import json
import os
import shlex
import signal
import subprocess
from contextlib import suppress

from tests.support import ROOT, write_files
from tests.wires import CHAT, RESPONSES

PROGRAMS = ROOT / ".venv-agents"
TASK = "Write the file."


class Agent:
    """`idle` is for how many seconds the stream may be silent."""

    wire = CHAT

    def run(self, url, home, folder, idle):
        """Return all that it prints. It gets none of this process's environment."""
        command, variables, files = self.set_up(url, idle * 1000)
        write_files(home, files)
        paths = [PROGRAMS / "node_modules/.bin", PROGRAMS / "node/bin", "/usr/bin", "/bin"]
        env = {"HOME": str(home), "PATH": ":".join(map(str, paths)), "PWD": str(folder)}
        with subprocess.Popen(
            [PROGRAMS / "node_modules/.bin" / command[0], *command[1:], TASK],
            cwd=folder,
            env=env | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                return process.communicate(timeout=120)[0]
            finally:
                with suppress(ProcessLookupError):  # with whatever it has started
                    os.killpg(process.pid, signal.SIGKILL)


class Codex(Agent):
    """The `model` decides how it declares its tools. `more` is added to its configuration."""

    wire = RESPONSES

    def __init__(self, model="m", more=""):
        self.model, self.more = model, more

    def set_up(self, url, idle_ms):
        config = f"""
            model = "{self.model}"
            model_provider = "proxy"
            check_for_update_on_startup = false

            [analytics]
            enabled = false

            [model_providers.proxy]
            name = "proxy"
            base_url = "{url}"
            wire_api = "responses"
            env_key = "KEY"
            stream_idle_timeout_ms = {idle_ms}
        """
        command = ["codex", "exec", "-s", "workspace-write", "--skip-git-repo-check"]
        return command, {"KEY": "none"}, {".codex/config.toml": config + self.more}

    def call(self, path, text):
        return "exec_command", {"cmd": f"cat > {shlex.quote(str(path))} <<'END'\n{text}END"}


class Pi(Agent):
    """It has no idle timeout."""

    def set_up(self, url, idle_ms):
        provider = {
            "baseUrl": url,
            "api": "openai-completions",
            "apiKey": "none",
            "models": [{"id": "m"}],
        }
        files = {".pi/agent/models.json": json.dumps({"providers": {"proxy": provider}})}
        command = ["pi", "--provider", "proxy", "--model", "m", "-p"]
        return command, {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files

    def call(self, path, text):
        return "write", {"path": str(path), "content": text}


class QwenCode(Agent):
    def set_up(self, url, idle_ms):
        variables = {
            "OPENAI_BASE_URL": url,
            "OPENAI_API_KEY": "none",
            "OPENAI_MODEL": "m",
            "QWEN_STREAM_IDLE_TIMEOUT_MS": str(idle_ms),
        }
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        command = ["qwen", "--auth-type", "openai", "--yolo"]
        return command, variables, {".qwen/settings.json": json.dumps(settings)}

    def call(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}


class OpenCode(Agent):
    def set_up(self, url, idle_ms):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": url, "apiKey": "none", "chunkTimeout": idle_ms},
            "models": {"m": {}},
        }
        config = {"provider": {"proxy": provider}, "model": "proxy/m", "share": "disabled"}
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        variables = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
        files = {".config/opencode/opencode.json": json.dumps(config)}
        return ["opencode", "run"], variables, files

    def call(self, path, text):
        return "write", {"filePath": str(path), "content": text}


AGENTS = {"codex": Codex(), "pi": Pi(), "qwen": QwenCode(), "opencode": OpenCode()}
