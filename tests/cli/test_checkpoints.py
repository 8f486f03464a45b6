"""`callsift detect` on a whole checkpoint: in a folder, and behind a stand-in for the hub."""

import json
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.chat_templates import template
from tests.serving import serving
from tests.support import GRANITE, run

NAMES = ("chat_template.jinja", "generation_config.json", "tokenizer_config.json", "tokenizer.json")


@pytest.fixture(scope="module")
def granite():
    return {f"m/{name}": Path(hf_hub_download(GRANITE, name)).read_bytes() for name in NAMES}


@pytest.mark.parametrize(
    ("file", "old", "new", "warning"),
    [
        ("generation_config.json", b"", b"", None),
        ("generation_config.json", b"{", b"\xef\xbb\xbf{", None),
        ("generation_config.json", b'"eos_token_id": 100257', b'"eos_token_id": [5, 100257]', None),
        ("generation_config.json", b"100257", b"100256", "stop tokens ['<|pad|>']"),
        ("generation_config.json", b'"eos_token_id"', b'"eos"', "stop tokens []"),
        ("tokenizer.json", b'"<tool_call>"', b'"<|spare|>"', "'<tool_call>' is one token in its"),
    ],
)
@pytest.mark.sweep(1)
def test_strict_fails_on_a_fault_of_the_checkpoint(callsift, granite, file, old, new, warning):
    assert old in granite[f"m/{file}"]
    files = granite | {f"m/{file}": granite[f"m/{file}"].replace(old, new)}
    status, out, _ = callsift("detect m --parser granite4 --strict --json", files)
    found = json.loads(out)["warnings"]
    assert (status, [warning in one for one in found]) == ((1, [True]) if warning else (0, []))


def test_without_strict_a_warning_is_only_shown(callsift):
    files = {"m": template("<tool_call>{{ c | tojson }}</tool_call>")}
    status, out, _ = callsift("detect m --parser hermes", files)
    assert (status, "\nwarning    Arguments" in out, "\nok " in out) == (0, True, False)


def _file_on_the_hub(request):
    model, revision, name = map(request.path_params.get, ("model", "revision", "name"))

    def refused(status, code, message):
        return Response(
            status_code=status, headers={"X-Error-Code": code, "X-Error-Message": message}
        )

    if model == "gated":
        return refused(401, "GatedRepo", "Access to this model is restricted.")
    if model == "mistyped":
        return refused(401, "RepoNotFound", "Invalid username or password.")
    if revision not in ("main", "v2"):
        return refused(404, "RevisionNotFound", f"Invalid rev id: {revision}")
    if model == "partly" and name.endswith("tool_use.jinja"):
        return refused(403, "", "Blocked by policy.")
    if name != "chat_template.jinja":
        return refused(404, "EntryNotFound", "Entry not found")
    tag = "longcat_tool_call" if revision == "v2" else "tool_call"
    headers = {"X-Repo-Commit": "12"[revision == "v2"] * 40, "ETag": f'"{revision}"'}
    return Response(template(f"<{tag}>{{{{ c | tojson }}}}</{tag}>"), headers=headers)


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("acme/gated", 2, "is gated; accept its terms"),
        ("acme/gated", 2, "Access to this model is restricted."),
        ("acme/mistyped", 2, "no model has that name"),
        ("acme/partly", 2, "tool_use.jinja: status 403: Blocked by policy."),
        ("acme/open --revision v9", 2, "no such revision"),
        ("acme/open --revision v2", 0, "callsift_longcat"),
        ("acme/open", 0, "callsift_hermes"),
        (". --revision v2", 2, "is for a name on the hub"),
    ],
)
@pytest.mark.sweep(1)
def test_the_hubs_own_reason_is_given(tmp_path, arguments, status, said):
    route = Route("/acme/{model}/resolve/{revision}/{name:path}", _file_on_the_hub)
    with serving(Starlette(routes=[route])) as url:
        env = {"HF_ENDPOINT": url, "HF_HOME": str(tmp_path), "HF_HUB_CACHE": str(tmp_path)}
        env |= {"NO_PROXY": "127.0.0.1", "HF_HUB_DISABLE_TELEMETRY": "1", "HF_TOKEN": ""}
        done = run("callsift", "detect", *arguments.split(), env=env, expect=status)
    assert said in done.stdout + done.stderr
