"""The second paper's experiment: what a held-out case may see, and where its zones come from."""

from dataclasses import replace

import numpy as np
import pytest
from support import RELEASED, load, rows_of, save

from zonehop import bundle, segment
from zonehop.networks.nnunet.presets import PRESETS
from zonehop.studies.members import ALL_MEMBERS
from zonehop.studies.synthetic.phantom import make_phantom
from zonehop.studies.volume import Volume
from zonehop.workflows.training.examples import LesionExamples
from zonehop.workflows.training.held_out import predict

COLUMNS = ("t2", "adc", "dwi", "zones", "lesions")


def test_nonsense_for_a_held_out_cases_true_gland_changes_no_prediction(small_phantom, tmp_path):
    case, gland = small_phantom.save(tmp_path, "p"), small_phantom.zones.array > 0
    zones_in_training, maps = [], []
    for name, mask in {"true": gland, "nonsense": np.roll(gland, 15, axis=0)}.items():
        case = replace(case, gland=save(Volume(mask.view("u1"), small_phantom.t2.affine), tmp_path / f"{name}.nii.gz"))
        examples = LesionExamples([case])
        [held_out] = predict([case], examples, ALL_MEMBERS, models=bundle.ROOT / "models/starter")
        maps.append([probability.array for probability in held_out.probabilities.values()])
        zones_in_training.append(examples.read(case)["zones"].array)
    assert (len(maps[0]), np.max(maps[0]) > 0.5) == (5, True)
    np.testing.assert_array_equal(*maps)
    assert not np.array_equal(*zones_in_training)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Four phantoms, of which two have lesions."""
    folder = tmp_path_factory.mktemp("lesions")
    for n in range(4):
        make_phantom(n, (56, 56, 20), (1.5, 1.5, 3.0), 2 * (n < 2)).save(folder, f"p{n}")
    rows = [["case", *COLUMNS], *([f"p{n}", *(f"p{n}_{column}.nii.gz" for column in COLUMNS)] for n in range(4))]
    (folder / "cases.csv").write_text("\n".join(map(",".join, rows)))
    return folder / "cases.csv"


def test_an_anatomy_model_gives_the_zones_and_each_fold_its_false_positive_rate(zonehop, table, tmp_path, monkeypatch):
    monkeypatch.setitem(PRESETS, "small", replace(PRESETS["small"], epochs=1, iterations=1, learning_rate=1e-4))
    options = ("--preset", "small", "--init", "starter", "--folds", 2, "--model", model := RELEASED / "default.pt")
    assert zonehop("crossvalidate", "lesions", table, "-o", tmp_path, *options).status == 0
    used = load(tmp_path / "truth/p0/zones.nii.gz")
    np.testing.assert_array_equal(used, segment(table.with_name("p0_t2.nii.gz"), model=model).zones.array)
    assert not np.array_equal(used, load(table.with_name("p0_zones.nii.gz")))
    for rates in rows_of(tmp_path / "false_positives.csv"):
        rows = [row for row in rows_of(tmp_path / rates["method"] / "cases.csv") if row["structure"] == "lesions"]
        healthy = {f"fold_{row['fold']}": row["false_positive"] for row in rows if row["true_lesions"] == "0"}
        assert healthy == {fold: rates[fold] for fold in ("fold_0", "fold_1")}
    assert rates["method"] == "ensemble_4"


@pytest.mark.parametrize("command", ["train", "crossvalidate"])
def test_zone_models_come_before_the_tables_zones(command, zonehop, table, tmp_path):
    (empty := tmp_path / "no-zone-models").mkdir()
    run = zonehop(command, "lesions", table, "-o", tmp_path / "out", "--preset", "small", "--zone-models", empty)
    assert (run.status, "no-zone-models" in run.err) == (2, True)
