"""GitHub cannot check an epoch, so a stalled worker, or one that read too early, can say a thing a second time."""

from collections.abc import Iterator

from pipeline.snapshot import Snapshot


def twins(snapshot: Snapshot) -> Iterator[str]:
    """The API path of each of Frankie's comments that repeats the marker of an older one."""
    markers = set()
    for comment in snapshot.own_comments():
        marker, (kind, _, number) = comment.body.partition("\n")[0].strip(), comment.id.partition(":")
        if marker in markers and marker.startswith("<!-- frankie:"):
            yield f"{'pulls' if kind == 'inline' else 'issues'}/comments/{number}"
        markers.add(marker)
