"""Models as versioned JSON, one table row to a line."""

import json
import re
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from readwhence.formats.versioned import versioned_json
from readwhence.hmm.context import ERRORS, MAX_RATE, ContextModel
from readwhence.hmm.kinds import HIGHEST_ORDER, KINDS
from readwhence.hmm.model import Inserts, Model
from readwhence.hmm.paper import PaperModel
from readwhence.hmm.reads import CONTEXT_SHAPE

FORMAT, VERSION = "readwhence model", 1
_CONTEXT_COLUMNS = ["quality", "run", "next_quality_class", "base", *ERRORS]
_SCALARS = [field.name for field in fields(ContextModel) if field.name != "rates"]
_COUNTS = ("transitions", "pairs", "gaps")

_RETRAIN = "Make one with `readwhence train`."


def model_text(model: Model) -> str:
    rates = model.context.rates.reshape(len(ERRORS), -1).T.tolist()
    content: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "kind": model.kind,
        "training_reads": model.training_reads,
        "error_profile": model.error_profile,
        "inserts": model.inserts._asdict(),
        "context": {name: getattr(model.context, name) for name in _SCALARS}
        | {
            "columns": _CONTEXT_COLUMNS,
            "rows": [[*context, *row] for context, row in zip(np.ndindex(CONTEXT_SHAPE), rates, strict=True)],
        },
    }
    if model.paper:
        content["paper"] = paper = asdict(model.paper)
        for name in _COUNTS:  # as [slot, count]
            paper[name] = np.column_stack([np.flatnonzero(paper[name]), paper[name][paper[name] > 0]]).tolist()
    return re.sub(r"\[[^][{}]*\]", lambda row: " ".join(row[0].split()), json.dumps(content, indent=1)) + "\n"


def _paper_model(content: dict[str, Any]) -> PaperModel:
    if not 0 <= content["order"] <= HIGHEST_ORDER:
        raise ValueError("order")
    model = PaperModel.empty(content["order"], int(content["min_count"]))
    for name in _COUNTS:
        slots, counts = np.array(content[name], np.uint32).reshape(-1, 2).T
        getattr(model, name).flat[slots] = counts
    return model


def model_from_json(content: dict[str, Any]) -> Model:
    rows = np.array(content["context"]["rows"], float)
    rates = np.ascontiguousarray(rows[:, len(CONTEXT_SHAPE) :].T).reshape(len(ERRORS), *CONTEXT_SHAPE)
    context = ContextModel(rates, *(float(content["context"][name]) for name in _SCALARS))
    inserts = Inserts(*(float(content["inserts"][name]) for name in Inserts._fields))
    if not (
        content["kind"] in KINDS
        and np.array_equal(rows[:, : len(CONTEXT_SHAPE)], np.argwhere(np.ones(CONTEXT_SHAPE)))
        and ((rates > 0) & (rates <= MAX_RATE)).all()
        and all(0 <= rate <= MAX_RATE for rate in (context.substitution_divergence, context.indel_divergence))
        and all(0.02 <= chance < 1 for chance in (context.insertion_extends, context.deletion_extends))
        and all(0 < value < 50 for value in (context.clip_start, context.clip_end, *inserts))
    ):
        raise ValueError("range")
    paper = None if content["kind"] == Model.kind else _paper_model(content["paper"])
    return Model(content["kind"], context, paper, inserts, content["training_reads"], content["error_profile"])


def load_model(path: str | Path) -> Model:
    """Read a model that `train` wrote."""
    with versioned_json(path, "model", "version", VERSION, _RETRAIN) as content:
        if content["format"] != FORMAT:
            raise ValueError("format")
        return model_from_json(content)
