"""How each agent is run, by the manual's recipe, and with which call it writes a file."""

import json
import os
import shlex
import signal
import subprocess
from contextlib import suppress

from tests.manual import commands, recipe
from tests.support import ROOT, write_files
from tests.wires import CHAT, RESPONSES

PROGRAMS = ROOT / ".venv-agents"
TASK = "Write the file."


def run_apart(command, variables, home, folder):
    """Run one of the tests' own programs with none of this environment. Return all it prints."""
    paths = [PROGRAMS / "node_modules/.bin", PROGRAMS / "node/bin"]
    program = next(path / command[0] for path in paths if (path / command[0]).exists())
    search_path = ":".join(map(str, (*paths, "/usr/bin", "/bin")))
    with subprocess.Popen(
        [program, *command[1:]],
        cwd=folder,
        env={"HOME": str(home), "PATH": search_path, "PWD": str(folder), **variables},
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


class Agent:
    """To the recipe, `set_up` adds an idle timeout, and switches off all that calls home."""

    wire = CHAT

    def run(self, url, home, folder, idle_seconds):
        command, variables, files = self.set_up(url, idle_seconds * 1000)
        write_files(home, files)
        return run_apart([*command, TASK], variables, home, folder)


class Codex(Agent):
    """The `model` decides how it declares its tools. `more` is added to its configuration."""

    wire = RESPONSES

    def __init__(self, model="m", more=""):
        self.model, self.more = model, more

    def set_up(self, url, idle_ms):
        config = f"""
            check_for_update_on_startup = false
            {recipe("Codex", "toml", url)}
            stream_idle_timeout_ms = {idle_ms}

            [analytics]
            enabled = false
        """
        command = ["codex", "exec", "-m", self.model, "-s", "workspace-write"]
        return [*command, "--skip-git-repo-check"], {}, {".codex/config.toml": config + self.more}

    def call(self, path, text):
        return "exec_command", {"cmd": f"cat > {shlex.quote(str(path))} <<'END'\n{text}END"}


class Pi(Agent):
    """It has no idle timeout."""

    def set_up(self, url, idle_ms):
        (command,) = commands("pi")
        files = {".pi/agent/models.json": recipe("pi", "json", url)}
        return [*command, "-p"], {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}, files

    def call(self, path, text):
        return "write", {"path": str(path), "content": text}


class QwenCode(Agent):
    def set_up(self, url, idle_ms):
        (words,) = commands("Qwen Code", url)
        variables = dict(word.split("=") for word in words if "=" in word)
        variables["QWEN_STREAM_IDLE_TIMEOUT_MS"] = str(idle_ms)
        settings = {
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "general": {"enableAutoUpdate": False},
        }
        command = [*(word for word in words if "=" not in word), "--yolo"]
        return command, variables, {".qwen/settings.json": json.dumps(settings)}

    def call(self, path, text):
        return "write_file", {"file_path": str(path), "content": text}


class OpenCode(Agent):
    def set_up(self, url, idle_ms):
        config = json.loads(recipe("opencode", "json", url)) | {"share": "disabled"}
        config["provider"]["callsift"]["options"]["chunkTimeout"] = idle_ms
        switches = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        variables = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
        files = {".config/opencode/opencode.json": json.dumps(config)}
        return ["opencode", "run"], variables, files

    def call(self, path, text):
        return "write", {"filePath": str(path), "content": text}


AGENTS = {"codex": Codex(), "pi": Pi(), "qwen": QwenCode(), "opencode": OpenCode()}
