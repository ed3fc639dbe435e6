"""Checks what the fitting examples print against fits that use no derivative of ours."""

import subprocess

import numpy as np
import scipy.integrate
import scipy.optimize
from numpy.testing import assert_allclose

from examples.fitting import fit_with_scipy


def columns(table):
    return np.array([line.split()[1:] for line in table.splitlines()[1:]], dtype=float).T


def test_the_ode_example_finds_the_rates_and_their_errors():
    truth, fitted, errors = columns(subprocess.check_output("examples/fitting/fit_ode", text=True))
    assert truth.tolist() == [1.1, 0.4, 0.8, 0.2]
    assert np.all(np.abs(fitted - truth) < 3 * errors)

    def simulate(rates):
        def slope(_, z):
            return z[0] * (rates[0] - rates[1] * z[1]), z[1] * (rates[3] * z[0] - rates[2])

        times = 0.3 * np.arange(1, 41)
        options = {"t_eval": times, "method": "DOP853", "rtol": 1e-10, "atol": 1e-10}
        return scipy.integrate.solve_ivp(slope, (0, times[-1]), [3, 1], **options).y.ravel()

    jacobian = scipy.optimize.approx_fprime(fitted, simulate, 1e-6)
    # The example estimates the noise, 0.05, from 76 degrees of freedom: to about 8%.
    noise = errors / np.sqrt(np.diag(np.linalg.inv(jacobian.T @ jacobian)))
    assert_allclose(noise, noise[0], rtol=0.02)
    assert_allclose(noise, 0.05, rtol=0.25)


def test_the_scipy_example_finds_the_parameters(capsys):
    fit_with_scipy.main()
    truth, plain, robust = columns(capsys.readouterr().out)
    assert truth.tolist() == [2.0, 0.3, 3.0, 0.5]
    assert_allclose([plain, robust], [truth, truth], atol=0.06)


def test_the_scipy_example_agrees_with_finite_differences():
    def model(times, amplitude, decay, frequency, phase):
        return amplitude * np.exp(-decay * times) * np.cos(frequency * times + phase)

    times = fit_with_scipy.TIMES
    data = model(times, *fit_with_scipy.TRUTH) + 0.1 * np.sin(7 * times)
    want, _ = scipy.optimize.curve_fit(model, times, data, fit_with_scipy.GUESS)
    assert_allclose(fit_with_scipy.fit_least_squares(data), want, atol=1e-5)
