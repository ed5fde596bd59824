import cvxopt.solvers
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.svm import SVC

from penward.models.fusion import (
    SELECTIVITIES,
    Grams,
    classical_svm,
    cross_validate,
    plain_fusion,
    radial,
    relevance_kernel_machine,
    selective_fusion,
)

seeds = st.integers(0, 10_000)


def problem(seed, objects=60, signal=2, noise=3, gap=1.5, share=0.3):
    """Radial kernels on views of the objects: the first `signal` views part the classes, the rest do not."""
    rng = np.random.default_rng(seed)
    labels = np.arange(2 * objects) % objects < share * objects
    views = rng.normal(size=(signal + noise, 2 * objects, 3))
    views[:signal] += gap * labels[:, None]
    values = radial(np.linalg.norm(views[:, :objects, None] - views[:, None], axis=-1), 0.1)
    return Grams.of(values[:, :, :objects]), labels[:objects], values[:, :, objects:], labels[objects:]


def scikit_decisions(gram, labels, new, cost):
    return SVC(kernel="precomputed", C=cost / 2, tol=1e-8).fit(gram, labels).decision_function(new.T)


@given(seeds, st.sampled_from([2.0, 20.0, 200.0]))
def test_the_classical_svm_equals_scikit_learns(seed, cost):
    grams, labels, new, _ = problem(seed)
    expected = scikit_decisions(grams.measured[1], labels, new[1], cost)
    np.testing.assert_allclose(classical_svm(grams, labels, 1, cost).decide(new), expected, atol=2e-3)


def test_plain_fusion_is_the_svm_on_the_mean_kernel():
    grams, labels, new, _ = problem(0)
    expected = scikit_decisions(grams.measured.mean(axis=0), labels, new.mean(axis=0), 20)
    np.testing.assert_allclose(plain_fusion(grams, labels, 20).decide(new), expected, atol=1e-4)


def test_the_machine_tends_to_scikit_learns_svm_as_selectivity_vanishes():
    grams, labels, new, _ = problem(1)
    expected = scikit_decisions(grams.measured.sum(axis=0), labels, new.sum(axis=0), 20)
    gaps = [
        np.abs(relevance_kernel_machine(grams, labels, mu, 20).decide(new) - expected).max()
        for mu in (1, 0.1, 0.01, 1e-6, 0)
    ]
    assert gaps[0] > gaps[1] > gaps[2] > 1e-4 > max(gaps[3:])


@given(seeds, st.sampled_from([0.1, 1.0, 10.0, 100.0]), st.sampled_from([2.0, 200.0]))
def test_criterion_7_never_rises(seed, mu, cost):
    grams, labels, *_ = problem(seed)
    criteria = np.array(relevance_kernel_machine(grams, labels, mu, cost).criteria)
    assert criteria[-1] < criteria[0]
    assert (np.diff(criteria) <= 1e-5 * np.abs(criteria).max()).all()


def test_training_reaches_a_minimum_of_criterion_6_written_out_for_real_features():
    rng = np.random.default_rng(2)
    labels = np.repeat([1, -1], 20)
    features = rng.normal(size=(4, 40)) + np.outer([1.5, 0.7, 0, 0], labels)
    mu, cost = 2.0, 5.0
    machine = relevance_kernel_machine(Grams.of(features[:, :, None] * features[:, None]), labels, mu, cost)

    def criterion(point):
        a, r, b = point[:4], np.exp(point[4:8]), point[8]
        slack = np.maximum(1 - labels * (a @ features + b), 0).sum()
        return ((a**2 + 1 / mu) / r + (1 / mu + 1 + mu) * np.log(r)).sum() + cost * slack

    direction = machine.weights * (features[:, machine.support] @ machine.coefficients)
    found = np.array([*direction, *np.log(machine.weights), machine.bias])
    assert criterion(found) == pytest.approx(machine.criteria[-1], abs=1e-5)
    assert all(criterion(found + step) > criterion(found) for step in rng.normal(0, 0.02, (300, 9)))


@pytest.mark.parametrize("seed", range(4))
def test_planted_noise_kernels_are_suppressed_more_as_selectivity_grows(seed):
    grams, labels, *_ = problem(seed, gap=2.5)
    machines = [relevance_kernel_machine(grams, labels, mu) for mu in (0, 0.3, 1, 3, 30)]
    shares = [machine.weights[2:].sum() / machine.weights.sum() for machine in machines]
    assert (np.diff(shares) < 0).all()
    assert set(machines[-1].pruned().kernels) <= {0, 1}


@given(seeds, st.sampled_from([1.0, 3.0, 30.0]))
def test_pruning_moves_no_decision_by_more_than_its_bound(seed, mu):
    grams, labels, new, _ = problem(seed, gap=2.5)
    machine = relevance_kernel_machine(grams, labels, mu)
    assert np.abs(machine.pruned().decide(new) - machine.decide(new)).max() <= machine.pruning_bound() + 1e-9


def test_a_pruned_machine_reads_few_kernel_values_and_decides_alike():
    grams, labels, new, _ = problem(3, objects=200, gap=2.5)
    machine = relevance_kernel_machine(grams, labels, 10)
    pruned = machine.pruned()
    needed = np.ix_(pruned.kernels, pruned.support)
    sparse = np.full_like(new, np.nan)
    sparse[needed] = new[needed]
    assert np.isfinite(sparse).mean() < 0.05
    assert np.abs(pruned.decide(sparse) - machine.decide(new)).max() < 0.1  # a tenth of the margin
    assert ((pruned.decide(sparse) >= 0) == (machine.decide(new) >= 0)).mean() > 0.99


