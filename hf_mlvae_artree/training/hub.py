"""Put a trained model on the Hub."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, HfApi, get_token

from ..text.redaction import keep_secret, redacted
from .request import Upload


@contextmanager
def signed_in(token: str | None) -> Iterator[None]:
    """Use this token for all that the run fetches and uploads. Passed as an argument, it could be saved with a part."""
    keep_secret(get_token())
    before = os.environ.get("HF_TOKEN")
    if token:
        os.environ["HF_TOKEN"] = token
    try:
        yield
    finally:
        if before is not None:
            os.environ["HF_TOKEN"] = before
        elif token:
            del os.environ["HF_TOKEN"]


def prepare(upload: Upload) -> Upload:
    """Make the repository, and fail now if the upload would. Returns it with its full name."""
    api = HfApi()
    with _failing_as(f"Nothing can be pushed to {upload.repo}"):
        repo = api.create_repo(upload.repo, private=upload.private, exist_ok=True).repo_id
        # That passes for a repository that exists, whoever asks. An upload's first request does not, and sends no file.
        api.preupload_lfs_files(repo, [CommitOperationAdd("README.md", b"\n")])
        is_private = api.repo_info(repo).private if upload.private is not None else None
        if upload.revision:
            api.create_branch(repo, branch=upload.revision, exist_ok=True)
    if is_private is not None and is_private != upload.private:
        found = "private" if is_private else "public"
        raise ValueError(f"{repo} exists and is {found}: change that in its settings, or choose another name.")
    return upload._replace(repo=repo)


def push(upload: Upload, files: dict[str, Path], folder: Path) -> None:
    """Upload these files alone."""
    with _failing_as(f"The model is safe in {folder}, but could not be uploaded to {upload.repo}"):
        additions = [CommitOperationAdd(name, path) for name, path in files.items()]
        HfApi().create_commit(upload.repo, additions, commit_message="Upload the model", revision=upload.revision)


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the HTTP library's errors have no base in common with the Hub's
        raise OSError(redacted(f"{message}: {error}")) from None
