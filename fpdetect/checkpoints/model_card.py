"""A model card, made from the record of the run."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from huggingface_hub import EvalResult, ModelCardData

from fpdetect.checkpoints.directory import CONFIG_FILE, RUN_RECORD_FILE, read_json
from fpdetect.checkpoints.download import BUNDLED_NAMES
from fpdetect.checkpoints.settings import read_head_settings, read_settings
from fpdetect.utils.tables import escape_cell, format_table

_HUB_ID = r"\w[\w.-]*/[\w.-]+"
_BUNDLED_BASE = (
    "It descends from a model that comes with fpdetect. Those were trained on mostly "
    "model-labelled Croatian and English, whose audio includes the Croatian test clips of "
    "Ljubešić et al. (2025): do not report this model on that test set. fpdetect's own model "
    "cards credit that data, some of which is CC BY-SA 4.0."
)


def build_model_card(folder: Path, repo: str) -> str:
    run = read_json(folder / RUN_RECORD_FILE) if (folder / RUN_RECORD_FILE).exists() else {}
    config = read_json(folder / CONFIG_FILE) if (folder / CONFIG_FILE).exists() else {}
    head, recipe = read_head_settings(folder), run.get("recipe", {})
    train, dev = run.get("train", []), run.get("dev", [])
    origins = [recipe.get("model", {}).get(key) or "" for key in ("base", "teacher")]
    bases = [name.partition("@")[0] for name in (config.get("backbone") or "", *origins)]
    languages = sorted({language for part in train for language in part.get("languages", ())})
    measure = "one-to-one event F1" if head is None else "F1"
    data = ModelCardData(
        language=[code for code in languages if re.fullmatch(r"[a-z]{2,3}", code)] or None,
        base_model=next((name for name in bases if re.fullmatch(_HUB_ID, name)), None),
        library_name="fpdetect",
        pipeline_tag="text-classification"
        if head and head.head == "text"
        else "audio-classification",
        tags=["fpdetect", "filled-pause", "disfluency", "speech"],
        model_name=repo.rpartition("/")[2],
        eval_results=[
            EvalResult(
                "audio-classification",
                re.sub(r"[^\w.-]", "-", part["name"]),
                part["name"],
                metric,
                round(part["score"][metric], 4),
                dataset_split="validation",
                metric_name=measure.replace("F1", metric) if metric != "f1" else measure,
            )
            for part in dev
            for metric in ("f1", "precision", "recall")
        ]
        or None,
    )
    sections = [f"---\n{data.to_yaml()}\n---", f"# {_text(repo)}", *_use(folder, repo)]
    if train:
        sections += ["## Training data", _data_table(train)]
    if any(name in BUNDLED_NAMES for name in origins):
        sections.append(_BUNDLED_BASE)
    if dev:
        sections += ["## Scores", *_scores(run, measure)]
    if recipe:
        indented = "\n".join(f"    {line}" for line in json.dumps(recipe, indent=2).split("\n"))
        sections += ["## Recipe", indented]
    heard = f"It was trained on {_text(', '.join(languages))}. " if languages else ""
    limits = (
        f"{heard}Filled pauses differ between languages, and a model may not carry over "
        "to a distant one: score it on some of your own annotations first. Long vowels, "
        "nasals and coughs are the usual false alarms. It was not tested on disordered speech."
    )
    return "\n\n".join(section.rstrip() for section in [*sections, "## Limits", limits]) + "\n"


def _use(folder: Path, repo: str) -> Iterator[str]:
    if head := read_head_settings(folder):
        yield f"A {head.head} head for fpdetect: it classifies utterances by {_text(head.target)}."
        source = (
            'fpdetect.read_manifest("utterances.jsonl")[0]'
            if head.head != "cnn"
            else '"utterance.wav"'
        )
        code = f"model = fpdetect.load_classifier({json.dumps(repo)})\nprint(model({source}))"
    else:
        labels = _text(", ".join(read_settings(folder).labels))
        yield f"A model for fpdetect. It finds these in speech, to the 20 ms frame: {labels}."
        loop = 'for span in detector("talk.wav"):\n    print(span.start, span.end, span.label)'
        code = f"detector = fpdetect.load({json.dumps(repo)})\n{loop}"
    yield f"```python\nimport fpdetect\n\n{code}\n```"


def _data_table(parts: list[dict[str, Any]]) -> str:
    rows = [
        [
            p["name"],
            p["minutes"],
            p["lines"],
            sum(p["events"].values()),
            ", ".join(p["languages"]),
            ", ".join(p["sources"]),
        ]
        for p in parts
    ]
    return format_table(
        [["manifest", "minutes", "lines", "events", "languages", "sources"], *rows], "markdown"
    )


def _scores(run: dict[str, Any], measure: str) -> Iterator[str]:
    rows = [
        [
            part["name"],
            part["lines"],
            *(f"{part['score'][key]:.3f}" for key in ("precision", "recall", "f1")),
        ]
        for part in run["dev"]
    ]
    yield format_table(
        [["dev manifest", "lines", "precision", "recall", measure], *rows], "markdown"
    )
    yield "This dev data was used to choose the model, so expect less on new data."
    if tuned := run.get("tuned"):
        where = _text(", ".join(tuned["dev"]))
        yield f"Its decoding was then tuned on {where}, to F1 {tuned['score']['f1']:.3f} there."


def _text(text: str) -> str:
    return escape_cell(" ".join(text.split()), "markdown")
