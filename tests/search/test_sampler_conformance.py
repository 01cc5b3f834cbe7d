"""Optuna's own suite for samplers with one objective."""

import pytest
from optuna.testing import pytest_samplers as suite

from facefold import KGMOSampler


class TestConformance(
    suite.BasicSamplerTestCase, suite.RelativeSamplerTestCase, suite.SingleOnlySamplerTestCase
):
    @pytest.fixture(params=[{}, {"thermal": "printed"}, {"guided": True}], ids=str)
    def sampler(self, request):
        # With two molecules, even the suite's three-trial studies get past the random start.
        return lambda: KGMOSampler(seed=0, population=2, **request.param)
