"""Upload a model to the Hugging Face Hub, with a card."""

from argparse import ArgumentParser, Namespace


def configure(parser: ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("directory", metavar="DIR", help="a model directory")
    parser.add_argument("repo", metavar="REPO", help="owner/name")
    parser.add_argument(
        "--public", action="store_true", help="make the repository public (default: private)"
    )
    parser.add_argument(
        "--include-vocabulary",
        action="store_true",
        help="permit a text head, which lists words of its training transcripts",
    )


def run(args: Namespace) -> None:
    """Upload the model, and print the repository's URL."""
    from fpdetect.models.publishing import push

    url = push(
        args.directory, args.repo, public=args.public, include_vocabulary=args.include_vocabulary
    )
    print(url)
