"""Commands that make a bundle and use one."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from facefold.cli.options import Device
from facefold.settings.defaults import SMOOTHING

Model = Annotated[Path | None, Option(help="A bundle; by default, the one that facefold ships.")]
Detector = Annotated[
    str | None, Option(help="yunet, viola-jones or dlib; by default the bundle's, or YuNet.")
]
Weights = Annotated[Path | None, Option(help="The file of YuNet's or dlib's model.")]
Smoothing = Annotated[float, Option(min=0, help="Seconds to average over in video; 0 for none.")]
CentreOn = Annotated[
    list[Path] | None,
    Option(help="Images, videos or a folder of one person, for a bundle that adapts to them."),
]


class Channels(StrEnum):
    grey = "grey"
    rgb = "rgb"
    bgr = "bgr"


class Rows(StrEnum):
    csv = "csv"
    jsonl = "jsonl"
    parquet = "parquet"


def export(
    experiment: Annotated[str, Argument(help="Its name in params.yaml, or its folder of records.")],
    out: Annotated[Path | None, Option(help="By default, bundles/EXPERIMENT.")] = None,
    name: Annotated[str | None, Option(help="Its name on its card and in MLflow.")] = None,
    balance: Annotated[
        float | None, Option(help="From 0, the training data's class shares, to 1, equal ones.")
    ] = None,
    device: Device = None,
) -> None:
    """Fit an experiment's final model, write its bundle, and register it in MLflow."""
    from facefold.cli.terminal import showing_progress
    from facefold.deploy.export import export

    with showing_progress() as progress:
        folder = export(
            experiment, out, name=name, balance=balance, device=device, progress=progress
        )
    print(f"Bundle: {folder}")


def import_model(
    model: Annotated[Path, Argument(help="An ONNX file that classifies one face.")],
    labels: Annotated[str, Option(help="In the order of its outputs: angry,happy,neutral.")],
    channels: Annotated[Channels, Option()],
    scaling: Annotated[
        str, Option(help="0..1, -1..1, 0..255, imagenet, or MEAN/DEVIATION such as 104,117,123/1.")
    ],
    size: Annotated[
        int | None, Option(min=16, max=1024, help="The side of its input, if it does not say.")
    ] = None,
    equalise: Annotated[bool, Option("--equalise", help="It wants equalised images.")] = False,
    align: Annotated[bool, Option(help="Level each face on its eyes.")] = True,
    out: Annotated[Path | None, Option(help="By default, bundles/MODEL.")] = None,
) -> None:
    """Wrap someone else's model as a bundle."""
    from facefold.deploy import importing as wrapping
    from facefold.inference.bundle import BUNDLES

    out = out or BUNDLES / model.stem
    wrapping.import_model(
        model,
        out,
        labels=labels.split(","),
        size=size,
        channels=channels.value,
        scaling=scaling,
        equalise=equalise,
        align=align,
    )
    print(f"Bundle: {out}")


def predict(
    inputs: Annotated[
        list[str], Argument(help="Images, videos, folders of them, `camera` or `camera:N`.")
    ],
    model: Model = None,
    out: Annotated[Path | None, Option(help="A .csv, .jsonl or .parquet file.")] = None,
    kind: Annotated[Rows | None, Option("--format", help="By default, --out's, or CSV.")] = None,
    annotate: Annotated[
        Path | None, Option(help="An image or .mp4 with the answers drawn in, or a folder.")
    ] = None,
    timeline: Annotated[Path | None, Option(help="A .png, .svg or .pdf plot of a video.")] = None,
    cropped: Annotated[bool, Option("--cropped", help="The images are face crops.")] = False,
    detector: Detector = None,
    detector_weights: Weights = None,
    smoothing: Smoothing = SMOOTHING,
    centre_on: CentreOn = None,
    frames: Annotated[bool, Option("--frames", help="A folder is one clip's frames.")] = False,
    seconds: Annotated[
        float | None, Option(min=0.001, help="Read only this much of a video.")
    ] = None,
    device: Device = None,
) -> None:
    """Name the expression of each face in images, videos or a camera."""
    from facefold.cli.terminal import showing_progress
    from facefold.deploy import predict as workflow
    from facefold.inference.predictor import Predictor

    with showing_progress(printing=out is None) as progress:
        predictor = Predictor(
            model,
            detector=detector,
            detector_weights=detector_weights,
            cropped=cropped,
            smoothing=smoothing,
            device=device,
            centre_on=centre_on,
            progress=progress,
        )
        workflow.predict(
            predictor,
            inputs,
            out=out,
            kind=kind and kind.value,
            annotate=annotate,
            timeline=timeline,
            frame_folders=frames,
            seconds=seconds,
            progress=progress,
        )


def serve(
    model: Model = None,
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any that is free.")] = 8000,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    detector: Detector = None,
    detector_weights: Weights = None,
    smoothing: Smoothing = SMOOTHING,
    device: Device = None,
    centre_on: CentreOn = None,
) -> None:
    """Serve the live page and its HTTP API, to this machine only."""
    from facefold.cli.terminal import announce
    from facefold.inference.predictor import Predictor
    from facefold.serving.server import run

    predictor = Predictor(
        model,
        detector=detector,
        detector_weights=detector_weights,
        smoothing=smoothing,
        device=device,
        centre_on=centre_on,
    )
    run(predictor, port, partial(announce, browser=browser))
