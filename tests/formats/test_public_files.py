"""Files from other solvers' test suites. Each answer is the one that its source states, or else
that of SCIP and Gurobi; where those two differ, CHAP must warn."""

import pytest

import chap

ANSWERS = {
    "coin_exmip1.lp": 3.236842105,
    "coin_exmip1.mps": 3.236842105,
    "cuopt_empty-max-problem-objective-vars.mps": 11,
    "cuopt_empty-problem-obj.mps": 81,
    "cuopt_good-fixed-mps-2.mps": 0,
    "cuopt_good-mps-1-clrf.mps": 0,
    "cuopt_good-mps-fixed-ranges.mps": "infeasible",
    "cuopt_good-mps-fixed-two-objectives-objname.mps": 0,
    "cuopt_good-mps-fixed-two-objectives.mps": 0,
    "cuopt_good-mps-lower-bound-inf-var.mps": "unbounded",
    "cuopt_max_offset.mps": 0,
    "cuopt_presolve-infeasible.mps": "infeasible",
    "highs_1451.lp": 3,
    "highs_comment.mps": -4,
    "highs_dD2e.mps": -3000,
    "highs_fixed-binary.lp": 0,
    "highs_galenet.mps": "infeasible",
    "highs_qjh.lp": -5.25,
    "highs_qjh_qmatrix.mps": -5.25,
    "highs_qjh_quadobj.mps": -5.25,
    "highs_semi-continuous.lp": 8.223333333,
    "highs_semi-continuous.mps": 8.133333333,
    "highs_semi-integer.mps": 8.133333333,
    "highs_silly-names.mps": -1,
    "highs_small_mip.mps": 3.236842105,
    "hsmip_infeasible.lp": "infeasible",
    "hsmip_sos.mps": "infeasible",
    "hsmip_test-indicator.lp": 220,
    "hsmip_test-lazy-constraints.mps": 23,
    "hsmip_test-negative-upper-bound.mps": "infeasible",
    "hsmip_test-semicont.mps": -6,
    "hsmip_unbounded-ip.lp": "unbounded",
    "moi_duplicate_coefficient.mps": 0.5,
    "moi_integer_default_bounds.mps": 0,
    "moi_integer_default_bounds_LI.mps": 1,
    "moi_integer_default_bounds_MI.mps": "unbounded",
    "moi_model1_tricky.lp": "infeasible",
    "moi_model2.lp": "infeasible",
    "moi_stacked_data.mps": 11.5,
    "scip_MANN_a9.clq.lp": 16,
    "scip_forplan_begin.mps": 0,
    "scip_semicon1.mps": 1.1,
}
WARNINGS = {
    "cuopt_good-mps-fixed-two-objectives.mps": "other N rows",
    "highs_1451.lp": "a constant among a row's terms",
    "highs_dD2e.mps": "Fortran",
    "highs_semi-continuous.mps": "semi-integer",
    "hsmip_test-negative-upper-bound.mps": "negative upper bound",
    "moi_duplicate_coefficient.mps": "given twice",
}
REFUSALS = {
    "coin_spec_sections.mps": "line .* not supported",
    "cuopt_bad-mps-15.mps": "empty",
    "cuopt_good-mip-mps-no-bounds.mps": "ENDATA is missing",
    "highs_1448.lp": "line 1",
    "highs_nan0.mps": "line .* not a number",
}


@pytest.fixture
def public(shared):
    return shared / "formats" / "public"


@pytest.mark.parametrize("name", ANSWERS)
def test_answers(name, public, caplog):
    result = chap.solve(public / name, threads=1, device="cpu", work_limit=5e7)
    is_solved = result.status in ("optimal", "feasible")
    assert (result.objective if is_solved else result.status) == pytest.approx(ANSWERS[name])
    assert WARNINGS.get(name, "") in caplog.text


@pytest.mark.parametrize("name", REFUSALS)
def test_refusals(name, public):
    with pytest.raises(chap.InputError, match=REFUSALS[name]):
        chap.read_model(public / name)
