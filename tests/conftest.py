import os

# No test may reach a real account, whatever the shell holds.
for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "AWS_", "FRANKIE_"))]:
    del os.environ[name]
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
