"""Scores move only with the template version or the weights. `python -m` this module pins new ones."""

import json
import sys
from base64 import b64decode
from pathlib import Path

import numpy as np
from scipy.special import logit

from penward.models import enrol
from penward.models.preprocess.thinning import thinned
from penward.models.verifier.template import VERSION, unpack_ink
from penward.models.verifier.weights import shipped

PINS = Path(__file__).with_name("pinned_scores.json")
ADVICE = f"raise VERSION in verifier/template.py, then run python -m {__spec__.name}"


def scores():
    found = []
    for writer in json.loads(PINS.with_name("pinned_ink.json").read_text()):
        references, queries = ([unpack_ink(b64decode(ink)) for ink in inks] for inks in writer.values())
        model = enrol(references)
        found += [model.verify(each).score for each in queries]
        found += [model.verify(thinned(queries[0])).score, model.verify(queries[0], earlier=[0.3]).score]
        found += [enrol(references, forgeries=queries[2:]).verify(queries[1]).score]
        found += [model.updated(queries[0]).verify(each).score for each in queries[1:]]
    return found


def test_scores_are_those_pinned_for_this_version():
    pins = json.loads(PINS.read_text())
    assert pins["built_by"] == [VERSION, shipped().id], ADVICE
    # Processors round a few of the networks' bytes differently.
    np.testing.assert_allclose(logit(scores()), logit(pins["scores"]), atol=0.05, err_msg=ADVICE)


if __name__ == "__main__":
    if json.loads(PINS.read_text())["built_by"] == [VERSION, shipped().id]:
        sys.exit(f"This version is pinned already: {ADVICE}")
    PINS.write_text(json.dumps({"built_by": [VERSION, shipped().id], "scores": scores()}, indent=1) + "\n")
