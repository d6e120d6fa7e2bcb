"""Upload of a model directory to a repository on the Hub."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub.errors import HfHubHTTPError, HFValidationError
from huggingface_hub.utils import validate_repo_id

from fpdetect.checkpoints.directory import CARD_FILE, is_model_file, list_model_files
from fpdetect.checkpoints.model_card import build_model_card, is_generated_card
from fpdetect.errors import FpdetectError, summarize_exception

# The statuses after which `create_repo(exist_ok=True)` looks for an existing repository.
_MAY_EXIST_STATUSES = (401, 402, 403, 409)


@dataclass(frozen=True)
class _Repository:
    repo_id: str
    is_private: bool
    file_names: list[str]


def check_push(repo: str) -> None:
    """Check what can be known of a push with no network, such as before a training run.

    Raises:
        FpdetectError: `repo` is not a valid id, offline mode is on, or there is no token.
    """
    try:
        validate_repo_id(repo)
    except HFValidationError as error:
        raise FpdetectError(f"{repo}: not a repository id, such as owner/name") from error
    if hub.is_offline_mode():
        raise FpdetectError(f"{repo}: cannot push while offline (HF_HUB_OFFLINE is set)")
    if not hub.get_token():
        raise FpdetectError(f"{repo}: no Hugging Face token; run `hf auth login`, or set HF_TOKEN")


def upload_model(directory: Path, repo: str, public: bool, card_path: Path | None) -> str:
    """Commit the model files of `directory` and a card, and delete those of an earlier model.

    Args:
        directory: The model directory.
        repo: The repository id. It is created if it does not exist.
        public: Whether the repository is to be public. One that is private becomes public only
            after the commit.
        card_path: The user's model card. With None a card is generated, unless the repository
            has one that someone has edited.

    Returns:
        The URL of the repository.

    Raises:
        FpdetectError: The repository is public and `public` is false, or the upload failed.
    """
    contents: dict[str, Path | bytes] = {
        path.relative_to(directory).as_posix(): path for path in list_model_files(directory)
    }
    api = hub.HfApi(library_name="fpdetect")
    with _report_hub_errors(repo):
        repository = _open_repository(api, repo, public)
        repo_id = repository.repo_id
        if not repository.is_private and not public:
            raise FpdetectError(
                f"{repo_id}: the repository is public; pushing to it needs `public`"
            )
        if card_path:
            contents[CARD_FILE] = card_path
        elif not _has_edited_card(api, repository):
            contents[CARD_FILE] = build_model_card(directory, repo_id).encode()
        additions = [hub.CommitOperationAdd(name, content) for name, content in contents.items()]
        deletions = [
            hub.CommitOperationDelete(name)
            for name in repository.file_names
            if name not in contents and is_model_file(name)
        ]
        api.create_commit(
            repo_id, [*additions, *deletions], commit_message="Upload a model with fpdetect"
        )
        if public and repository.is_private:
            api.update_repo_settings(repo_id, private=False)
    return f"{api.endpoint}/{repo_id}"


def _open_repository(api: hub.HfApi, repo: str, public: bool) -> _Repository:
    """Create the repository, or describe the existing one without changing its visibility."""
    try:
        url = api.create_repo(repo, private=not public)
        return _Repository(repo if "/" in repo else url.repo_id, not public, [])
    except HfHubHTTPError as error:
        if error.response.status_code not in _MAY_EXIST_STATUSES:
            raise
        try:
            repo_id = repo if "/" in repo else api.get_full_repo_name(repo)
            info = api.model_info(repo_id)
        except HfHubHTTPError:
            raise error from None
    return _Repository(
        repo_id, bool(info.private), [file.rfilename for file in info.siblings or ()]
    )


def _has_edited_card(api: hub.HfApi, repository: _Repository) -> bool:
    if CARD_FILE not in repository.file_names:
        return False
    with hub.utils.disable_progress_bars():
        path = Path(api.hf_hub_download(repository.repo_id, CARD_FILE))
    return not is_generated_card(path.read_bytes())


@contextmanager
def _report_hub_errors(repo: str) -> Iterator[None]:
    try:
        yield
    except FpdetectError:
        raise
    except HfHubHTTPError as error:
        status = error.response.status_code
        reason = error.server_message or error.response.reason_phrase
        message = f"{repo}: the Hub refused the push ({status} {reason})"
        if status in (401, 403):
            message += "; the token must be valid and have write access"
        raise FpdetectError(message) from error
    except Exception as error:  # The client does not wrap the errors of its HTTP library.
        cause = "the push failed"
        if type(error).__module__.startswith("http"):
            cause = "the Hub cannot be reached; is this machine offline?"
        raise FpdetectError(f"{repo}: {cause} ({summarize_exception(error)})") from error
