"""Hypothesis settings: the same examples in every run, unless FAULTS_EXAMPLES asks for a search."""

import os

from hypothesis import HealthCheck, Phase, settings

SEARCH = os.environ.get("FAULTS_EXAMPLES")  # read now: a sandbox empties the environment


def seeded(examples, **more):
    return settings(
        max_examples=int(SEARCH or examples),
        derandomize=not SEARCH,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        # Only a search shrinks its failure, which takes minutes when each try restarts a broker.
        phases=list(Phase) if SEARCH else [Phase.generate],
        report_multiple_bugs=False,
        **more,
    )