def test_cvxopt_sees_a_small_working_set_and_the_answer_is_that_of_all_objects(monkeypatch):
    sizes, solve = [], cvxopt.solvers.qp
    monkeypatch.setattr(cvxopt.solvers, "qp", lambda *a, **k: sizes.append(len(a[1])) or solve(*a, **k))
    grams, labels, new, _ = problem(4, objects=400, signal=1, noise=0, gap=2, share=0.05)
    expected = scikit_decisions(grams.measured[0], labels, new[0], 200)
    np.testing.assert_allclose(classical_svm(grams, labels).decide(new), expected, atol=2e-3)
    assert 0 < max(sizes) < 120


def test_an_indefinite_kernel_is_replaced_by_the_nearest_semidefinite_one():
    # Eigenvalues 3 and -1, along (1, 1) and (1, -1).
    np.testing.assert_allclose(Grams.of([[[1, 2], [2, 1]]]).repaired, np.full((1, 2, 2), 1.5))


def test_indefinite_kernels_train_and_classify():
    grams, labels, new, truth = problem(5, gap=3)
    bent = Grams.of(grams.measured + np.random.default_rng(5).normal(0, 0.05, grams.measured.shape))
    assert np.linalg.eigvalsh(bent.measured).min() < -0.3
    assert ((selective_fusion(bent, labels).pruned().decide(new) >= 0) == truth).mean() > 0.95


@pytest.mark.parametrize("value", [0.0, 1.0])
def test_a_kernel_that_tells_nothing_sides_with_the_larger_class(value):
    values = np.full((2, 30, 30), value)
    machine = relevance_kernel_machine(Grams.of(values), np.arange(30) < 5, 1)
    np.testing.assert_allclose(machine.decide(values), -1, atol=1e-3)


def test_repeated_objects_change_no_decision():
    grams, labels, new, _ = problem(6, gap=3)
    twice = np.tile(np.arange(60), 2)
    machine = plain_fusion(Grams.of(grams.measured[:, twice][:, :, twice]), labels[twice])
    np.testing.assert_allclose(
        machine.decide(new[:, twice]), plain_fusion(grams, labels).decide(new), atol=1e-3
    )


def test_cross_validation_scores_each_object_without_having_seen_it():
    labels = np.arange(40) < 10
    memory = Grams.of([np.eye(40)])  # fits any labels, and knows nothing of a new object
    assert ((classical_svm(memory, labels).decide(memory.measured) >= 0) == labels).all()
    assert (cross_validate(memory, labels) < 0).all()


def test_cross_validation_turns_selective_among_noise_and_beats_plain_fusion():
    errors = np.zeros(2)
    for seed in range(4):
        grams, labels, new, truth = problem(seed, signal=1, noise=15, gap=2)
        machine = selective_fusion(grams, labels).pruned()
        assert machine.selectivity > 0
        assert 0 in machine.kernels
        errors += [((m.decide(new) >= 0) != truth).sum() for m in (machine, plain_fusion(grams, labels))]
    assert errors[0] < errors[1]


def test_selectivity_stays_least_where_no_kernel_is_better_than_another():
    machines = [selective_fusion(*problem(seed, signal=6, noise=0, gap=0.8)[:2]) for seed in range(4)]
    assert {machine.selectivity for machine in machines} == {SELECTIVITIES[0]}


def test_a_kernels_worth_acts_as_a_factor_on_its_values():
    grams, labels, new, _ = problem(8)
    prior = np.array([0.5, 3, 0.5, 0.5, 0.5])[:, None, None]
    informed = relevance_kernel_machine(grams.favouring(7 * prior.ravel()), labels, 3)
    scaled = relevance_kernel_machine(Grams.of(prior * grams.measured), labels, 3)
    np.testing.assert_allclose(informed.decide(new), scaled.decide(prior * new), atol=0.02)
    assert informed.criteria[1] == pytest.approx(scaled.criteria[1])


@pytest.mark.parametrize("favourite", [0, 1])
def test_worth_decides_between_kernels_that_fit_alike(favourite):
    grams, labels, *_ = problem(9, signal=1, noise=0)
    twins = grams.only([0, 0]).favouring(1 + (np.arange(2) == favourite))
    assert relevance_kernel_machine(twins, labels, 30).pruned().kernels.tolist() == [favourite]


@pytest.mark.parametrize(
    ("train", "message"),
    [
        (lambda grams: Grams.of(np.eye(3)), "kernels, objects, objects"),
        (lambda grams: Grams.of([[[np.nan]]]), "finite"),
        (lambda grams: grams.favouring([0]), "prior"),
        (lambda grams: plain_fusion(grams, [1, 1, 1]), "each class"),
        (lambda grams: plain_fusion(grams, [1, -1]), "as many labels"),
        (lambda grams: plain_fusion(grams, [1, -1, -1], cost=0), "cost"),
        (lambda grams: relevance_kernel_machine(grams, [1, -1, -1], -1), "selectivity"),
        (lambda grams: selective_fusion(grams, [1, -1, -1]), "two objects of each class"),
    ],
)
def test_a_problem_that_cannot_be_trained_says_why(train, message):
    with pytest.raises(ValueError, match=message):
        train(Grams.of([np.eye(3)]))
