"""Predicting on files, folders and cameras, with a table and annotated copies as the result."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from pathlib import Path

from facefold.errors import UserError
from facefold.inference import annotation
from facefold.inference.camera import camera_frames, camera_number
from facefold.inference.predictor import Moment, Predictor
from facefold.inference.rows import Row, is_own_table, rows_of, table_format, writing_rows
from facefold.media import MediaError, is_clip, is_media, read_image
from facefold.media.kinds import media_files
from facefold.media.reading import count_frames
from facefold.outputs import check_output, destination, is_drawing
from facefold.parallel import map_spans
from facefold.progress import Progress
from facefold.report.timeline import Timeline

Listener = Callable[[Moment], object]


@dataclass(frozen=True)
class Source:
    path: Path
    moving: bool
    camera: int | None = None
    annotated: Path | None = None

    @property
    def name(self) -> str:
        """As text, though a file's name may be any bytes."""
        return os.fsencode(self.path.as_posix()).decode(errors="backslashreplace")


def predict(
    predictor: Predictor,
    inputs: Sequence[str],
    *,
    out: Path | None,
    kind: str | None,
    annotate: Path | None,
    timeline: Path | None,
    frame_folders: bool,
    seconds: float | None,
    progress: Progress,
) -> None:
    """A file that cannot be read stops nothing: it is named, and the error comes at the end."""
    kind = table_format(out, kind)
    sources = _with_annotations(list(_sources(inputs, frame_folders, annotate)), annotate)
    if timeline and not (len(sources) == 1 and sources[0].moving):
        raise UserError("A timeline shows one video or camera; give just one, or drop --timeline.")
    plot = Timeline(timeline, predictor.labels) if timeline else None
    _check_outputs(sources, out, timeline)

    faults: list[MediaError] = []
    written = 0
    with writing_rows(out, kind, predictor.labels) as add:

        def write(rows: list[Row]) -> None:
            nonlocal written
            add(rows)
            written += len(rows)

        for moving, alike in groupby(sources, lambda source: source.moving):
            if not moving:
                for rows in _images(predictor, list(alike), faults, progress):
                    write(rows)
                continue
            for source in alike:
                try:
                    _video(predictor, source, write, plot, seconds, progress)
                except MediaError as error:
                    faults.append(error)
        if faults and not written:  # An earlier table stays as it is.
            raise _summary(faults, len(sources), progress)
    if plot:
        plot.save(Path(sources[0].name).name)
    if faults:
        raise _summary(faults, len(sources), progress)


def _summary(faults: list[MediaError], count: int, progress: Progress) -> UserError:
    if count == 1:
        return faults[0]
    for fault in faults:
        progress.notice(str(fault))
    return UserError(f"{len(faults)} of {count} files could not be read to their end.")


def _images(
    predictor: Predictor, sources: list[Source], faults: list[MediaError], progress: Progress
) -> Iterator[list[Row]]:
    def work(span: slice) -> list[Row]:
        rows = []
        for source in sources[span]:
            try:
                pixels = read_image(source.path)
            except MediaError as error:
                faults.append(error)
                continue
            moment = Moment(0, 0.0, predictor(pixels), pixels)
            if source.annotated:
                annotation.save_image(moment, source.annotated)
            rows += rows_of(predictor, source.name, moment)
        return rows

    if len(sources) == 1:
        return filter(None, [work(slice(1))])
    return filter(None, map_spans(work, len(sources), 4, "Images", progress))


def _video(
    predictor: Predictor,
    source: Source,
    write: Callable[[list[Row]], None],
    plot: Timeline | None,
    seconds: float | None,
    progress: Progress,
) -> None:
    name = source.name
    with ExitStack() as stack:
        listeners: list[Listener] = [lambda moment: write(rows_of(predictor, name, moment))]
        if source.annotated:
            listeners.append(stack.enter_context(annotation.recording(source.annotated)))
        if plot:
            listeners.append(plot.add)
        if source.camera is None:
            moments, total = predictor.frames(source.path), count_frames(source.path)
            listeners.append(lambda moment: progress.update(name, moment.frame + 1, total))
        else:
            moments = _live(predictor, source.camera, progress)
            stack.enter_context(suppress(KeyboardInterrupt))  # It is how a recording ends.
        for moment in takewhile(lambda moment: seconds is None or moment.time < seconds, moments):
            for listener in listeners:
                listener(moment)


def _live(predictor: Predictor, camera: int, progress: Progress) -> Iterator[Moment]:
    stream = predictor.stream()
    for index, time, pixels in camera_frames(camera):
        if not index:
            progress.notice("Reading the camera; Ctrl-C ends it and keeps the results.")
        yield Moment(index, time, stream.update(pixels, time), pixels)
    progress.notice("The camera has stopped sending images; check its connection.")


def _sources(inputs: Sequence[str], frame_folders: bool, annotate: Path | None) -> Iterator[Source]:
    for name in inputs:
        path = Path(name)
        if (number := camera_number(name)) is not None:
            yield Source(path, True, number)
        elif not path.exists():
            raise UserError(f"{path} does not exist; give an image, video or folder, or `camera`.")
        elif not path.is_dir() or frame_folders:
            yield Source(path, path.is_dir() or is_clip(path))
        else:
            files = media_files(path)
            if annotate and not path.resolve().is_relative_to(drawn := annotate.resolve()):
                files = [file for file in files if not file.resolve().is_relative_to(drawn)]
            if not files:
                raise UserError(f"{path} holds no images or videos.")
            yield from (Source(file, is_clip(file)) for file in files)


def _with_annotations(sources: list[Source], target: Path | None) -> list[Source]:
    """`target` is one source's annotated file, or the folder for those of several."""
    if target is None:
        return sources
    if is_media(target) and not target.is_dir():
        if len(sources) > 1:
            raise UserError(f"There are {len(sources)} inputs; give --annotate a folder for them.")
        annotation.check_suffix(target, sources[0].moving)
        return [replace(sources[0], annotated=target)]
    taken: Counter[str] = Counter()
    named = []
    for source in sources:
        stem = source.path.stem.replace(":", "-")
        name = stem
        while taken[name.casefold()]:
            taken[stem.casefold()] += 1
            name = f"{stem}-{taken[stem.casefold()]}"
        taken[name.casefold()] += 1
        named.append(
            replace(source, annotated=target / f"{name}.{'mp4' if source.moving else 'jpg'}")
        )
    return named


def _check_outputs(sources: list[Source], out: Path | None, timeline: Path | None) -> None:
    drawings = [path for path in (timeline, *(source.annotated for source in sources)) if path]
    outputs = [*drawings, out] if out else drawings
    if len(set(map(destination, outputs))) < len(outputs):
        raise UserError("Two outputs would go to one file; give each a name of its own.")
    inputs = {destination(source.path) for source in sources} if drawings else set()
    for path in drawings:
        # Only the input that it may be, or a large folder would take quadratic time.
        check_output(path, is_drawing, inputs & {destination(path)})
    if out:
        check_output(out, is_own_table, (source.path for source in sources))
