"""mini-swe-agent with its defaults, saving its trajectory after each turn. In the peers' Python."""

import sys

import litellm.cost_calculator  # noqa: F401 (Without this, mini-swe-agent fails at its first reply.)
import yaml
from minisweagent import package_dir
from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.local import LocalEnvironment
from minisweagent.models.litellm_model import LitellmModel

url, key, name, task = sys.argv[1:]
config = yaml.safe_load((package_dir / "config/mini.yaml").read_text())
config["model"]["model_kwargs"] |= {"api_base": url, "api_key": key}
model = LitellmModel(model_name=f"anthropic/{name}", **config["model"])
settings = config["agent"] | {"cost_limit": 0, "output_path": "trajectory.json"}
DefaultAgent(model, LocalEnvironment(**config["environment"]), **settings).run(task)
