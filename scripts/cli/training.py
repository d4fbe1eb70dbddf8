"""The commands that train."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option, Typer

from zonehop.scripts.cli.options import Cases, Device, Order, Output, Scheduler, Seed, WorkerCount, folder_or_name
from zonehop.workflows.exits import exit_on_errors

train = Typer(no_args_is_help=True, help="Train models on your own cases.")
crossvalidate = Typer(no_args_is_help=True, help="Train and score on folds of your cases.")

AnatomyPreset = Literal["default", "paper", "vnet", "unet2d"]
MemberPreset = Annotated[Literal["full", "paper", "small"] | None, Option(help="[default: full on CUDA, else small]")]
Steps = Annotated[int | None, Option(min=1, help="Training steps for the vnet and unet2d baselines.")]
Folds = Annotated[int, Option(min=2, help="How many folds to split the patients into.")]
MemberFolds = Annotated[int | None, Option(min=1, help="In place of the preset's; 1 trains on every case.")]
Epochs = Annotated[int | None, Option(min=1, help="In place of the preset's.")]
ZonesModel = Annotated[Path | None, Option(help="Take the zones from this anatomy model, not from the table.")]
ZoneModels = Annotated[Path | None, Option(help="Likewise from these SM4TZPZS models.")]
Init = Annotated[str | None, Option(metavar="DIR|starter", help="Fine-tune these models.")]


@train.command("anatomy")
def train_anatomy(
    cases: Cases,
    output: Annotated[Path, Option("--output", "-o", help="The model file to write.")],
    preset: AnatomyPreset = "default",
    seed: Seed = 0,
    zone_order: Order = None,
    steps: Steps = None,
    init: Annotated[str | None, Option(metavar="MODEL|shipped", help="Refine this model, if that helps.")] = None,
    corrections: Annotated[Path | None, Option(metavar="OUT", help="Learn from the masks edited in here.")] = None,
) -> None:
    """Train an anatomy model. Gland masks train the gland; zone masks train the gland and the zones."""
    from zonehop.bundle import ROOT
    from zonehop.studies.discovery import find_cases
    from zonehop.workflows.training.anatomy import training_config, training_items
    from zonehop.workflows.training.refining import refine_into, split_by_corrections

    found = find_cases(cases, zone_order)
    chosen, others = split_by_corrections(found, corrections) if corrections else (found, [])
    if not init:
        config = training_config(preset, steps, cases=chosen + others, model=output, seed=seed)
        print(f"Wrote {output}, trained on {config.get_parsed_content('train::trainer').run().trained_on}.")
        return
    chosen, others = ([item["label"] for item in training_items(part)] for part in (chosen, others))
    record = refine_into(
        output, ROOT / "models" / "model.pt" if init == "shipped" else Path(init), chosen, others, seed
    )
    print("Dice on the cases kept aside (n = {n}): {dice_before:.3f} before, {dice_after:.3f} after.".format(**record))
    verdict = (
        "the refined model" if record["accepted"] else "the starting model, unchanged, since refining made it worse"
    )
    print(f"Wrote {output}: {verdict}.")


@crossvalidate.command("anatomy")
def crossvalidate_anatomy(
    cases: Cases,
    output: Output,
    preset: AnatomyPreset = "default",
    folds: Folds = 5,
    fold: Annotated[list[int] | None, Option(help="Run only this fold, counted from 0. May be repeated.")] = None,
    by_site: Annotated[bool, Option("--by-site", help="Leave out one whole site at a time.")] = False,
    seed: Seed = 0,
    zone_order: Order = None,
    steps: Steps = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
) -> None:
    """Cross-validate an anatomy preset or a baseline. Run it again to resume."""
    from zonehop.studies.discovery import find_cases
    from zonehop.workflows.evaluation.crossvalidate_anatomy import AnatomyCrossValidation, table_lines
    from zonehop.workflows.parallel import Workers

    experiment = AnatomyCrossValidation(
        find_cases(cases, zone_order), output, preset, folds, by_site, seed, steps, Workers(workers, scheduler)
    )
    summary = experiment.run(fold or ())
    print(*table_lines(summary), sep="\n")
    exit_on_errors(summary)


@train.command("lesions")
def train_lesions(
    cases: Cases,
    output: Output,
    ensemble: Annotated[Literal["1", "2", "3", "4", "baseline", "all"], Option(help="Whose members to train.")] = "4",
    preset: MemberPreset = None,
    init: Init = None,
    model: ZonesModel = None,
    zone_models: ZoneModels = None,
    folds: MemberFolds = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    zone_order: Order = None,
    device: Device = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
) -> None:
    """Train the zonal nnU-Nets, and validate them on any folds. Run it again to resume."""
    _train_members(["train_lesions"], **locals())


@train.command("zones")
def train_zones(
    cases: Cases,
    output: Output,
    preset: MemberPreset = None,
    folds: MemberFolds = None,
    epochs: Epochs = None,
    seed: Seed = 0,
    zone_order: Order = None,
    device: Device = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
) -> None:
    """Train SM4TZPZS, the second paper's two zone nnU-Nets. Run it again to resume."""
    _train_members(["train_lesions", "train_sm4tzpzs"], **locals())


def _train_members(configs: list[str], cases: Path, output: Path, **options: Any) -> None:
    from zonehop import bundle

    options["init"] = folder_or_name(options.get("init"))
    bundle.parse(*configs, dataset_dir=cases, output_dir=output, **options).get_parsed_content("run")
    print(f"The models are in {output}. Its work/ folder holds copies of the scans, and is not needed to predict.")


@train.command("starter")
def train_starter(
    cases: Cases,
    masks: Annotated[Path, Argument(help="Real lesion masks in expert/, with their zone masks in zones/.")],
    output: Output,
    leave_out: Annotated[list[str] | None, Option(help="A case to keep for testing. May be repeated.")] = None,
    seed: Seed = 0,
) -> None:
    """Rebuild the starter models, from real studies with synthetic lesions."""
    from zonehop.studies.discovery import find_cases
    from zonehop.workflows.training.starter import build_starter

    build_starter(find_cases(cases), masks, leave_out or (), output, seed)
    print(f"The models are in {output / 'starter'}.")


@crossvalidate.command("lesions")
def crossvalidate_lesions(
    cases: Cases,
    output: Output,
    preset: MemberPreset = None,
    init: Init = None,
    model: ZonesModel = None,
    zone_models: ZoneModels = None,
    folds: Folds = 5,
    epochs: Epochs = None,
    seed: Seed = 0,
    zone_order: Order = None,
    device: Device = None,
    workers: WorkerCount = 1,
    scheduler: Scheduler = None,
) -> None:
    """Train all five members, and compare the four ensembles with the baseline. Run it again to resume."""
    from zonehop.workflows.evaluation import crossvalidate_lesions as experiment

    options: dict[str, Any] = {
        "preset": preset,
        "folds": folds,
        "epochs": epochs,
        "seed": seed,
        "zone_order": zone_order,
    }
    options |= {"model": model, "zone_models": zone_models}
    where = {"device": device, "workers": workers, "scheduler": scheduler}
    for line in experiment.crossvalidate_lesions(
        output, dataset_dir=cases, init=folder_or_name(init), **options, **where
    ):
        print(line)
