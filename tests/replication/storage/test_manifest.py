"""A store rejects a study with a different seed, grid or data function."""

import json

import pytest

import esl_stats as es

from ..functions import draw_normal, make_scaled_draw


@pytest.mark.parametrize(
    ("fn", "options", "message"),
    [
        (make_scaled_draw(1), {"seed": 2}, "seed was 1 and is now 2"),
        (make_scaled_draw(1), {"grid": {"n": [1]}}, "the grid was"),
        (make_scaled_draw(2), {}, "'factor', which the function uses"),
        (lambda rng: {"x": rng.uniform()}, {}, "function's code has changed"),
    ],
)
def test_error_names_the_change(fn, options, message, tmp_path):
    es.replicate(make_scaled_draw(1), reps=40, store=tmp_path)
    with pytest.raises(es.StoreError, match=message):
        es.replicate(fn, reps=40, store=tmp_path, **options)


def test_label_reassigned_to_another_value_is_rejected(tmp_path):
    def return_effect(rng, effect):
        return {"x": effect}

    es.replicate(return_effect, {"effect": [1]}, reps=2, store=tmp_path)
    with pytest.raises(es.StoreError, match="effect=1 has changed"):
        es.replicate(return_effect, {"effect": {1: 7.0}}, reps=2, store=tmp_path)


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ({"format_version": 4}, "Upgrade esl_stats"),
        ({"format_version": 3}, "no readable"),
    ],
)
def test_newer_or_incomplete_manifest_is_rejected(manifest, message, tmp_path):
    (tmp_path / "study.json").write_text(json.dumps(manifest))
    with pytest.raises(es.StoreError, match=message):
        es.replicate(draw_normal, store=tmp_path)
