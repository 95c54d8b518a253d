"""Put a model on the Hub."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from ..saved.model_files import CARD_NAMES
from ..text.redaction import redacted
from .card import is_our_card
from .saving import is_model_file

logger = logging.getLogger(__name__)


def prepare_repo(repo: str, private: bool | None = None, token: str | None = None) -> str:
    """Make the repository if it is new, fail now if an upload to it would, and return its full name.

    One that exists must be as `private` says. With None it may be either, and a new one is private.
    """
    api = HfApi(token=token)
    with _failing_as(f"Nothing can be pushed to {repo}"):
        repo = api.create_repo(repo, private=private is not False, exist_ok=True).repo_id
        # That passes for a repository that exists, whoever asks. An upload's first request does not, and sends no file.
        api.preupload_lfs_files(repo, [CommitOperationAdd("README.md", b"\n")])
        is_private = api.repo_info(repo).private
    if private is False and is_private:
        raise ValueError(f"{repo} exists and is private: change that in its settings, or choose another name.")
    if private and not is_private:
        raise ValueError(f"{repo} exists and is public: choose another name, or pass private=False to publish there.")
    logger.info(f"The model will go to {repo}, which is {'private' if is_private else 'public'}.")
    return repo


def push_files(repo: str, folder: Path, names: list[str], token: str | None = None) -> str:
    """In one commit, upload these files of a folder and remove the model files that they do not replace.

    A card that someone wrote on the Hub stays, and ours then takes its other name. Returns the commit's address.
    """
    api = HfApi(token=token)
    with _failing_as(f"The upload to {repo} failed"):
        before = api.model_info(repo)
        present = {file.rfilename for file in before.siblings or ()}
        files = {name: folder / name for name in names if name not in CARD_NAMES}
        cards = [folder / name for name in names if name in CARD_NAMES]
        for name in CARD_NAMES if cards else ():
            old = Path(api.hf_hub_download(repo, name, revision=before.sha)) if name in present else None
            if old is None or is_our_card(old.read_bytes()):
                files[name] = cards[0]
                break
        # `upload_folder` may make several commits, between which the repository would hold parts of two models.
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, path) for name, path in files.items()),
            *(CommitOperationDelete(name) for name in sorted(present - files.keys()) if is_model_file(name)),
        ]
        commit = api.create_commit(repo, operations, commit_message="Upload the model", parent_commit=before.sha)
    return commit.commit_url


def push_folder(folder: Path, repo: str, *, public: bool = False, token: str | None = None) -> str:
    """Upload a folder that holds a saved model and nothing else. The repository must be private, or `public`."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return push_files(prepare_repo(repo, not public, token), folder, names, token)


@contextmanager
def _failing_as(message: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the HTTP library's errors have no base in common with the Hub's
        raise OSError(redacted(f"{message}: {error}")) from None
