"""Downloading the files of a GEO series into the user's cache."""

import gzip
import os
import re
import sys
import zlib
from pathlib import Path

from platformdirs import user_cache_path

_GEO = "https://ftp.ncbi.nlm.nih.gov/geo/series"
_RETRIES = 2


def fetch_series(accession: str, platform: str | None = None) -> list[Path]:
    """Download a series' matrices, one per platform, unless they are in the cache already.

    The cache is the folder named by ``SURVMARK_CACHE``, or else the user's cache folder.
    ``SURVMARK_GEO_URL`` names a mirror of GEO's ``series`` folder.

    Args:
        accession: Such as ``GSE7390``.
        platform: Such as ``GPL96``: of a series with several matrices, take only that one.
    """
    accession = _checked_accession(accession)
    listing = fetch_file(accession, "matrix/")
    pattern = rf"{accession}(?:-GPL\d+)?_series_matrix\.txt\.gz"
    names = sorted(set(re.findall(pattern, listing.read_text("latin-1"))))
    if not names:
        listing.unlink()  # It may be a proxy's log-in page, which must not stay in the cache.
        raise ValueError(f"{_url(accession)}/matrix/ lists no series matrix for {accession}.")
    if platform and len(names) > 1:
        chosen = [name for name in names if f"-{platform.upper()}_" in name]
        if not chosen:
            raise ValueError(f"{accession} has no {platform} matrix, only {', '.join(names)}.")
        names = chosen
    return [fetch_file(accession, f"matrix/{name}") for name in names]


def fetch_file(accession: str, name: str) -> Path:
    """Download one file of a series, such as ``suppl/GSE2990_suppl_info.txt``, into the cache.

    A file enters the cache only when it is whole.
    """
    import pooch
    from requests import HTTPError, RequestException

    accession = _checked_accession(accession)
    if not re.fullmatch(r"(matrix|soft|suppl)/(\w[\w.+-]*)?", name):
        raise ValueError(f"{name!r} is not a file in a series' matrix, soft or suppl folder.")
    url = f"{_url(accession)}/{name}"
    local = name.partition("/")[2] or "listing.html"
    cache = Path(os.environ.get("SURVMARK_CACHE") or user_cache_path("survmark"))
    store = pooch.Pooch(
        cache / "geo" / accession, "", {local: None}, {local: url}, retry_if_failed=_RETRIES
    )
    progress = sys.stderr.isatty() and os.environ.get("SURVMARK_PROGRESS") != "0"
    download = pooch.HTTPDownloader(progressbar=progress, chunk_size=1 << 16)

    def download_checked(url: str, target: str, store: pooch.Pooch) -> None:
        download(url, target, store)
        if url.endswith(".gz"):
            _require_whole(target)

    pooch.get_logger().setLevel("INFO" if progress else "WARNING")
    try:
        return Path(store.fetch(local, downloader=download_checked))
    except HTTPError as error:
        status = getattr(error.response, "status_code", None)
        advice = "Check the accession, and that the series is public" if status == 404 else "Retry"
        raise ValueError(f"{url} answered with status {status}. {advice}.") from None
    except (RequestException, ValueError) as error:
        raise ValueError(
            f"{url} could not be downloaded whole in {_RETRIES + 1} tries "
            f"({type(error).__name__}). Check the connection; finished files stay in the cache."
        ) from error
    except OSError as error:
        raise ValueError(f"The cache {cache} cannot be written: {error}.") from None


def _require_whole(path: str) -> None:
    """GEO publishes no hashes, but gzip has its own checksum. A ValueError makes pooch retry."""
    try:
        with gzip.open(path) as handle:
            while handle.read(1 << 20):
                pass
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(error) from None


def _checked_accession(accession: str) -> str:
    if not re.fullmatch(r"GSE[1-9][0-9]*", accession.strip().upper()):
        raise ValueError(f"{accession!r} is not a GEO series accession, such as GSE7390.")
    return accession.strip().upper()


def _url(accession: str) -> str:
    base = os.environ.get("SURVMARK_GEO_URL") or _GEO
    return f"{base.rstrip('/')}/GSE{accession[3:-3]}nnn/{accession}"
