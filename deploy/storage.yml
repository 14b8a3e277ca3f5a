# The table, the bucket and the queue. The layout of the table is in app/store/dynamodb.py.
# The table and the bucket hold the audit log and unpushed work, so no update or removal of the stack deletes them.
Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: head, AttributeType: S}
        - {AttributeName: waits, AttributeType: S}
        - {AttributeName: due_at, AttributeType: "N"}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      LocalSecondaryIndexes: # Local, so that news from CI finds a head that was saved a moment ago.
        - IndexName: heads
          KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: head, KeyType: RANGE}]
          Projection: {ProjectionType: ALL}
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema: [{AttributeName: waits, KeyType: HASH}, {AttributeName: due_at, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [lease_until]}
      TimeToLiveSpecification: {AttributeName: expires, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}

  Bucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      LifecycleConfiguration:
        Rules: # Only what a step can make again. Nothing of a run's expires by its age alone.
          - {Id: sandboxes, Prefix: sandboxes/, Status: Enabled, ExpirationInDays: 1}
          - {Id: environments, Prefix: environments/, Status: Enabled, ExpirationInDays: 14}
          - {Id: shared, Prefix: store/shared/, Status: Enabled, ExpirationInDays: 367}

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 960 # The step's own limit, and a minute.
      RedrivePolicy: {deadLetterTargetArn: {"Fn::GetAtt": [DeadLetters, Arn]}, maxReceiveCount: 5}

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties: {MessageRetentionPeriod: 1209600}

Outputs:
  Table: {Value: {Ref: Table}}
  Bucket: {Value: {Ref: Bucket}}
  Queue: {Value: {Ref: Queue}}
