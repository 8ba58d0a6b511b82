"""Hypothesis settings: the same examples in every run, unless FAULTS_EXAMPLES asks for a search."""

import os

from hypothesis import HealthCheck, Phase, settings


def seeded(examples, **more):
    search = os.environ.get("FAULTS_EXAMPLES")
    return settings(
        max_examples=int(search or examples),
        derandomize=not search,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        # Only a search shrinks its failure, which takes minutes when each try restarts a broker.
        phases=list(Phase) if search else [Phase.generate],
        report_multiple_bugs=False,
        **more,
    )
