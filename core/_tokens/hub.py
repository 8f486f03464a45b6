"""Finding a model's small files, in its folder or on the hub."""

from collections.abc import Iterable, Iterator
from pathlib import Path


def model_files(
    name_or_folder: str, filenames: Iterable[str], revision: str | None = None
) -> Iterator[Path]:
    """Yield those of the files that the model has. A file that the hub refuses is an error."""
    folder = Path(name_or_folder)
    if folder.is_dir():
        yield from (folder / name for name in filenames if (folder / name).is_file())
        return
    if name_or_folder.startswith((".", "/", "~")) or name_or_folder.endswith((".json", ".jinja")):
        raise FileNotFoundError(f"{name_or_folder} does not exist")
    from huggingface_hub import errors, hf_hub_download

    # Offline, a file that the model lacks looks like a failure, so one is not the end.
    failure: Exception | None = None
    found_any = False
    for name in filenames:
        try:
            path = hf_hub_download(name_or_folder, name, revision=revision)
        except (errors.EntryNotFoundError, OSError, ValueError) as error:
            refusal = _refusal(error)
            if refusal:
                raise FileNotFoundError(
                    f"{name_or_folder} is no folder, and the hub refuses its {name}: {refusal}"
                ) from error
            failure = error
        else:
            found_any = True
            yield Path(path)
    if not found_any:
        reason = str(failure).strip().partition("\n")[0]
        raise FileNotFoundError(
            f"{name_or_folder} is no folder, and could not be fetched from the hub: {reason}"
        ) from failure


def _refusal(error: Exception) -> str | None:
    """Return the hub's reason, unless it gave no answer or only lacks this one file."""
    from huggingface_hub import errors

    for kind, meaning in (
        (
            errors.GatedRepoError,
            "the model is gated; accept its terms, and log in with `hf auth login`",
        ),
        (errors.RepositoryNotFoundError, "no model has that name, or it is private"),
        (errors.RevisionNotFoundError, "the model has no such revision"),
        (errors.HfHubHTTPError, ""),
    ):
        answer = next((one for one in (error, error.__cause__) if isinstance(one, kind)), None)
        if answer:
            status = answer.response.status_code
            if meaning or status != 404:
                said = f"status {status}" + f": {answer.server_message}" * bool(
                    answer.server_message
                )
                if not meaning:
                    return said
                return f"{meaning} ({said})"
    return None
