"""The weights of each model's layers under the measure `layer-mixture`."""

from collections.abc import Iterator

from alignbase.compute import stats
from alignbase.compute.analyses.scoring import measures_of
from alignbase.compute.engine.analysis import Case, analysis
from alignbase.compute.engine.job import Outputs
from alignbase.compute.sources.designs import GivenDesign
from alignbase.compute.sources.pairings import Pairings, pairing_case
from alignbase.compute.stats.inference.design import Design
from alignbase.labelled.arrays import RDMs
from alignbase.measures.fitted_rsa import LAYER_MIXTURE


def _cases(pairings: Pairings) -> Iterator[Case]:
    for model, target in (
        pairings.pairs("rdms", "rdms") if LAYER_MIXTURE in measures_of(pairings.study) else ()
    ):
        arguments = {
            "model": model.request("rdms"),
            "target": target.source.request("rdms"),
            "design": GivenDesign(target.design.with_resampling(permutations=0, bootstrap=0)),
        }
        yield pairing_case(model, target, arguments)


@analysis("layer-weights", version=1, title="Layer weights", tables=["mixture_weights"], cases=_cases)
def layer_weights(model: RDMs, target: RDMs, design: Design) -> Outputs:
    return {"mixture_weights": stats.layer_weights(model, target, design)}
