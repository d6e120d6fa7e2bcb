"""Train a model by a recipe."""

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from fpdetect.errors import FpdetectError, require_extra


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("recipe", nargs="?", help="a TOML file (default: adapt `large`)")
    for role, text in ("train", "to train on"), ("dev", "that choose the checkpoint"):
        parser.add_argument(
            f"--{role}",
            nargs="+",
            action="extend",
            default=[],
            metavar="MANIFEST",
            help=f"manifests {text}, in place of those that the recipe names",
        )
    parser.add_argument("--out", required=True, metavar="DIR", help="a directory for the new model")
    parser.add_argument(
        "--base",
        metavar="MODEL",
        help="the model to start from: large, default, a directory or a Hub id",
    )
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or mps (default: auto)")
    parser.add_argument("--data", metavar="DIR", help="where the recipe's own manifests are")
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override the recipe; any TrainingArguments field is a key",
    )
    parser.add_argument(
        "--distil",
        nargs="+",
        default=[],
        metavar="AUDIO",
        help="then teach a compact model, on these recordings too; the teacher goes to DIR/teacher",
    )
    parser.add_argument("--push-to-hub", metavar="REPO", help="upload the result as owner/name")
    parser.add_argument(
        "--public", action="store_true", help="with --push-to-hub (default: private)"
    )
    parser.add_argument(
        "--include-vocabulary",
        action="store_true",
        help="with --push-to-hub: permit a text head, which lists words of its transcripts",
    )


def run(args: Namespace) -> None:
    require_extra("train", "training", "torch", "transformers", "datasets", "accelerate", "msgspec")
    from fpdetect.checkpoints.upload import check_push
    from fpdetect.models.publishing import push

    if args.push_to_hub:
        check_push(args.push_to_hub)
    from fpdetect.training.api import train
    from fpdetect.training.recipe import read_recipe

    if args.push_to_hub and args.recipe and not args.include_vocabulary:
        overrides = [item for item in args.set if not item.startswith("distil.")]
        if read_recipe(Path(args.recipe), overrides).model.kind == "text":
            raise FpdetectError(
                f"{args.recipe}: a text head lists words of its transcripts, which may include "
                "names; `include_vocabulary` uploads them"
            )

    names = ("out", "train", "dev", "data", "base", "distil", "device")
    keywords = {name: getattr(args, name) for name in names}
    result = train(args.recipe, overrides=args.set, **keywords)
    if os.environ.get("RANK", "0") != "0":
        return
    for stage in filter(None, (result.teacher, result)):
        before = f"{stage.before.f1:.3f} before, " if stage.before else ""
        print(f"{stage.folder}: dev F1 {before}{stage.after.f1:.3f} after training", flush=True)
        if not stage.improved:
            print("Training made it worse, so the directory keeps the model that it started from.")
    if args.push_to_hub:
        options = {"public": args.public, "include_vocabulary": args.include_vocabulary}
        print(push(result.folder, args.push_to_hub, **options))
