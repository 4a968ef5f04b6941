import json

import esl_stats as es
from tests.helpers import assert_close, load_case


def test_fit_json_describes_singular_design(run_cli, table_path):
    result = run_cli("fit", table_path, "Y ~ x + a + b + c", "--json")
    assert result.exit_status == 0
    fields = json.loads(result.stdout)
    assert fields["params"]["a"] is None
    assert fields["singularity"]["dependencies"] == ["Intercept = a + b + c"]
    *_, expected = load_case("dummy-trap")
    assert_close(fields["bse"]["x"], expected["se"]["x"])


def test_fit_json_starts_with_checks(run_cli, table_path):
    fields = json.loads(run_cli("fit", table_path, "y ~ x", "--json").stdout)
    assert next(iter(fields)) == "checks"


def test_fit_prints_summary(run_cli, table_path):
    assert "0.8945" in run_cli("fit", table_path, "y ~ .").stdout


def test_compare_output_matches_library(run_cli, table_path):
    expected = es.compare("y ~ x", es.read_table(table_path))
    fields = json.loads(run_cli("compare", table_path, "y ~ x", "--json").stdout)
    assert fields["errors"] == expected.errors.to_dict()
    assert fields["verdict"][:30] in run_cli("compare", table_path, "y ~ x").stdout
