"""Finding a model's small files, in its folder or on the hub."""

from collections.abc import Iterable, Iterator
from pathlib import Path


def model_files(name_or_folder: str, filenames: Iterable[str]) -> Iterator[Path]:
    """Yield those of the files that the model has, fetching each only when it is asked for."""
    if (folder := Path(name_or_folder)).is_dir():
        yield from (folder / name for name in filenames if (folder / name).is_file())
        return
    if name_or_folder.startswith((".", "/", "~")) or name_or_folder.endswith((".json", ".jinja")):
        raise FileNotFoundError(f"{name_or_folder} does not exist")
    from huggingface_hub import errors, hf_hub_download

    # Offline or behind a mirror, a missing file looks like a failure, so one is not the end.
    failure: Exception | None = None
    found_any = False
    for name in filenames:
        try:
            path = hf_hub_download(name_or_folder, name)
        except (errors.EntryNotFoundError, OSError, ValueError) as error:
            failure = error
        else:
            found_any = True
            yield Path(path)
    if not found_any:
        reason = str(failure).strip().partition("\n")[0]
        raise FileNotFoundError(
            f"{name_or_folder} is no folder, and could not be fetched from the hub: {reason}"
        ) from failure
