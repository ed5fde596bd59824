"""The classifier, the sets chosen for it, and the sequential searches."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from penward.models.features import MaximumLikelihood, Population, customised_set, universal_set
from penward.models.features.sequential import backward_selection, combined_selection, forward_selection


def writers_about(means, count, seed=0):
    rng = np.random.default_rng(seed)
    return [mean + rng.normal(size=(count, len(mean))) for mean in means]


@pytest.mark.parametrize("references", [1, 3, 5])
def test_a_few_references_suffice_for_58_features(references):
    means = 2 * np.random.default_rng(0).normal(size=(42, 58))
    own, stranger, *cohort = writers_about(means, 20)
    classifier = MaximumLikelihood.fit(own[:references], Population.of(cohort))
    assert classifier.score(own[references:]).min() > classifier.score(stranger).max()
    own[references:, 0] += 1000  # one wild feature
    assert classifier.robust_score(own[references:]).min() > classifier.robust_score(stranger).mean()


def test_constant_and_duplicate_features_do_not_break_it():
    writers = writers_about(np.arange(4)[:, None] * [10.0], 5)
    own, *cohort = (np.hstack([rows, rows, np.ones_like(rows)]) for rows in writers)
    population, others = Population.of(cohort), np.vstack(cohort)
    columns = customised_set(own, others, population)
    classifier = MaximumLikelihood.fit(own, population)
    assert columns[0] != 2
    assert classifier.score(own).min() > 0 > classifier.score(others).max()


def test_each_size_scores_as_the_classifier_cut_to_that_size():
    own, *cohort = writers_about(np.eye(6), 8)
    whole = MaximumLikelihood.fit(own, Population.of(cohort))
    order = np.array([4, 0, 2, 5])
    by_size = whole.subset(order).scores_by_size(own[0, order])
    cut = [whole.subset(order[:size]).score(own[0, order[:size]]) for size in range(1, 5)]
    assert by_size == pytest.approx(np.array(cut))


def test_each_writers_set_holds_the_features_that_set_them_apart():
    writers = writers_about(8 * np.kron(np.eye(4), np.ones(3)), 10)
    for at, own in enumerate(writers):
        cohort = writers[:at] + writers[at + 1 :]
        columns = customised_set(own, np.vstack(cohort), Population.of(cohort))
        assert sorted(columns[:3]) == [3 * at, 3 * at + 1, 3 * at + 2]
        assert len(columns) < 12


def test_the_universal_set_leaves_out_features_that_are_noise_for_everyone():
    telling = np.arange(12) % 3 == 1
    writers = writers_about(10 * np.random.default_rng(1).normal(size=(9, 12)) * telling, 10)
    assert sorted(universal_set(writers, Population.of(writers))) == [1, 4, 7, 10]


@given(st.permutations(range(7)), st.integers(1, 7), st.integers(0, 4), st.integers(0, 4))
def test_every_search_finds_the_best_set_of_independent_features(worth, size, add, delete):
    assume(add != delete)
    chosen = combined_selection(lambda columns: np.take(worth, columns).sum(), 7, size, add, delete)
    assert chosen.tolist() == sorted(np.argsort(worth)[-size:])


def test_forward_selection_keeps_a_first_choice_that_the_others_undo():
    def criterion(columns):
        return 3 * (0 in columns) + 2 * (1 in columns) + (2 in columns) + 10 * ({1, 2} <= {*columns})

    assert forward_selection(criterion, 5, 2).tolist() == [0, 1]
    assert backward_selection(criterion, 5, 2).tolist() == [1, 2]
    assert combined_selection(criterion, 5, 2).tolist() == [1, 2]


@pytest.mark.parametrize(("size", "add", "delete"), [(2, 1, 1), (0, 2, 1), (6, 2, 1)])
def test_a_search_that_could_not_end_is_refused(size, add, delete):
    with pytest.raises(ValueError, match="size must be"):
        combined_selection(len, 5, size, add, delete)


def test_features_load_no_heavy_library():
    # numba itself imports the bare scipy package, to check its version.
    heavy = "{'scipy.linalg', 'scipy.stats', 'cvxopt', 'matplotlib', 'torch'}"
    script = f"import sys, penward.models.features; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"
