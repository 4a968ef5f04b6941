"""The state that worker processes receive with a study."""

import esl_stats as es


def test_workers_receive_a_module_attribute_assigned_after_import(import_source):
    module = import_source("SIGMA = 1\ndef draw(rng): return {'sigma': SIGMA}")
    module.SIGMA = 5
    ds = es.replicate(module.draw, reps=300, workers=2)
    assert (ds.sigma == 5).all()
