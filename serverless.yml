# Frankie on AWS, for the open-source `osls`. Use it through `make package` and `make deploy`; see docs/aws.md.
# No key belongs here: the functions read theirs from SSM when they run.
service: frankie
frameworkVersion: "4"
configValidationMode: error

params:
  default:
    concurrency: 8
    alarmEmail: none

provider:
  name: aws
  stage: prod
  stackName: ${self:service}-${sls:stage}
  architecture: x86_64
  versionFunctions: false
  logRetentionInDays: 30
  ecr:
    maxImageCount: 5
    images:
      frankie: ${param:image, self:custom.build}

custom:
  build: {path: ., platform: linux/amd64, provenance: "false"} # Lambda refuses an image with attestations.
  function: arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${self:provider.stackName}
  parameters: arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/${self:provider.stackName}
  storage: &storage
    STACK: ${self:provider.stackName}
    TABLE: {Ref: Table}
    BUCKET: {Ref: Bucket}
    QUEUE: {Ref: Queue}

package:
  individually: true

functions:
  webhook:
    handler: handlers.aws.webhook.handle
    runtime: ${param:runtime} # The zip holds bytecode and wheels for the Python and the machine that built it.
    architecture: ${param:architecture}
    package: {artifact: .cache/webhook.zip}
    role: WebhookRole
    url: true
    memorySize: 1769 # One whole CPU, for the cold start.
    timeout: 30 # GitHub hangs up after ten seconds, but a late write still spares the run a wait for the sweep.
    environment: *storage

  slack: # It has no URL, as it reads the App's key.
    image: {name: frankie, command: [handlers.aws.slack.handle]}
    role: SlackRole
    memorySize: 1024
    timeout: 60
    maximumEventAge: 900 # An answer is of use for half an hour, and a late command may be stale.
    environment: *storage

  step:
    image: {name: frankie, command: [handlers.aws.step.handle]}
    role: StepRole
    memorySize: 1024
    ephemeralStorageSize: 10240
    timeout: 900
    recursiveLoop: Allow # A step queues its successor. Frankie's own budget of steps is the brake.
    maximumRetryAttempts: 0
    environment: *storage
    events:
      - sqs:
          arn: {"Fn::GetAtt": [Queue, Arn]}
          batchSize: 1
          maximumConcurrency: ${param:concurrency}

  sweep:
    image: {name: frankie, command: [handlers.aws.sweep.handle]}
    role: SweepRole
    memorySize: 512
    timeout: 280
    recursiveLoop: Allow
    maximumRetryAttempts: 0
    environment:
      <<: *storage
      CONCURRENCY: "${param:concurrency}"
    events:
      - schedule: rate(5 minutes)

  setup: &sandbox
    image: {name: frankie, command: [handlers.aws.sandbox.handle]}
    role: SetupRole
    memorySize: 3008 # The most that a new account may ask for.
    ephemeralStorageSize: 10240
    timeout: 900
    recursiveLoop: Allow
    disableLogs: true

  work:
    <<: *sandbox
    role: WorkRole
    vpc:
      subnetIds: [{Ref: Subnet}]
      securityGroupIds: [{Ref: SecurityGroup}]

resources:
  - ${file(deploy/storage.yml)}
  - ${file(deploy/roles.yml)}
  - ${file(deploy/network.yml)}
  - ${file(deploy/dns-firewall.yml)}
  - ${file(deploy/alarm.yml)}
  - extensions:
      SetupLambdaFunction: &tenants
        Properties: {TenancyConfig: {TenantIsolationMode: PER_TENANT}}
      WorkLambdaFunction: *tenants
    Metadata: # osls writes a DependsOn that a function's role already implies.
      cfn-lint: {config: {ignore_checks: [W3005]}}
    Outputs:
      WebhookUrl:
        Value: {"Fn::Sub": "${WebhookLambdaFunctionUrl.FunctionUrl}webhook"}
