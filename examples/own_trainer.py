"""Your own `Trainer` loop: `load_dataset` for the labels, and event F1 as `compute_metrics`.

python examples/own_trainer.py train.jsonl dev.jsonl --model facebook/w2v-bert-2.0
"""

import argparse

from transformers import Trainer, TrainingArguments

import fpdetect

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("train", help="a manifest of clips up to 30 s long")
parser.add_argument("dev")
parser.add_argument("--model", default="facebook/w2v-bert-2.0")
parser.add_argument("--steps", type=int, default=500)
parser.add_argument("--learning-rate", type=float, default=5e-5)
args = parser.parse_args()

LABELS = ["filled_pause"]
model = fpdetect.load_pretrained(args.model, labels=LABELS)
extractor = fpdetect.FrameFeatureExtractor.from_config(model.config)
metric = fpdetect.load_metric()


def compute_metrics(result):
    return metric.compute(
        predictions=result.predictions.argmax(-1), references=result.label_ids, rule="one-to-one"
    )


trainer = Trainer(
    model,
    TrainingArguments(
        max_steps=args.steps,
        learning_rate=args.learning_rate,
        remove_unused_columns=False,
        save_strategy="no",
    ),
    fpdetect.FrameCollator(extractor),
    fpdetect.load_dataset(args.train, LABELS),
    fpdetect.load_dataset(args.dev, LABELS),
    compute_metrics=compute_metrics,
)
trainer.train()
print(f"event F1 on dev: {trainer.evaluate()['eval_f1']:.3f}")
