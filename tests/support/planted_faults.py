"""The faults that the simulator plants for the diagnosis, and what counts as finding each."""

from rollscope._simulate import Scenario
from support.diagnosing import diagnose_scenario

# What a healthy run must not be told, and so neither a run with some other fault.
FALSE_ALARMS = {"slow_engine", "load_imbalance", "preemption", "regression"}

_REGRESSION_FROM = 4
# By name: the fault, its strength, and the kind of finding that it is.
PLANTED = {
    f"{fault}={strength}{phase and f' in {phase}'}": (fault, strength, phase, kind or fault)
    for fault, strength, phase, kind in [
        ("slow_engine", 1.5, "", None),
        ("load_imbalance", 3, "", None),
        ("queue_bound", 2, "", None),
        ("env_bound", 10, "", None),
        ("slow_tool", 30, "", "env_bound"),
        ("router_wait", 1, "", None),
        ("preemption", 0.05, "", None),
        ("cache_miss_on_switch", 0.5, "", None),
        ("long_tail", 6, "", None),
        ("length_cap", 0.05, "", None),
        ("regression", 1.5, "decode", None),
        ("regression", 1.5, "env", None),
        ("regression", 1.5, "outputs", None),
    ]
}


def planted(name, seed, trajectories):
    """A scenario and its diagnosis. One iteration is the least evidence that a fault can leave."""
    fault, strength, phase, _ = PLANTED[name]
    options = {"iterations": 1}
    if phase:
        options = {"iterations": 6, "regression_from": _REGRESSION_FROM, "regression_phase": phase}
    scenario = Scenario(seed=seed, trajectories=trajectories, faults={fault: strength}, **options)
    sources = ("steps", "dumps") if fault == "slow_tool" else ("app_stats", "dumps")
    return scenario, diagnose_scenario(scenario, sources)


def is_reported(name, scenario, diagnosis):
    """With the right subject and no other, from the right iteration, and with no false alarm."""
    fault, _, _, kind = PLANTED[name]
    subject = "1024" if fault == "length_cap" else scenario.subject(fault)
    return (
        diagnosis.subjects(kind) == [subject]
        and diagnosis.only(kind)["iterations"][0] == (_REGRESSION_FROM if kind == "regression" else 1)
        and diagnosis.kinds & FALSE_ALARMS <= {kind}
    )
