"""Between a profile and `.frankie/config.yml`, which can say all that a plan can."""

import re
from dataclasses import replace
from typing import Any

import yaml

from pipeline.profile.model import STEP_KINDS, Profile, RepoStep
from pipeline.repo_settings import PlanSettings


def applied(settings: PlanSettings, profile: Profile, source: str) -> Profile:
    """The profile with the settings' commands in place of its own, and their packages added."""
    commands: dict[str, Any] = {}
    for kind in STEP_KINDS:
        stated = getattr(settings, kind)
        if stated is not None:
            commands[kind] = tuple(RepoStep(source=source, **one.model_dump()) for one in stated)
    named = set(map(package_name, settings.packages))
    detected = [spec for spec in profile.packages if package_name(spec) not in named]
    packages = (*detected, *settings.packages)
    return replace(profile, packages=packages, env=profile.env | settings.env, **commands)


def written(profile: Profile) -> str:
    """The text of a config file that states the profile's whole plan."""
    plan: dict[str, object] = {}
    if profile.packages:
        plan["packages"] = list(profile.packages)
    if profile.env:
        plan["env"] = profile.env
    for kind in STEP_KINDS:
        plan[kind] = [_as_setting(step) for step in getattr(profile, kind)]
    return yaml.safe_dump(plan, sort_keys=False, width=10_000, allow_unicode=True)


def package_name(spec: str) -> str:
    return re.split(r"[ <>=!~]", spec)[0]


def _as_setting(step: RepoStep) -> object:
    setting: dict[str, object] = {"command": step.command}
    if step.cwd != ".":
        setting["cwd"] = step.cwd
    if step.paths:
        setting["paths"] = list(step.paths)
    if step.seconds:
        setting["seconds"] = step.seconds
    if step.after_build:
        setting["after_build"] = True
    return setting if len(setting) > 1 else step.command
