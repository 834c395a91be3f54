"""Fetching LibriSpeech's development and test subsets."""

import http.client
import shutil
import tarfile
import urllib.request
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath

from filelock import FileLock, Timeout

from spkbench.errors import InputError
from spkbench.runtime.folder import checksum
from spkbench.runtime.parallel import tracked

LIBRISPEECH_URL = "https://www.openslr.org/resources/12"
LIBRISPEECH_SHA256 = {
    "dev-clean": "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
    "dev-other": "12661c48e8c3fe1de2c1caa4c3e135193bfb1811584f11f569dd12645aa84365",
    "test-clean": "39fde525e59672dc6d1551919b1478f724438a95aa55f874b576be21967e6c23",
    "test-other": "d09c181bba5cf717b3dee7d4d592af11a3ee3a09e08ae025c5506f6ebe961c29",
}
_MEGABYTE = 1 << 20


def download_librispeech(
    folder: str | Path,
    url: str = LIBRISPEECH_URL,
    checksums: Mapping[str, str] = LIBRISPEECH_SHA256,
    say: Callable[[str], None] = print,
) -> Path:
    """Fetch the subsets that `folder` lacks. Each appears whole or not at all, and a broken download resumes."""
    if not url.startswith(("http://", "https://")):
        raise InputError(f"The mirror is {url!r}; it must be an http or https address.")
    root = Path(folder).expanduser()
    work = root / ".download"  # hidden, so that it is never read as part of the corpus
    work.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(work / "lock", timeout=0):
            for subset, wanted in checksums.items():
                archive = work / f"{subset}.tar.gz"
                if (root / subset).exists():
                    say(f"{subset} is already there.")
                else:
                    _fetch(f"{url.rstrip('/')}/{archive.name}", archive, wanted)
                    _unpack(archive, subset, root)
                    say(f"{subset} is downloaded and its checksum is right.")
                archive.unlink(missing_ok=True)
    except Timeout as error:
        raise InputError(f"Another download into {root} is running. Wait for it to end.") from error
    return root


def _fetch(url: str, archive: Path, wanted: str) -> None:
    # What an earlier attempt left may itself be wrong, so a resumed download gets a second try from the start.
    for _ in range(2 if archive.exists() else 1):
        _transfer(url, archive)
        if (found := checksum(archive)) == wanted:
            return
        archive.unlink()
    raise InputError(f"{url} has the SHA-256 checksum {found}, not {wanted}. It was discarded. Try another --mirror.")


def _transfer(url: str, archive: Path) -> None:
    held = archive.stat().st_size if archive.exists() else 0
    request = urllib.request.Request(url, headers={"Range": f"bytes={held}-"} if held else {})
    try:
        with (
            urllib.request.urlopen(request, timeout=60) as response,
            archive.open("ab" if response.status == http.HTTPStatus.PARTIAL_CONTENT else "wb") as file,
        ):
            chunks = iter(lambda: response.read(_MEGABYTE), b"")
            file.writelines(tracked(chunks, -(-(response.length or 0) // _MEGABYTE), f"{archive.name} (MB)"))
            if response.length:
                raise ConnectionError("the connection closed early")
    except (OSError, http.client.HTTPException) as error:
        if getattr(error, "code", None) == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE and held:
            return  # nothing is missing
        raise InputError(
            f"Cannot download {url}: {getattr(error, 'reason', error)}. Run the command again to resume, or try "
            "another --mirror."
        ) from error


def _unpack(archive: Path, subset: str, root: Path) -> None:
    staging = archive.with_name("unpacked")
    shutil.rmtree(staging, ignore_errors=True)
    with tarfile.open(archive, "r|gz") as members:
        for member in members:
            parts = PurePosixPath(member.name).parts
            plain = member.isfile() or member.isdir()
            if not plain or parts[:1] != ("LibriSpeech",) or ".." in parts or set(member.name) & set("\\:"):
                raise InputError(
                    f"{archive.name} holds {member.name}, which is no file of LibriSpeech. It is not used."
                )
            if source := members.extractfile(member):
                target = staging.joinpath(*parts[1:])
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file)
    for text in staging.glob("*.TXT"):
        if not (root / text.name).exists():
            text.rename(root / text.name)
    (staging / subset).rename(root / subset)
    shutil.rmtree(staging)
