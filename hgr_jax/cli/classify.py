"""Label clips, each of one gesture."""

import argparse

from hgr_jax.cli import options, output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_files(parser, ("csv",))


def run(args: argparse.Namespace) -> None:
    from hgr_jax.inference.adapter import Adapter
    from hgr_jax.inference.classifier import check_clip
    from hgr_jax.skeletons import get_skeleton

    classifier = options.load_model(args, "classify")
    skeleton = get_skeleton(args.skeleton or classifier.skeleton)
    clips = [options.read_file(args, file, skeleton).evenly() for file in args.files]
    adapter = Adapter(classifier.method, skeleton, args.hand)
    for file, clip in zip(args.files, clips, strict=True):  # So that a refusal names the file.
        check_clip(adapter(clip, file), file)
    predictions = classifier.classify(clips, hand=args.hand, skeleton=skeleton)
    rows = [{"file": file} | prediction._asdict() for file, prediction in zip(args.files, predictions, strict=True)]
    print(output.format_rows(rows, ("file", "label", "score"), args.format), end="")
