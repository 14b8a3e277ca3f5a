"""The installed dependencies that a tree needs."""

from pipeline.ports.sandbox import SetUp
from pipeline.profile.detect import is_manifest
from pipeline.stages.context import Context, digest


async def environment_for(context: Context, tree: str) -> str:
    """Set-up has a network, so of the model's work it sees only the manifests, which the guard must have passed."""
    repo, services, steps = context.repo, context.services, context.run.profile.setup
    manifests = {path: blob for path, blob in (await repo.blobs(tree)).items() if is_manifest(path)}
    key = context.claim.lease.key
    id = f"{key.repo_id}-{key.number}-{digest(steps, manifests if steps else None)}"
    if not await services.sandboxes.has(id):
        context.deadline.need(services.allowances.set_up)
        changed = [path for path in await repo.changed_paths(context.run.origin, tree) if is_manifest(path)]
        source = context.source(await repo.overlay(context.run.origin, tree, changed))
        await services.sandboxes.set_up(
            SetUp(id, context.claim.address.repo, source, steps, services.allowances.set_up)
        )
    return id
