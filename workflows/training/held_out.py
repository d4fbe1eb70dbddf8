"""What lesion models make of the cases that their fold kept aside."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from zonehop import bundle
from zonehop.studies.case import Case
from zonehop.studies.members import ENSEMBLES, Member
from zonehop.studies.volume import Volume
from zonehop.transforms import Disjunction
from zonehop.transforms.metatensors import to_volumes
from zonehop.workflows.training.examples import Examples
from zonehop.workflows.training.members import MemberTrainer


@dataclass(frozen=True)
class HeldOut:
    """A case with its true lesions, its zones, and each ensemble's probability map."""

    case: Case
    truth: Volume
    zones: Volume
    probabilities: dict[str, Volume]


def ensembles_within(members: Sequence[Member]) -> list[str]:
    """The ensembles that need no other members than these."""
    return [name for name, own in ENSEMBLES.items() if set(own) <= set(members)]


def by_their_folds(trainer: MemberTrainer, folds: dict[str, int]) -> Iterator[HeldOut]:
    """Each case that `folds` names, predicted by the fold that never saw it."""
    for fold in sorted(set(folds.values())):
        cases = [case for case in trainer.cases.values() if folds.get(case.name) == fold]
        weights = {"models": trainer.workspace.root, "fold": fold, "device": trainer.device}
        yield from predict(tqdm(cases, desc=f"Fold {fold}", unit="case"), trainer.examples, trainer.members, **weights)


def predict(cases: Iterable[Case], examples: Examples, members: Sequence[Member], **weights: Any) -> Iterator[HeldOut]:
    """Every member predicts each case once, and the ensembles are disjunctions of those maps.

    `weights` are the keys of inference.yaml that choose the members' weights.
    """
    config = bundle.parse("inference", members=tuple(members), **weights)
    steps, restrict = config.get_parsed_content("lesion_steps"), config.get_parsed_content("restrict")
    for case in cases:
        data = examples.read_held_out(case)
        assert data
        truth, zones = data.pop("label"), data["zones"]
        maps = restrict(steps.infer(data))["pred"]
        probabilities = {
            name: to_volumes(Disjunction()(maps[[members.index(member) for member in ENSEMBLES[name]]]))[0]
            for name in ensembles_within(members)
        }
        yield HeldOut(case, truth, zones, probabilities)
