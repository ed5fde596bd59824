"""The paper's statistics, against scipy, scikit-learn and closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import eigh
from scipy.optimize import minimize
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from penward.models.features import Gaussian, rank_features
from penward.models.features.discriminant import discriminant_analysis, eigenvalue_analysis
from penward.models.features.divergence import divergence, divergence_maximising_transform, pooled_divergence

seeds = st.integers(0, 10_000)


def cloud(rng, count=40, features=5):
    return rng.normal(size=(count, features)) @ rng.normal(size=(features, features)) + rng.normal(
        size=features
    )


def two_classes(seed):
    rng = np.random.default_rng(seed)
    each = [Gaussian.of(cloud(rng)) for _ in range(2)]
    return [Gaussian(one.mean, one.covariance + 0.5 * np.eye(5), one.count) for one in each]


def parallel(a, b):
    return abs(a @ b) / np.linalg.norm(a) / np.linalg.norm(b) == pytest.approx(1, abs=1e-4)


def test_log_densities_equal_scipys_for_every_leading_set():
    rows = cloud(np.random.default_rng(0))
    densities = Gaussian.of(rows).log_densities(rows)
    for size in range(1, 6):
        leading = rows[:, :size]
        expected = multivariate_normal(leading.mean(axis=0), np.cov(leading.T)).logpdf(leading)
        assert densities[:, size - 1] == pytest.approx(expected, rel=1e-5)


def test_eigenvalue_analysis_equals_principal_components_of_standardised_features():
    rows = cloud(np.random.default_rng(1))
    standardised = (rows - rows.mean(axis=0)) / rows.std(axis=0, ddof=1)
    expected = PCA(3).fit(standardised)
    axes = eigenvalue_analysis(Gaussian.of(rows), 3)
    assert axes.eigenvalues == pytest.approx(expected.explained_variance_)
    assert all(map(parallel, axes.vectors, expected.components_, strict=True))
    assert axes.correlations == pytest.approx(np.corrcoef(axes.vectors @ standardised.T, rows.T)[:3, 3:])


def test_discriminant_functions_equal_scikit_learns():
    rng = np.random.default_rng(2)
    clouds = [cloud(rng, count) for count in (20, 30, 50)]
    labels = np.repeat(range(3), [20, 30, 50])
    expected = LinearDiscriminantAnalysis().fit(np.vstack(clouds), labels)
    axes = discriminant_analysis([Gaussian.of(rows) for rows in clouds])
    assert len(axes.vectors) == 2
    assert all(map(parallel, axes.vectors, expected.scalings_.T, strict=True))
    assert axes.eigenvalues / axes.eigenvalues.sum() == pytest.approx(
        expected.explained_variance_ratio_, rel=1e-4
    )


def test_correlations_are_pooled_within_groups():
    rng = np.random.default_rng(3)
    few, many = cloud(rng, 11), cloud(rng, 31)
    axes = discriminant_analysis([Gaussian.of(few), Gaussian.of(many)])
    within = [np.corrcoef(axes.vectors @ rows.T, rows.T)[0, 1:] for rows in (few, many)]
    assert axes.correlations[0] == pytest.approx((10 * within[0] + 30 * within[1]) / 40)


def test_ranking_finds_planted_features_whatever_their_units():
    rng = np.random.default_rng(4)
    units = np.array([1e4, 1, 1e-2, 1, 50, 1])
    writer = (rng.normal(size=(10, 6)) + np.array([0, 0, 9, 0, 3, 6])) * units
    others = rng.normal(size=(200, 6)) * units
    assert rank_features(Gaussian.of(writer), Gaussian.of(others))[:3].tolist() == [2, 5, 4]


def test_divergence_is_the_mean_log_likelihood_ratio_both_ways():
    one, other = two_classes(5)
    laws = [multivariate_normal(each.mean, each.covariance, seed=0) for each in (one, other)]
    sampled = 0
    for own, rival in (laws, laws[::-1]):
        rows = own.rvs(100_000)
        sampled += np.mean(own.logpdf(rows) - rival.logpdf(rows))
    assert divergence(one, other) == pytest.approx(sampled, rel=0.02)


def test_unequal_variances_alone_give_a_positive_divergence():
    narrow, wide = (Gaussian(np.zeros(1), np.array([[variance]]), 10) for variance in (1.0, 4.0))
    assert divergence(narrow, wide) == pytest.approx((4 + 1 / 4) / 2 - 1)


def test_pooled_divergence_weights_each_class_by_its_size():
    few, many = Gaussian(np.zeros(1), np.array([[1.0]]), 2), Gaussian(np.full(1, 6.0), np.array([[5.0]]), 4)
    assert pooled_divergence(few, many) == pytest.approx(6**2 / ((1 * 1 + 3 * 5) / 4))


@given(seeds)
def test_with_equal_covariances_the_pooled_form_is_exact_and_one_dimension_keeps_it_all(seed):
    one, other = two_classes(seed)
    other = Gaussian(other.mean, one.covariance, other.count)
    matrix = divergence_maximising_transform(one, other, 1)
    assert divergence(one, other) == pytest.approx(pooled_divergence(one, other))
    assert divergence(one.transformed(matrix), other.transformed(matrix)) == pytest.approx(
        divergence(one, other), rel=1e-3
    )


@given(seeds)
def test_with_equal_means_the_transform_keeps_the_most_extreme_eigenvalues(seed):
    one, other = two_classes(seed)
    other = Gaussian(one.mean, other.covariance, other.count)
    values = eigh(one.covariance, other.covariance, eigvals_only=True)
    matrix = divergence_maximising_transform(one, other, 2)
    expected = np.sort(values + 1 / values)[-2:].sum() / 2 - 2
    assert divergence(one.transformed(matrix), other.transformed(matrix)) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(3))
def test_a_general_optimiser_cannot_improve_on_the_transform(seed):
    one, other = two_classes(seed)

    def lost(flat):
        return -divergence(one.transformed(flat.reshape(2, 5)), other.transformed(flat.reshape(2, 5)))

    found = divergence_maximising_transform(one, other, 2).ravel()
    assert lost(found) == pytest.approx(minimize(lost, found).fun, rel=1e-3)
    assert -lost(found) <= divergence(one, other)
