"""What `make package` writes: the parts of the deployment that no emulator enforces."""

import json
import subprocess

import pytest

from tests.aws.emulator import ROOT, TOOLS, make

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

TEMPLATE = ROOT / ".serverless/cloudformation-template-update-stack.json"


@pytest.fixture(scope="module")
def resources():
    # The tests have no AWS credentials, so it cannot have made a call.
    make("package", ".cache/aws/ready")
    return json.loads(TEMPLATE.read_text())["Resources"]


def function(resources, name):
    return resources[f"{name}LambdaFunction"]["Properties"]


def statements(resources, name):
    role = resources[function(resources, name)["Role"]["Fn::GetAtt"][0]]["Properties"]
    assert "ManagedPolicyArns" not in role
    [policy] = role["Policies"]
    return policy["PolicyDocument"]["Statement"]


def test_cfn_lint_is_clean(resources):
    done = subprocess.run([TOOLS / "cfn-lint", TEMPLATE], capture_output=True, text=True)

    assert (done.returncode, done.stdout) == (0, "")


def test_repository_code_has_a_tenant_of_its_own_and_no_rights(resources):
    for name in ("Setup", "Work"):
        assert function(resources, name)["TenancyConfig"] == {"TenantIsolationMode": "PER_TENANT"}
        assert "Environment" not in function(resources, name)
    assert statements(resources, "Setup") == [{"Effect": "Deny", "Action": "*", "Resource": "*"}]
    allowed, denied = statements(resources, "Work")
    assert (denied["Effect"], denied["Action"]) == ("Deny", allowed["Action"])
    [source] = denied["Condition"]["ArnEquals"]["lambda:SourceFunctionArn"].values()
    assert source.endswith(f":function:{function(resources, 'Work')['FunctionName']}")


def test_work_can_reach_only_the_bucket(resources):
    assert function(resources, "Work")["VpcConfig"]["SubnetIds"] == [{"Ref": "Subnet"}]
    assert "DnsFirewall" in resources["WorkLambdaFunction"]["DependsOn"]
    assert not [r["Type"] for r in resources.values() if r["Type"].endswith(("Gateway", "::Route"))]
    for statement in resources["S3Endpoint"]["Properties"]["PolicyDocument"]["Statement"]:
        assert json.dumps(statement["Resource"]).count("${Bucket.Arn}/") == json.dumps(
            statement["Resource"]
        ).count("/*")


def test_a_chain_of_steps_is_bounded_but_not_cut_off(resources):
    for name in ("Step", "Sweep", "Setup", "Work"):
        assert function(resources, name)["RecursiveLoop"] == "Allow"
    [mapping] = [
        r["Properties"] for r in resources.values() if r["Type"].endswith("EventSourceMapping")
    ]
    assert (mapping["BatchSize"], mapping["ScalingConfig"]) == (1, {"MaximumConcurrency": 8})


def test_no_function_is_given_a_setting_or_a_key(resources):
    for name in ("Webhook", "Slack", "Step", "Sweep"):
        assert set(function(resources, name)["Environment"]["Variables"]) <= {
            "STACK",
            "TABLE",
            "BUCKET",
            "QUEUE",
            "CONCURRENCY",
        }


def test_no_change_to_the_stack_deletes_what_is_stored(resources):
    for name in ("Table", "Bucket"):
        assert resources[name]["DeletionPolicy"] == "RetainExceptOnCreate"
        assert resources[name]["UpdateReplacePolicy"] == "Retain"


def test_the_first_template_of_a_new_stack_declares_every_parameter_that_osls_sends(resources):
    """CloudFormation refuses a value for a parameter that the template does not have."""
    state = json.loads((TEMPLATE.parent / "serverless-state.json").read_text())
    first = json.loads(TEMPLATE.with_name("cloudformation-template-create-stack.json").read_text())
    sent = {one["ParameterKey"] for one in state["service"]["provider"].get("stackParameters", ())}

    assert sent <= first.get("Parameters", {}).keys()
    assert json.loads(TEMPLATE.read_text())["Parameters"]["Email"]["Default"] == "none"


def test_the_one_public_function_can_read_no_key_but_those_that_verify_requests(resources):
    urls = [name for name, one in resources.items() if one["Type"] == "AWS::Lambda::Url"]
    [reading] = [one for one in statements(resources, "Webhook") if "ssm:" in json.dumps(one)]
    readable = {arn["Fn::Sub"].rpartition("/")[2] for arn in reading["Resource"]}

    assert urls == ["WebhookLambdaFunctionUrl"]
    secrets = readable - {"FRANKIE_APP_ID", "FRANKIE_APP_SLUG"}
    assert secrets == {"FRANKIE_WEBHOOK_SECRET", "FRANKIE_SLACK_SIGNING_SECRET"}
