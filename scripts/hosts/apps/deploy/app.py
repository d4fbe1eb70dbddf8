"""zonehop as a MONAI Deploy application: DICOM studies in; SEG, SR, masks and the report out."""

from pathlib import Path
from typing import Any

from monai.deploy.conditions import CountCondition
from monai.deploy.core import Application, Operator, OperatorSpec

from zonehop import bundle
from zonehop.workflows.exits import exit_on_failures


class BundleOperator(Operator):
    """Runs the bundle's evaluator. The SDK's own bundle operator would cast the scan to uint8."""

    def __init__(self, *arguments: Any, input_dir: Path, output_dir: Path, **options: Any) -> None:
        config = bundle.parse("inference", dataset_dir=input_dir, output_dir=output_dir)
        self.evaluator = config.get_parsed_content("evaluator")
        self.reports: list[dict[str, Any]] | None = None
        super().__init__(*arguments, **options)

    def setup(self, spec: OperatorSpec) -> None:
        """It has no ports: it reads and writes the application's folders."""

    def compute(self, op_input: Any, op_output: Any, context: Any) -> None:
        self.reports = self.evaluator.run()


class ZonehopApp(Application):
    """The application, whose one operator is the bundle's evaluator."""

    def compose(self) -> None:
        context = Application.init_app_context(self.argv)
        folders = {"input_dir": Path(context.input_path), "output_dir": Path(context.output_path)}
        self.segmenting = BundleOperator(self, CountCondition(self, 1), name="zonehop", **folders)
        self.add_operator(self.segmenting)


def run() -> None:
    """Run the application, and end with the command line's exit status."""
    (app := ZonehopApp()).run()
    assert app.segmenting.reports is not None
    exit_on_failures(app.segmenting.reports)
